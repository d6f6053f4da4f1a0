#include "collect/slurm_processes.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"

#define MAX_FOLDERS 256
#define MAX_LIST_BYTES (1 << 20)
#define ID_SIZE 16

struct search {
    const char *proc;
    uid_t owner;
    int32_t pid; /* Of the best so far, or 0. */
    struct jm_process_facts best;
    double start_time;
    char job_id[ID_SIZE];
};

/* Its title is like "slurmstepd: [4711.batch]". */
static bool is_stepd(struct search *search, int32_t pid)
{
    char name[32], title[128];
    snprintf(name, sizeof name, "%d/cmdline", (int)pid);
    jm_read_text(search->proc, name, title, sizeof title, NULL);
    const char *id = strchr(title, '[');
    size_t digits = id ? strspn(++id, "0123456789") : 0;
    bool found = jm_starts_with(title, "slurmstepd") || jm_ends_with(title, "/slurmstepd");
    if (found && digits > 0 && digits < ID_SIZE && id[digits] == '.')
        jm_copy_text(search->job_id, digits + 1, id);
    return found;
}

static void consider(void *context, int32_t pid, const char *folder)
{
    struct search *search = context;
    struct jm_process_facts facts;
    if (jm_process_facts_outline(search->proc, pid, &facts) < 0)
        return;
    search->start_time = fmin(search->start_time, facts.start_time);
    /* The extern step holds a `sleep` of root's. */
    if (facts.uid == 0 && (is_stepd(search, pid) || strstr(folder, "/step_extern")))
        return;
    if (search->owner != JM_UNKNOWN_USER && facts.uid != search->owner)
        return;
    bool is_root = facts.uid == 0, best_is_root = search->best.uid == 0;
    if (search->pid == 0 ||
        (is_root == best_is_root ? facts.start_ticks < search->best.start_ticks : best_is_root)) {
        search->pid = pid;
        search->best = facts;
    }
}

typedef void visitor(void *context, int32_t pid, const char *folder);

static void search_folder(const char *folder, visitor *visit, void *context)
{
    char path[PATH_MAX], *end;
    struct jm_buffer text = {0};
    if (jm_path(path, sizeof path, "%s/cgroup.procs", folder) == 0)
        jm_read_file(path, MAX_LIST_BYTES, &text, NULL);
    for (const char *at = jm_buffer_text(&text);; at = end) {
        long pid = strtol(at, &end, 10);
        if (end == at || *end != '\n')
            break;
        visit(context, (int32_t)pid, folder);
    }
    jm_buffer_free(&text);
}

static void search_tree(const char *top, visitor *visit, void *context)
{
    struct jm_buffer queue = {0}; /* Paths, each with its NUL. */
    jm_buffer_append(&queue, top, strlen(top) + 1);
    char folder[PATH_MAX];
    for (size_t at = 0, count = 1; at < queue.size && !queue.failed; at += strlen(folder) + 1) {
        jm_copy_text(folder, sizeof folder, queue.data + at);
        search_folder(folder, visit, context);
        DIR *list = opendir(folder);
        if (!list)
            continue;
        for (const struct dirent *entry; count < MAX_FOLDERS && (entry = readdir(list));) {
            char path[PATH_MAX];
            if (entry->d_type == DT_DIR && entry->d_name[0] != '.' &&
                jm_path(path, sizeof path, "%s/%s", folder, entry->d_name) == 0) {
                jm_buffer_append(&queue, path, strlen(path) + 1);
                count++;
            }
        }
        closedir(list);
    }
    jm_buffer_free(&queue);
}

static void add_pid(void *context, int32_t pid, const char *folder)
{
    (void)folder;
    struct jm_pid_list *pids = context;
    if (JM_ARRAY_PUSH(pids->items, pids->count))
        pids->items[pids->count - 1] = pid;
}

void jm_slurm_processes_list(const char *folder, struct jm_pid_list *pids)
{
    search_tree(folder, add_pid, pids);
}

void jm_slurm_processes_read(const char *proc, const char *folder, uid_t owner,
                             struct jm_process_facts *out)
{
    struct search search = {.proc = proc, .owner = owner, .start_time = NAN};
    search_tree(folder, consider, &search);
    jm_process_facts_init(out);
    if (search.pid)
        jm_process_facts_read(proc, search.pid, out);
    if (owner != JM_UNKNOWN_USER)
        out->uid = owner;
    out->start_time = search.start_time;
    if (search.job_id[0])
        jm_set_text(&out->identity.scheduler_id, search.job_id);
}
