/* A job of N processes, each of which works for an instant twice a second. Usage: crowd N SECONDS
 */
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv)
{
    if (argc != 3)
        return 2;
    long count = strtol(argv[1], NULL, 10), seconds = strtol(argv[2], NULL, 10);
    for (long i = 0; i < count; i++) {
        if (fork() == 0) {
            for (long nap = 0; nap < 2 * seconds; nap++)
                usleep(500000);
            _exit(0);
        }
    }
    while (wait(NULL) > 0)
        continue;
    return 0;
}
