#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/python_hooks.h"
#include "agent/supervisor.h"
#include "agent/wrappers.h"
#include "cli/cli.h"
#include "formats/duration.h"
#include "formats/training_log.h"
#include "job/paths.h"

struct wrappers {
    bool mpi, io;
};

static int take_param(const struct jm_args *args, const char *text, struct jm_plan *plan)
{
    const char *equals = strchr(text, '=');
    if (!equals || equals == text)
        return jm_cli_misuse(args, "--param %s is not like NAME=VALUE", text);
    char *name = strndup(text, (size_t)(equals - text));
    int rc = name ? jm_profile_set_param(&plan->known, name, equals + 1) : -1;
    free(name);
    return rc < 0 ? jm_cli_fail("no memory") : JM_EXIT_OK;
}

static bool is_item(const char *at, size_t length, const char *name)
{
    return length == strlen(name) && strncmp(at, name, length) == 0;
}

static int take_wrappers(const struct jm_args *args, const char *list, struct wrappers *chosen,
                         struct jm_python_hooks *hooks)
{
    for (const char *at = list; *at; at += *at == ',') {
        size_t length = strcspn(at, ",");
        if (is_item(at, length, "none")) {
            *chosen = (struct wrappers){0};
            jm_python_hooks_drop(hooks);
        } else if (is_item(at, length, "mpi")) {
            chosen->mpi = true;
        } else if (is_item(at, length, "io")) {
            chosen->io = true;
        } else if (is_item(at, length, "torch")) {
            hooks->torch = true;
        } else if (is_item(at, length, "goodput")) {
            hooks->goodput = true;
        } else {
            return jm_cli_misuse(
                args, "unknown wrapper \"%.*s\"; there are mpi, io, torch, goodput and none",
                (int)length, at);
        }
        at += length;
    }
    return JM_EXIT_OK;
}

static int take_steps_from(const struct jm_args *args, struct jm_plan *plan)
{
    plan->steps_from = jm_flag(args, "steps-from");
    if (!(plan->step_pattern = jm_flag(args, "pattern")))
        return JM_EXIT_OK;
    if (!plan->steps_from)
        return jm_cli_misuse(args, "--pattern needs --steps-from FILE");
    struct jm_log_reader *reader = NULL;
    struct jm_error err;
    int rc = jm_log_reader_create(&(struct jm_log_options){.pattern = plan->step_pattern}, &reader,
                                  &err);
    jm_log_reader_destroy(reader);
    return rc < 0 ? jm_cli_misuse(args, "%s", err.message) : JM_EXIT_OK;
}

static int take_hang_flags(const struct jm_args *args, struct jm_plan *plan)
{
    const char *after = jm_flag(args, "hang-after"), *action = jm_flag(args, "on-hang");
    struct jm_error err;
    if (after && jm_duration_parse(after, &plan->hang_after_seconds, &err) < 0)
        return jm_cli_misuse(args, "--hang-after: %s", err.message);
    if (after && plan->hang_after_seconds <= 0)
        return jm_cli_misuse(args, "--hang-after must be longer than 0");
    if (action && strcmp(action, "report") != 0 && strcmp(action, "kill") != 0)
        return jm_cli_misuse(args, "--on-hang is report or kill, not %s", action);
    plan->watches_hangs = after || action;
    plan->kills_hung = action && strcmp(action, "kill") == 0;
    return JM_EXIT_OK;
}

static int take_flags(const struct jm_args *args, struct jm_plan *plan, struct wrappers *chosen)
{
    struct jm_python_hooks hooks = {0};
    int status = JM_EXIT_OK;
    for (size_t i = 0; i < args->flag_count && status == JM_EXIT_OK; i++) {
        struct jm_given_flag flag = args->flags[i];
        if (strcmp(flag.name, "param") == 0)
            status = take_param(args, flag.value, plan);
        if (strcmp(flag.name, "enable") == 0)
            status = take_wrappers(args, flag.value, chosen, &hooks);
    }
    struct jm_error err;
    if (jm_python_hooks_export(hooks, &err) < 0)
        jm_profile_add_gap(&plan->known, "training steps", err.message, NULL);
    plan->report_path = jm_flag(args, "report");
    plan->quiet = jm_flag(args, "quiet");
    if (status == JM_EXIT_OK)
        status = take_hang_flags(args, plan);
    return status == JM_EXIT_OK ? take_steps_from(args, plan) : status;
}

/* None of this may keep the job from starting, and none of it touches jobmeter's folders. */
static void find_places(const struct jm_args *args, struct jm_plan *plan, struct wrappers chosen)
{
    if (jm_state_dir(jm_flag(args, "state-dir"), plan->state_dir, PATH_MAX, &plan->warning) < 0)
        plan->state_dir[0] = '\0';
    if (jm_runtime_dir(plan->runtime_dir, PATH_MAX) < 0 ||
        jm_make_absolute(plan->runtime_dir, PATH_MAX) < 0)
        jm_user_dir("/dev/shm", plan->runtime_dir, PATH_MAX);
    struct jm_error err;
    if (chosen.io && jm_wrapper_find("io", plan->io_wrapper, PATH_MAX, &err) < 0) {
        plan->io_wrapper[0] = '\0';
        jm_profile_add_gap(&plan->known, "file I/O calls", err.message, NULL);
    }
    if (chosen.mpi && jm_wrapper_find("mpi", plan->mpi_wrapper, PATH_MAX, &err) < 0) {
        plan->mpi_wrapper[0] = '\0';
        jm_profile_add_gap(&plan->known, "MPI calls", err.message, NULL);
    }
}

static int run_main(const struct jm_args *args)
{
    struct jm_plan plan = {
        .command = args->operands,
        .clock = jm_steady_clock_start(),
        .supervisor = jm_process_self(),
    };
    jm_profile_init(&plan.known);
    struct wrappers chosen = {.mpi = true};
    int status = take_flags(args, &plan, &chosen);
    if (status == JM_EXIT_OK &&
        jm_identity_find(&plan.known.identity, jm_flag(args, "job"), environ, "/proc") < 0)
        status = jm_cli_fail("no memory");
    if (status == JM_EXIT_OK) {
        find_places(args, &plan, chosen);
        status = jm_supervise(&plan);
    }
    jm_profile_free(&plan.known);
    return status;
}

static const struct jm_flag flags[] = {
    {"job", 'j', "ID", "name the job; an id that is used again continues it"},
    {"enable", 'e', "LIST", "measure more: io, torch, goodput; none turns off mpi, the default"},
    {"steps-from", 0, "FILE", "take training steps from this log or TensorBoard folder"},
    {"pattern", 0, "REGEX", "find them in any text log, as `goodput --pattern` does"},
    {"param", 0, "NAME=VALUE", "record a parameter of this run; may be repeated"},
    {"hang-after", 0, "DURATION", "call it a hang after this long without progress"},
    {"on-hang", 0, "ACTION", "report, the default; or kill the job and exit with 124"},
    {"report", 0, "FILE", "also write the report to FILE, as JSON"},
    {"quiet", 'q', NULL, "do not print the report"},
    {0},
};

const struct jm_command jm_command_run = {
    .name = "run",
    .usage = "[FLAGS] -- CMD...",
    .summary = "Run a job and report where its time went",
    .details = "On one node:   jobmeter run -- mpirun -np 4 ./solver\n"
               "Across nodes:  srun jobmeter run -- ./solver\n"
               "The report goes to standard error, and the exit status is the job's.",
    .flags = flags,
    .min_operands = 1,
    .max_operands = INT_MAX,
    .takes_command = true,
    .main = run_main,
};
