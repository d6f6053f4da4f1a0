/* Heat spreading through a plate: a small job that computes, writes snapshots and keeps metrics.
 *
 *     cc -O2 heat.c $(pkg-config --cflags --libs jobmeter) -o heat && jobmeter run -- ./heat
 */
#include <stdio.h>

#include <jobmeter.h>

enum {
    SIDE = 512,
    SWEEPS = 3000,
    SWEEPS_PER_SNAPSHOT = 500
};

static double plate[SIDE][SIDE];

/* Returns how much the plate changed. */
static double sweep(void)
{
    double change = 0;
    for (int y = 1; y < SIDE - 1; y++) {
        for (int x = 1; x < SIDE - 1; x++) {
            double mean =
                (plate[y - 1][x] + plate[y + 1][x] + plate[y][x - 1] + plate[y][x + 1]) / 4;
            change += mean - plate[y][x];
            plate[y][x] = mean;
        }
    }
    return change;
}

static int write_snapshot(void)
{
    FILE *file = fopen("plate.bin", "wb");
    if (!file)
        return -1;
    size_t written = fwrite(plate, sizeof plate, 1, file);
    return fclose(file) == 0 && written == 1 ? 0 : -1;
}

int main(void)
{
    jobmeter_counter *sweeps = jobmeter_counter_get("sweeps_total", "Passes over the plate");
    jobmeter_gauge *change = jobmeter_gauge_get("change_kelvin", "Change in the last sweep");
    for (int y = 0; y < SIDE; y++)
        for (int x = 0; x < SIDE; x++)
            plate[y][x] = y == 0 ? 400 : 300;
    for (int i = 1; i <= SWEEPS; i++) {
        jobmeter_gauge_set(change, sweep());
        jobmeter_counter_add(sweeps, 1);
        if (i % SWEEPS_PER_SNAPSHOT == 0 && write_snapshot() < 0) {
            perror("plate.bin");
            return 1;
        }
    }
    printf("The middle of the plate is at %.2f K.\n", plate[SIDE / 2][SIDE / 2]);
    return 0;
}
