/* Usage: resumable FIRST END DIE_AT
 * Trains from step FIRST up to END, saving every fifth step, and is killed in step DIE_AT. */
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

#include <jobmeter.h>

int main(int argc, char **argv)
{
    if (argc != 4)
        return 2;
    long first = strtol(argv[1], NULL, 10), end = strtol(argv[2], NULL, 10);
    for (long step = first; step < end; step++) {
        jobmeter_step((uint64_t)step);
        usleep(10000);
        if (step == strtol(argv[3], NULL, 10)) {
            /* Long enough for this step to count as done, however loaded the machine is. */
            usleep(300000);
            raise(SIGKILL);
        }
        if (step % 5 == 4) {
            jobmeter_begin(JOBMETER_CHECKPOINT_SAVE, NULL);
            usleep(5000);
            jobmeter_end(JOBMETER_CHECKPOINT_SAVE, NULL);
        }
    }
    return 0;
}
