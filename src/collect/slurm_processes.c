#include "collect/slurm_processes.h"

#include <dirent.h>
#include <limits.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"
#include "base/text.h"

#define MAX_FOLDERS 256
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

static void consider(struct search *search, int32_t pid, bool is_extern)
{
    struct jm_process_facts facts;
    if (jm_process_facts_outline(search->proc, pid, &facts) < 0)
        return;
    search->start_time = fmin(search->start_time, facts.start_time);
    /* The extern step holds a `sleep` of root's. */
    if (facts.uid == 0 && (is_stepd(search, pid) || is_extern))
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

static void search_folder(struct search *search, const char *folder)
{
    char text[4096];
    jm_read_text(folder, "cgroup.procs", text, sizeof text, NULL);
    for (char *at = text, *end;; at = end) {
        long pid = strtol(at, &end, 10);
        if (end == at || *end != '\n')
            return;
        consider(search, (int32_t)pid, strstr(folder, "/step_extern") != NULL);
    }
}

static void search_tree(struct search *search, const char *top)
{
    struct jm_buffer queue = {0}; /* Paths, each with its NUL. */
    jm_buffer_append(&queue, top, strlen(top) + 1);
    char folder[PATH_MAX];
    for (size_t at = 0, count = 1; at < queue.size && !queue.failed; at += strlen(folder) + 1) {
        jm_copy_text(folder, sizeof folder, queue.data + at);
        search_folder(search, folder);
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

void jm_slurm_processes_read(const char *proc, const char *folder, uid_t owner,
                             struct jm_process_facts *out)
{
    struct search search = {.proc = proc, .owner = owner, .start_time = NAN};
    search_tree(&search, folder);
    jm_process_facts_init(out);
    if (search.pid)
        jm_process_facts_read(proc, search.pid, out);
    if (owner != JM_UNKNOWN_USER)
        out->uid = owner;
    out->start_time = search.start_time;
    if (search.job_id[0])
        jm_set_text(&out->identity.scheduler_id, search.job_id);
}
