#include "cli/terminal.h"

#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include "base/array.h"
#include "base/file.h"

/* The other screen, no cursor, and no wrapping of a line that a resize has made too long. */
static const char entering[] = "\033[?1049h\033[?25l\033[?7l";
static const char leaving[] = "\033[m\033[?7h\033[?25h\033[?1049l";

static struct termios original;
static bool is_entered, has_original;

void jm_terminal_leave(void)
{
    if (!is_entered)
        return;
    is_entered = false;
    jm_write_all(STDOUT_FILENO, leaving, sizeof leaving - 1);
    if (has_original)
        tcsetattr(STDOUT_FILENO, TCSANOW, &original);
}

static void on_crash(int signal)
{
    jm_terminal_leave();
    raise(signal);
}

void jm_terminal_enter(void)
{
    static const int crashes[] = {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL};
    struct sigaction action = {.sa_handler = on_crash, .sa_flags = (int)SA_RESETHAND};
    for (size_t i = 0; i < JM_COUNT(crashes); i++)
        sigaction(crashes[i], &action, NULL);
    /* In the background this stops, so that what is read next is not the shell's own setting. */
    tcdrain(STDOUT_FILENO);
    if (!is_entered)
        has_original = tcgetattr(STDOUT_FILENO, &original) == 0;
    struct termios keys = original;
    keys.c_lflag &= ~(tcflag_t)(ICANON | ECHO);
    keys.c_cc[VMIN] = 1;
    keys.c_cc[VTIME] = 0;
    if (has_original)
        tcsetattr(STDOUT_FILENO, TCSANOW, &keys);
    is_entered = true;
    jm_write_all(STDOUT_FILENO, entering, sizeof entering - 1);
}

void jm_terminal_size(size_t *columns, size_t *rows)
{
    struct winsize size = {0};
    ioctl(STDOUT_FILENO, TIOCGWINSZ, &size);
    *columns = size.ws_col ? size.ws_col : 80;
    *rows = size.ws_row ? size.ws_row : 24;
}

int jm_terminal_key(const char **at)
{
    static const struct {
        const char *ending;
        int key;
    } keys[] = {
        {"A", JM_KEY_UP},       {"B", JM_KEY_DOWN},       {"C", JM_KEY_RIGHT}, {"D", JM_KEY_LEFT},
        {"H", JM_KEY_HOME},     {"1~", JM_KEY_HOME},      {"F", JM_KEY_END},   {"4~", JM_KEY_END},
        {"5~", JM_KEY_PAGE_UP}, {"6~", JM_KEY_PAGE_DOWN},
    };
    const char *start = (*at)++;
    if (start[0] != '\033' || (start[1] != '[' && start[1] != 'O'))
        return (unsigned char)start[0];
    size_t length = strspn(start + 2, "0123456789;");
    length += start[2 + length] != '\0';
    *at = start + 2 + length;
    for (size_t i = 0; i < JM_COUNT(keys); i++)
        if (strlen(keys[i].ending) == length && strncmp(start + 2, keys[i].ending, length) == 0)
            return keys[i].key;
    return 0;
}
