/* Prints "ready PID", then each signal's number as it comes, until standard input ends.
 * With an argument, first leaves its process group ("group") or its session ("session"). */
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

static void say(int signal)
{
    char line[] = {(char)('0' + signal / 10), (char)('0' + signal % 10), '\n'};
    if (write(STDOUT_FILENO, line, sizeof line) < 0)
        _exit(1);
}

int main(int argc, char **argv)
{
    if (argc > 1 && (strcmp(argv[1], "group") == 0 ? setpgid(0, 0) : setsid()) < 0)
        return 1;
    const int signals[] = {SIGTERM, SIGINT, SIGHUP, SIGUSR1, SIGUSR2, SIGQUIT};
    struct sigaction action = {.sa_handler = say, .sa_flags = SA_RESTART};
    for (size_t i = 0; i < sizeof signals / sizeof signals[0]; i++)
        sigaction(signals[i], &action, NULL);
    printf("ready %d\n", getpid());
    fflush(stdout);
    while (getchar() != EOF)
        continue;
    return 0;
}
