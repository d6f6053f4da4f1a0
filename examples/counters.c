/* A program with metrics of its own: it follows the Collatz sequence from each number up to 1000.
 *
 *     cc counters.c $(pkg-config --cflags --libs jobmeter) -o counters
 *     jobmeter run -- ./counters
 */
#include <jobmeter.h>

int main(void)
{
    const char *help = "Steps taken";
    jobmeter_counter *halved = jobmeter_counter_get("collatz_steps_total{kind=\"halve\"}", help);
    jobmeter_counter *tripled = jobmeter_counter_get("collatz_steps_total{kind=\"triple\"}", help);
    jobmeter_gauge *peak = jobmeter_gauge_get("collatz_peak", "Largest number in a sequence");
    jobmeter_histogram *length = jobmeter_histogram_get("collatz_length", "Steps to reach 1");

    for (int start = 1; start <= 1000; start++) {
        int steps = 0, largest = start;
        for (int n = start; n != 1; steps++) {
            jobmeter_counter_add(n % 2 ? tripled : halved, 1);
            n = n % 2 ? 3 * n + 1 : n / 2;
            largest = n > largest ? n : largest;
        }
        jobmeter_gauge_set(peak, largest);
        jobmeter_histogram_observe(length, steps);
    }
    return 0;
}
