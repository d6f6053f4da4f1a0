#include "collect/services/rivals.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

#include "analysis/probes/looks.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/process/stat.h"

#define PROCESSES_MAX 32768
#define WATCH_MICROSECONDS 250000

static double cpu_seconds(struct jm_procfs *fs, struct jm_cpu_user *user)
{
    struct jm_stat stat;
    if (jm_stat_read(fs, user->pid, 0, NULL, &stat) < 0)
        return NAN;
    jm_copy_text(user->name, sizeof user->name, stat.name);
    return (double)(stat.own.user_ticks + stat.own.system_ticks) * fs->tick_seconds;
}

void jm_cpu_users_read(struct jm_procfs *fs, struct jm_cpu_users *out)
{
    struct jm_pids pids = {0};
    jm_procfs_list(fs, (struct jm_proc_name){.name = "."}, PROCESSES_MAX, &pids);
    int64_t start_ns = jm_monotonic_ns();
    for (size_t i = 0; i < pids.count; i++) {
        struct jm_cpu_user *user = JM_ARRAY_PUSH(out->items, out->count);
        if (user) {
            user->pid = pids.items[i];
            user->cores = cpu_seconds(fs, user);
        }
    }
    free(pids.items);
    usleep(WATCH_MICROSECONDS);
    double seconds = (double)(jm_monotonic_ns() - start_ns) / 1e9;
    for (size_t i = 0; i < out->count; i++)
        out->items[i].cores = (cpu_seconds(fs, &out->items[i]) - out->items[i].cores) / seconds;
}

static bool share_cores(int32_t pid, int32_t other)
{
    cpu_set_t ours, theirs;
    if (sched_getaffinity(pid, sizeof ours, &ours) < 0 ||
        sched_getaffinity(other, sizeof theirs, &theirs) < 0)
        return true;
    CPU_AND(&ours, &ours, &theirs);
    return CPU_COUNT(&ours) > 0;
}

static bool serves(struct json_object *services, int32_t pid)
{
    for (size_t i = 0; i < jm_json_length(services); i++)
        if (jm_look_lists(jm_json_at(services, i), "owners", pid) ||
            jm_look_lists(jm_json_at(services, i), "children", pid))
            return true;
    return false;
}

void jm_put_rival(const struct jm_cpu_users *users, struct json_object *services,
                  struct json_object *service)
{
    double pid = jm_json_number(service, "pid");
    const struct jm_cpu_user *most = NULL;
    for (size_t i = 0; i < users->count && pid > 0; i++) {
        const struct jm_cpu_user *user = &users->items[i];
        if (user->cores > (most ? most->cores : 0) && user->pid != getpid() &&
            !serves(services, user->pid) && share_cores((int32_t)pid, user->pid))
            most = user;
    }
    if (!most)
        return;
    struct json_object *rival = jm_json_put_object(service, "rival");
    jm_json_put_number(rival, "pid", most->pid);
    jm_json_put_text(rival, "name", most->name);
    jm_json_put_number(rival, "cores", round(most->cores * 100) / 100);
}
