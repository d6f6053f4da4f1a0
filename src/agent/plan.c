#include "agent/plan.h"

#include <errno.h>
#include <pwd.h>
#include <sched.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "job/command.h"
#include "job/env.h"

bool jm_plan_speaks(const struct jm_plan *plan)
{
    const struct jm_identity *identity = &plan->known.identity;
    return !identity->inherited && identity->place.rank == 0;
}

bool jm_plan_reports_to_stream(const struct jm_plan *plan)
{
    const char *path = plan->report_path;
    return path && (jm_starts_with(path, "/dev/std") || jm_starts_with(path, "/dev/fd/") ||
                    jm_starts_with(path, "/proc/self/fd/"));
}

/* Not getpwuid, which may wait on a directory server and loads its libraries. */
static int find_user(char **name)
{
    FILE *file = fopen("/etc/passwd", "re");
    const struct passwd *entry = NULL;
    while (file && (entry = fgetpwent(file)) && entry->pw_uid != geteuid())
        continue;
    char number[16];
    snprintf(number, sizeof number, "%u", (unsigned)geteuid());
    const char *found = entry ? entry->pw_name : jm_env_text(environ, "USER");
    int rc = jm_set_text(name, found ? found : number);
    if (file)
        fclose(file);
    return rc;
}

/* A scheduler hands out whole cores, and counts their threads. A job that names its number of CPUs
 * for each task means to use them. */
static bool is_allotted_thread_pairs(const struct jm_identity *identity)
{
    char active[4];
    const char *asked = jm_env_text(environ, "SLURM_CPUS_PER_TASK");
    return identity->allotted_cpus > 0 && (!asked || strcmp(asked, "1") == 0) &&
           jm_read_text("/sys/devices/system/cpu/smt", "active", active, sizeof active, NULL) > 0 &&
           active[0] == '1';
}

static void find_machine(const struct jm_plan *plan, struct jm_profile *profile)
{
    /* A launcher may have bound this rank to its own share of the job's CPUs. */
    cpu_set_t allowed;
    if (!plan->known.identity.shared && sched_getaffinity(0, sizeof allowed, &allowed) == 0)
        profile->usable_cpus = CPU_COUNT(&allowed);
    else if (sysconf(_SC_NPROCESSORS_ONLN) > 0)
        profile->usable_cpus = (double)sysconf(_SC_NPROCESSORS_ONLN);
    if (is_allotted_thread_pairs(&plan->known.identity))
        profile->threads_per_core = 2;
    long pages = sysconf(_SC_PHYS_PAGES);
    if (pages > 0)
        profile->node_memory_bytes = (double)pages * (double)sysconf(_SC_PAGESIZE);
}

int jm_plan_describe(const struct jm_plan *plan, struct jm_profile *profile)
{
    struct jm_buffer command = {0};
    jm_add_command(&command, plan->command, SIZE_MAX);
    profile->command = jm_buffer_take(&command);
    profile->run_dir = getcwd(NULL, 0);
    find_machine(plan, profile);
    int rc = profile->command ? find_user(&profile->user) : -ENOMEM;
    if (rc == 0)
        rc = jm_identity_copy(&profile->identity, &plan->known.identity);
    for (size_t i = 0; rc == 0 && i < plan->known.gap_count; i++) {
        const struct jm_gap *gap = &plan->known.gaps[i];
        rc = jm_profile_add_gap(profile, gap->what, gap->why, gap->command);
    }
    return rc;
}
