#include <errno.h>
#include <math.h>

#include "base/clock.h"
#include "base/text.h"
#include "cli/cli.h"
#include "formats/duration.h"
#include "formats/units.h"
#include "store/archive_prune.h"
#include "store/event_archive.h"

#define DEFAULT_AGE "30d"

struct pruning {
    const char *state_dir;
    double min_age_seconds;
    bool dry_run;
    size_t removed;
    size_t running;
    uint64_t bytes;
    bool failed;
};

static void report_failure(struct pruning *pruning, const struct jm_error *err)
{
    jm_cli_warn("%s", err->message);
    pruning->failed = true;
}

static const char *verb(const struct pruning *pruning)
{
    return pruning->dry_run ? "Would remove" : "Removed";
}

static int remove_job(struct pruning *pruning, const struct jm_archive_entry *job)
{
    struct jm_error err;
    uint64_t bytes = 0;
    int rc = jm_archive_remove(pruning->state_dir, job, pruning->dry_run, &bytes, &err);
    pruning->bytes += bytes;
    if (rc < 0) {
        jm_cli_warn("job %.200s: %s", job->job_id, err.message);
        pruning->failed = true;
        return JM_EXIT_OK;
    }
    pruning->removed++;
    struct jm_buffer line = {0};
    jm_buffer_printf(&line, "%s ", verb(pruning));
    jm_add_shell_word(&line, job->job_id);
    jm_buffer_printf(&line, " (%s)\n", jm_bytes((double)bytes).text);
    return jm_cli_print(&line);
}

/* Fails only if the output does, so that no more jobs go without a word. */
static int prune_job(struct pruning *pruning, const struct jm_archive_entry *job)
{
    struct jm_error err;
    struct jm_job_standing standing;
    double now = jm_unix_seconds();
    int rc = jm_archive_standing(pruning->state_dir, job, now, &standing, &err);
    /* A node whose clock runs ahead records times that have not come yet. */
    if (rc == -ENOENT || fmax(now - standing.last_time, 0) < pruning->min_age_seconds)
        return JM_EXIT_OK;
    if (rc < 0)
        report_failure(pruning, &err);
    else if (standing.newer)
        jm_cli_warn("job %.200s is kept: a newer jobmeter wrote it", job->job_id);
    else if (standing.running)
        pruning->running++;
    else
        return remove_job(pruning, job);
    return JM_EXIT_OK;
}

static int print_summary(const struct pruning *pruning, const char *age, size_t job_count)
{
    struct jm_buffer out = {0};
    jm_buffer_printf(&out, "%s %zu of %zu job%s (older than %s), freeing ", verb(pruning),
                     pruning->removed, job_count, jm_plural((double)job_count), age);
    jm_buffer_add(&out, jm_bytes((double)pruning->bytes).text);
    if (pruning->running)
        jm_buffer_printf(&out, "; %zu still running", pruning->running);
    jm_buffer_add(&out, ".\n");
    return jm_cli_print(&out);
}

static int prune_main(const struct jm_args *args)
{
    struct pruning pruning = {.dry_run = jm_flag(args, "dry-run") != NULL};
    struct jm_error err;
    const char *age = jm_flag(args, "older-than") ? jm_flag(args, "older-than") : DEFAULT_AGE;
    if (jm_duration_parse(age, &pruning.min_age_seconds, &err) < 0)
        return jm_cli_misuse(args, "--older-than: %s", err.message);
    char state_dir[PATH_MAX];
    if (!(pruning.state_dir = jm_cli_state_dir(args, state_dir)))
        return JM_EXIT_FAILURE;
    struct jm_archive_entry *jobs;
    size_t count;
    if (jm_archive_list(state_dir, &jobs, &count, &err) < 0)
        return jm_cli_fail("%s", err.message);
    if (jm_archive_sweep(state_dir, pruning.dry_run, &pruning.bytes, &err) < 0)
        report_failure(&pruning, &err);
    int status = JM_EXIT_OK;
    for (size_t i = count; i-- > 0 && status == JM_EXIT_OK;)
        status = prune_job(&pruning, &jobs[i]);
    jm_archive_list_free(jobs, count);
    if (!pruning.dry_run)
        jm_job_names_sweep(state_dir);
    if (status == JM_EXIT_OK)
        status = print_summary(&pruning, age, count);
    return pruning.failed ? JM_EXIT_FAILURE : status;
}

static const struct jm_flag flags[] = {
    {"older-than", 0, "DURATION", "like 90s, 1h30m or 7d (default: " DEFAULT_AGE ")"},
    {"dry-run", 0, NULL, "list what would go, and remove nothing"},
    {0},
};

const struct jm_command jm_command_prune = {
    .name = "prune",
    .usage = "[--older-than DURATION] [--dry-run]",
    .summary = "Remove old jobs from the archive",
    .details = "A job's age counts from the last time that it recorded. A running job is never\n"
               "removed, so --older-than 0s removes all that have finished.",
    .flags = flags,
    .main = prune_main,
};
