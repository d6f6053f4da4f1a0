/* Which file systems lie behind a server. */
#ifndef JM_STORE_FILE_SYSTEM_H
#define JM_STORE_FILE_SYSTEM_H

#include <stdbool.h>
#include <sys/vfs.h>

struct jm_file_system {
    const char *remote; /* Its name if it may wait for a server, else NULL. */
    bool shared;        /* Its kind is made for many machines to mount. */
};

struct jm_file_system jm_file_system_of(const struct statfs *status);

#endif
