/* Who takes CPU time on the cores of a process. */
#ifndef JM_COLLECT_SERVICES_RIVALS_H
#define JM_COLLECT_SERVICES_RIVALS_H

#include "collect/process/procfs.h"
#include "formats/json.h"

struct jm_cpu_user {
    int32_t pid;
    char name[16];
    double cores;
    double usual_cores; /* Over its life, or over the last minute if it is younger. */
};

struct jm_cpu_users {
    struct jm_cpu_user *items; /* The caller's to free. */
    size_t count;
};

/* Watches every process for a quarter of a second. */
void jm_cpu_users_read(struct jm_procfs *fs, struct jm_cpu_users *out);

/* Sets `rival` in one of the services: a busy process that may run where it does, and is part of
 * none of them. One that has only lately become busy goes before one that always was. */
void jm_put_rival(const struct jm_cpu_users *users, struct json_object *services,
                  struct json_object *service);

#endif
