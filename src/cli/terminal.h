/* The terminal on standard output, for a full-screen view. There is one, so its state is static. */
#ifndef JM_CLI_TERMINAL_H
#define JM_CLI_TERMINAL_H

#include <stddef.h>

enum jm_terminal_key {
    JM_KEY_UP = 256,
    JM_KEY_DOWN,
    JM_KEY_LEFT,
    JM_KEY_RIGHT,
    JM_KEY_PAGE_UP,
    JM_KEY_PAGE_DOWN,
    JM_KEY_HOME,
    JM_KEY_END,
};

/* Takes keys as they are typed, and shows the other screen. May be repeated, to set things right
 * after another program had the terminal. A crash restores it too. */
void jm_terminal_enter(void);
void jm_terminal_leave(void);

void jm_terminal_size(size_t *columns, size_t *rows);

/* The key at `*at`, which is moved past it: a byte, an enum jm_terminal_key, or 0 for one that is
 * unknown.
 */
int jm_terminal_key(const char **at);

#endif
