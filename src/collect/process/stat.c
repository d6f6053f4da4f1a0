#include "collect/process/stat.h"

#include <errno.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"

/* Numbered as in proc(5). */
enum field {
    PARENT = 4,
    FLAGS = 9,
    MINOR_FAULTS = 10,
    REAPED_MINOR_FAULTS,
    MAJOR_FAULTS,
    REAPED_MAJOR_FAULTS,
    USER_TICKS,
    SYSTEM_TICKS,
    REAPED_USER_TICKS,
    REAPED_SYSTEM_TICKS,
    THREADS = 20,
    START_TICKS = 22,
    RSS_PAGES = 24,
    CODE_START = 26,
    PROCESSOR = 39,
    DELAY_TICKS = 42,
    ENVIRONMENT_END = 51,
    FIELD_COUNT
};

#define PF_FORKNOEXEC 0x40

static int parse(const char *text, struct jm_stat *out)
{
    /* A process name may contain ')', so search from the right. */
    const char *name = strchr(text, '('), *at = strrchr(text, ')');
    if (!name || !at || at < name || at[1] != ' ' || !at[2])
        return -EBADMSG;
    struct jm_stat stat = {.state = at[2]};
    size_t length = (size_t)(at - ++name);
    memcpy(stat.name, name, length < sizeof stat.name ? length : sizeof stat.name - 1);

    uint64_t fields[FIELD_COUNT] = {0};
    int count = PARENT;
    for (at += 3; count < FIELD_COUNT && *at == ' '; count++) {
        at += at[1] == '-' ? 2 : 1;
        if (!jm_procfs_number(&at, &fields[count]))
            return -EBADMSG;
    }
    if (count <= RSS_PAGES)
        return -EBADMSG;
    stat.forked = fields[FLAGS] & PF_FORKNOEXEC;
    stat.parent_pid = (int32_t)fields[PARENT];
    stat.threads = (uint32_t)fields[THREADS];
    stat.processor = (uint32_t)fields[PROCESSOR];
    stat.start_ticks = fields[START_TICKS];
    stat.rss_pages = fields[RSS_PAGES];
    stat.delay_ticks = fields[DELAY_TICKS];
    uint64_t layout[] = {fields[CODE_START], fields[ENVIRONMENT_END], stat.forked};
    stat.program = jm_hash_text(stat.name, jm_hash(layout, sizeof layout, 0));
    stat.own = (struct jm_stat_counts){fields[USER_TICKS], fields[SYSTEM_TICKS],
                                       fields[MINOR_FAULTS], fields[MAJOR_FAULTS]};
    stat.reaped = (struct jm_stat_counts){fields[REAPED_USER_TICKS], fields[REAPED_SYSTEM_TICKS],
                                          fields[REAPED_MINOR_FAULTS], fields[REAPED_MAJOR_FAULTS]};
    *out = stat;
    return 0;
}

int jm_stat_read(struct jm_procfs *fs, int32_t pid, int32_t tid, struct jm_proc_file *file,
                 struct jm_stat *out)
{
    int rc = jm_procfs_read(fs, (struct jm_proc_name){pid, tid, "stat"}, file);
    if (rc == 0)
        rc = parse(jm_buffer_text(&fs->text), out);
    /* State X is being reaped: its parent may have its counts already. */
    return rc == 0 && out->state == 'X' ? -ESRCH : rc;
}

bool jm_state_is_blocked(struct jm_procfs *fs, int32_t pid, int32_t tid, char state)
{
    /* Parts of the names of kernel functions: vfork, the cgroup freezer, RCU grace periods. */
    static const char *const others[] = {"clone", "fork", "refrigerator", "rcu_gp", "_rcu"};
    if (state != 'D')
        return false;
    if (jm_procfs_read(fs, (struct jm_proc_name){pid, tid, "wchan"}, NULL) < 0)
        return true;
    for (size_t i = 0; i < JM_COUNT(others); i++)
        if (strstr(jm_buffer_text(&fs->text), others[i]))
            return false;
    return true;
}
