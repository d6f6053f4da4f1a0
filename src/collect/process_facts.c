#include "collect/process_facts.h"

#include <errno.h>
#include <limits.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/clock.h"
#include "base/file.h"
#include "job/command.h"
#include "job/scheduler.h"

#define MAX_COMMAND_BYTES 16384
#define MAX_ENVIRONMENT_BYTES (1 << 20)
#define START_FIELD 22

void jm_process_facts_init(struct jm_process_facts *facts)
{
    *facts = (struct jm_process_facts){.uid = JM_UNKNOWN_USER, .start_time = NAN};
}

void jm_process_facts_free(struct jm_process_facts *facts)
{
    free(facts->command);
    free(facts->run_dir);
    jm_gpu_allotment_free(&facts->gpus);
    jm_identity_free(&facts->identity);
    jm_process_facts_init(facts);
}

static void read_start(const char *proc, const char *folder, struct jm_process_facts *out)
{
    char text[1024];
    jm_read_text(folder, "stat", text, sizeof text, NULL);
    /* A process name may contain ')', so search from the right. */
    const char *at = strrchr(text, ')');
    for (int field = 2; at && field < START_FIELD; field++)
        at = strchr(at + 1, ' ');
    if (!at)
        return;
    out->start_ticks = strtoull(at, NULL, 10);
    if (jm_read_text(proc, "uptime", text, sizeof text, NULL) <= 0)
        return;
    double age = strtod(text, NULL) - (double)out->start_ticks / (double)sysconf(_SC_CLK_TCK);
    if (age >= 0)
        out->start_time = jm_unix_seconds() - age;
}

int jm_process_facts_outline(const char *proc, int32_t pid, struct jm_process_facts *out)
{
    jm_process_facts_init(out);
    char folder[PATH_MAX], text[1024];
    const char *line = NULL;
    if (jm_path(folder, sizeof folder, "%s/%d", proc, (int)pid) < 0 ||
        jm_read_text(folder, "status", text, sizeof text, NULL) <= 0 ||
        !(line = strstr(text, "\nUid:")))
        return -ESRCH;
    out->uid = (uid_t)strtoul(line + strlen("\nUid:"), NULL, 10);
    read_start(proc, folder, out);
    return 0;
}

/* The words lie in `bytes`, and end with NULL. One that `limit` would cut is left out, since half a
 * secret may not look like one. */
static char **read_words(const char *proc, int32_t pid, const char *name, size_t limit,
                         struct jm_buffer *bytes)
{
    char path[PATH_MAX], **words = NULL;
    size_t count = 0;
    jm_buffer_truncate(bytes, 0);
    if (jm_path(path, sizeof path, "%s/%d/%s", proc, (int)pid, name) == 0)
        jm_read_file(path, limit, bytes, NULL);
    for (size_t at = 0;; at += strlen(bytes->data + at) + 1) {
        char **word = JM_ARRAY_PUSH(words, count);
        if (!word) {
            free(words);
            return NULL;
        }
        if (at >= bytes->size || at + strlen(bytes->data + at) >= limit)
            return words;
        *word = bytes->data + at;
    }
}

/* A process that rewrites its title, as Python's setproctitle does, has one word with spaces. */
static char *quote_command(char **words)
{
    struct jm_buffer command = {0};
    char *split[64] = {0};
    if (!words[1])
        for (size_t count = 0; count + 1 < JM_COUNT(split) && words[0]; count++)
            split[count] = strsep(&words[0], " ");
    jm_add_command(&command, split[0] ? split : words, SIZE_MAX);
    return jm_buffer_take(&command);
}

int jm_process_facts_read(const char *proc, int32_t pid, struct jm_process_facts *out)
{
    int rc = jm_process_facts_outline(proc, pid, out);
    if (rc < 0)
        return rc;
    struct jm_buffer bytes = {0}, job_id = {0};
    char **words = read_words(proc, pid, "cmdline", MAX_COMMAND_BYTES, &bytes);
    if (words && words[0])
        out->command = quote_command(words);
    free(words);
    words = read_words(proc, pid, "environ", MAX_ENVIRONMENT_BYTES, &bytes);
    jm_scheduler_find(words, &out->identity, &job_id);
    jm_gpu_allotment_read(words, &out->gpus);
    out->restarts = jm_scheduler_restarts(words);
    free(words);
    jm_buffer_free(&bytes);
    jm_buffer_free(&job_id);

    char link[PATH_MAX], target[PATH_MAX];
    ssize_t length = jm_path(link, sizeof link, "%s/%d/cwd", proc, (int)pid) < 0
                         ? -1
                         : readlink(link, target, sizeof target);
    if (length > 0)
        out->run_dir = strndup(target, (size_t)length);
    return 0;
}
