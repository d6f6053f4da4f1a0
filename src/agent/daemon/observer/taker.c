#include "agent/daemon/observer/taker.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/outbox.h"

/* A link, since that is made at once with its text: the daemon's id, a space and its name. */
#define TAKER "taker"

/* 0 unless it is a member. */
static uint64_t id_of(const struct jm_daemon *daemon)
{
    return daemon->outbox ? jm_origin_state(jm_outbox_origin(daemon->outbox)).id : 0;
}

enum jm_taking jm_take_part_folder(const struct jm_daemon *daemon, int part_fd)
{
    char own[PATH_MAX], first[PATH_MAX] = "", *name;
    uint64_t id = id_of(daemon);
    snprintf(own, sizeof own, "%" PRIx64 " %s", id, daemon->name);
    if (symlinkat(own, part_fd, TAKER) == 0 ||
        readlinkat(part_fd, TAKER, first, sizeof first - 1) <= 0)
        return JM_TAKEN;
    uint64_t first_id = strtoull(first, &name, 16);
    if (first_id == id || *name != ' ')
        return JM_TAKEN;
    if (strcmp(name + 1, daemon->name) != 0)
        return JM_TAKEN_BY_ANOTHER;
    return id && first_id ? JM_TAKEN_AND_LOST : JM_TAKEN;
}

void jm_retake_part_folder(const struct jm_daemon *daemon, int part_fd)
{
    unlinkat(part_fd, TAKER, 0);
    jm_take_part_folder(daemon, part_fd);
}
