/* Prints "ready", then each signal's number as it comes, until 1.5 s after the first. */
#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <time.h>

int main(void)
{
    sigset_t wanted;
    sigemptyset(&wanted);
    sigaddset(&wanted, SIGTERM);
    sigaddset(&wanted, SIGUSR1);
    sigprocmask(SIG_BLOCK, &wanted, NULL);
    setlinebuf(stdout);
    puts("ready");
    struct timespec patience = {.tv_sec = 60};
    for (int number; (number = sigtimedwait(&wanted, NULL, &patience)) > 0 || errno == EINTR;) {
        if (number < 0)
            continue; /* Slurm sends CONT first. */
        printf("signal %d\n", number);
        patience = (struct timespec){.tv_sec = 1, .tv_nsec = 500000000};
    }
    return 0;
}
