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
#define YOUNG_SECONDS 60

static double cpu_seconds(struct jm_procfs *fs, double uptime, struct jm_cpu_user *user)
{
    struct jm_stat stat;
    if (jm_stat_read(fs, user->pid, 0, NULL, &stat) < 0)
        return NAN;
    jm_copy_text(user->name, sizeof user->name, stat.name);
    double seconds = (double)(stat.own.user_ticks + stat.own.system_ticks) * fs->tick_seconds;
    double age = uptime - (double)stat.start_ticks * fs->tick_seconds;
    user->usual_cores = seconds / fmax(age, YOUNG_SECONDS);
    return seconds;
}

void jm_cpu_users_read(struct jm_procfs *fs, struct jm_cpu_users *out)
{
    bool has_uptime = jm_procfs_read(fs, (struct jm_proc_name){.name = "uptime"}, NULL) == 0;
    double uptime = has_uptime ? jm_procfs_value(fs, "") : NAN;
    struct jm_pids pids = {0};
    jm_procfs_list(fs, (struct jm_proc_name){.name = "."}, PROCESSES_MAX, &pids);
    int64_t start_ns = jm_monotonic_ns();
    for (size_t i = 0; i < pids.count; i++) {
        struct jm_cpu_user *user = JM_ARRAY_PUSH(out->items, out->count);
        if (user) {
            user->pid = pids.items[i];
            user->cores = cpu_seconds(fs, uptime, user);
        }
    }
    free(pids.items);
    usleep(WATCH_MICROSECONDS);
    double seconds = (double)(jm_monotonic_ns() - start_ns) / 1e9;
    for (size_t i = 0; i < out->count; i++)
        out->items[i].cores =
            (cpu_seconds(fs, uptime, &out->items[i]) - out->items[i].cores) / seconds;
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

static double suspicion(const struct jm_cpu_user *user)
{
    return user ? user->cores - 0.75 * fmin(user->usual_cores, user->cores) : 0;
}

void jm_put_rival(const struct jm_cpu_users *users, struct json_object *services,
                  struct json_object *service)
{
    double pid = jm_json_number(service, "pid");
    const struct jm_cpu_user *most = NULL;
    for (size_t i = 0; i < users->count && pid > 0; i++) {
        const struct jm_cpu_user *user = &users->items[i];
        if (suspicion(user) > suspicion(most) && user->pid != getpid() &&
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
