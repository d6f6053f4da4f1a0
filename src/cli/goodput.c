#include "report/goodput.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/reading.h"
#include "cli/remote.h"
#include "formats/units.h"
#include "report/watched.h"
#include "sinks/tensorboard.h"
#include "store/job_ledger.h"
#include "store/log_file.h"

#define NAMED_DAMAGE 10

/* Not an exit status. */
#define NO_SUCH_JOB (-1)

struct request {
    const struct jm_args *args;
    const char *name; /* Of the file or job. */
    struct jm_ledger_query query;
    uint64_t damage_count;
    bool has_stopped; /* Known of a job. A file's writer may still be running. */
};

static const char *flag_of(const void *args, const char *name)
{
    return jm_flag(args, name);
}

static void on_damaged_line(void *context, uint64_t line, const char *why)
{
    struct request *request = context;
    if (request->damage_count++ < NAMED_DAMAGE)
        jm_cli_warn("%s: skipped line %" PRIu64 ": %s", request->name, line, why);
}

static void on_damaged_file(void *context, const char *path, const char *why)
{
    struct request *request = context;
    if (request->damage_count++ < NAMED_DAMAGE)
        jm_cli_warn("%s: %s", path, why);
}

static int export_scalars(const char *logdir, const struct jm_ledger *ledger,
                          const struct jm_goodput *goodput, struct jm_error *err)
{
    struct jm_tensorboard *board = NULL;
    if (jm_tensorboard_create(logdir, (struct jm_tensorboard_options){.badput = true}, &board) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    double now = jm_unix_seconds();
    int rc = jm_tensorboard_write_goodput(board, goodput, NAN, now, err);
    if (rc == 0)
        rc = jm_tensorboard_write_deviations(board, ledger, goodput, now, err);
    jm_tensorboard_destroy(board);
    return rc;
}

/* Releases `value`. */
static int print_value(const struct request *request, struct json_object *value)
{
    struct jm_buffer out = {.failed = jm_json_status() < 0};
    if (jm_flag(request->args, "json"))
        jm_json_write(value, &out);
    else
        jm_goodput_text(value, request->name, &out);
    json_object_put(value);
    return jm_cli_print(&out);
}

static int show(const struct request *request, struct jm_ledger *ledger,
                const struct jm_log_facts *facts)
{
    const struct jm_ledger_query *query = &request->query;
    bool dated = !isnan(query->from) || !isnan(query->to);
    if (request->damage_count > NAMED_DAMAGE)
        jm_cli_warn("%s: skipped %" PRIu64 " more damaged lines", request->name,
                    request->damage_count - NAMED_DAMAGE);

    struct jm_goodput goodput;
    struct jm_error err;
    if (jm_goodput_query_check(query, facts, "--", &err) < 0)
        return jm_cli_fail("%s %s", request->name, err.message);
    if (jm_ledger_summarize(ledger, *query, &goodput, &err) < 0)
        return jm_cli_fail("%s: %s", request->name, err.message);
    if (dated && !(goodput.elapsed_seconds > 0) && goodput.attempt_count > 0)
        jm_cli_warn("the interval is outside the run, which lasted from %s to %s, local time",
                    jm_date(goodput.attempts[0].start_time).text,
                    jm_date(goodput.attempts[goodput.attempt_count - 1].end_time).text);
    const char *logdir = jm_flag(request->args, "tensorboard");
    if (logdir && !facts->has_durations)
        return jm_cli_fail("%s has no times, so it has no scalars to write", request->name);
    if (logdir && export_scalars(logdir, ledger, &goodput, &err) < 0)
        return jm_cli_fail("%s", err.message);
    if (request->has_stopped && goodput.eta_seconds > 0)
        goodput.eta_seconds = NAN;
    struct json_object *value = json_object_new_object();
    jm_put_goodput(value, &goodput, facts);
    return print_value(request, value);
}

static int show_file(struct request *request, const char *path)
{
    struct jm_ledger *ledger = jm_ledger_create();
    if (!ledger)
        return jm_cli_fail("no memory");
    struct jm_log_options options = {
        .pattern = jm_flag(request->args, "pattern"),
        .job_name = jm_flag(request->args, "job-name"),
        .sink = jm_ledger_sink(ledger),
        .damage = on_damaged_line,
        .damage_context = request,
    };
    struct jm_log_reader *reader = NULL;
    struct jm_error err;
    int status, rc = jm_log_reader_create(&options, &reader, &err);
    if (rc == -EINVAL) {
        status = jm_cli_misuse(request->args, "%s", err.message);
    } else if (rc < 0 || jm_log_file_read(path, reader, &err) < 0) {
        status = jm_cli_fail("%s", err.message);
    } else {
        struct jm_log_facts facts = jm_log_reader_facts(reader);
        status = show(request, ledger, &facts);
    }
    jm_log_reader_destroy(reader);
    jm_ledger_destroy(ledger);
    return status;
}

static int show_job(struct request *request, const char *state_dir)
{
    struct jm_job_ledger *job = NULL;
    if (jm_job_ledger_create(state_dir, request->name, &job) < 0)
        return jm_cli_fail("no memory");
    struct jm_job_ledger_state state;
    struct jm_error err;
    int status;
    int rc = jm_job_ledger_refresh(job, jm_unix_seconds(), on_damaged_file, request, &state, &err);
    struct json_object *watched =
        rc == -ENODATA && jm_query_is_whole(&request->query) &&
                !jm_flag(request->args, "tensorboard")
            ? jm_watched_goodput(state_dir, request->name, jm_unix_seconds())
            : NULL;
    if (watched) {
        status = print_value(request, watched);
    } else if (rc == -ENOENT) {
        status = NO_SUCH_JOB;
    } else if (rc == -ENODATA) {
        status = jm_cli_fail("job %.200s logged no training steps; record them with "
                             "`jobmeter run -e torch`, --steps-from FILE or jobmeter.step()",
                             request->name);
    } else if (rc < 0) {
        status = jm_cli_fail("%s", err.message);
    } else {
        request->query.now = state.now;
        request->has_stopped = isnan(state.now);
        status = show(request, jm_job_ledger_get(job), &state.facts);
    }
    jm_job_ledger_destroy(job);
    return status;
}

static int show_newest(struct request *request, const char *state_dir)
{
    char *newest = NULL;
    struct jm_error err;
    if (jm_report_newest(state_dir, jm_unix_seconds(), &newest, &err) < 0)
        return jm_cli_fail("%s; name a log file, or " JM_HOW_TO_MEASURE, err.message);
    request->name = newest;
    int status = show_job(request, state_dir);
    if (status == NO_SUCH_JOB)
        status = jm_cli_fail("job %.200s is no longer in %s", newest, state_dir);
    free(newest);
    return status;
}

static int show_remote(struct request *request, const char *url)
{
    static const char *const query[] = {"from", "to", "window", "ideal-step", NULL};
    if (jm_flag(request->args, "tensorboard"))
        return jm_cli_misuse(request->args,
                             "--tensorboard needs a file or the archive, not a daemon");
    char *newest = request->name ? NULL : jm_cli_ask_newest(url);
    request->name = newest ? newest : request->name;
    struct json_object *value =
        request->name ? jm_cli_ask_job(request->args, request->name, "/goodput", query) : NULL;
    int status = value ? print_value(request, value) : JM_EXIT_FAILURE;
    free(newest);
    return status;
}

static int goodput_main(const struct jm_args *args)
{
    const char *operand = args->operands[0];
    struct request request = {.args = args, .name = operand, .query = JM_WHOLE_JOB};
    struct jm_error err;
    if (jm_goodput_query_parse(flag_of, args, "--", &request.query, &err) < 0)
        return jm_cli_misuse(args, "%s", err.message);
    bool for_files = jm_flag(args, "pattern") || jm_flag(args, "job-name");
    if (!operand && for_files)
        return jm_cli_misuse(args, "--pattern and --job-name need a FILE");
    if (operand && strcmp(operand, "-") == 0) {
        request.name = "standard input";
        return show_file(&request, "/dev/stdin");
    }
    struct stat file;
    int why = operand && stat(operand, &file) < 0 ? errno : 0;
    /* A job often shares its name with its output folder, so a folder gives way to a job. */
    if (operand && (for_files || (why == 0 && !S_ISDIR(file.st_mode))))
        return show_file(&request, operand);
    if (jm_cli_url(args))
        return show_remote(&request, jm_cli_url(args));

    char path[PATH_MAX];
    const char *state_dir = jm_cli_state_dir(args, path);
    if (!state_dir)
        return JM_EXIT_FAILURE;
    if (!operand)
        return show_newest(&request, state_dir);
    int status = show_job(&request, state_dir);
    if (status != NO_SUCH_JOB)
        return status;
    if (why != ENOENT)
        return show_file(&request, operand);
    return jm_cli_fail("there is no file \"%.200s\", and no such job in %s; list the jobs with: "
                       "jobmeter jobs",
                       operand, state_dir);
}

const struct jm_command jm_command_goodput = {
    .name = "goodput",
    .usage = "[FILE | JOB] [--from TIME --to TIME | --window DURATION] [--json]",
    .summary = "Show how much of a training job's time was productive",
    .details =
        "FILE is a log of Google's goodput entries, TensorBoard, Megatron-LM or Hugging Face,\n"
        "or - for standard input. Without either, shows the job that started last.\n"
        "TIME is RFC 3339 or Unix seconds; DURATION is like 90s, 1h or 7d.",
    .flags =
        (const struct jm_flag[]){
            {"from", 0, "TIME", "count only the time after this"},
            {"to", 0, "TIME", "count only the time up to this"},
            {"window", 0, "DURATION", "count only this long before the end"},
            {"pattern", 0, "REGEX", "find the steps of any text log with this"},
            {"job-name", 0, "NAME", "which job to read from a log of several"},
            {"ideal-step", 0, "DURATION", "the step time to measure deviation from"},
            {"tensorboard", 0, "DIR", "also write TensorBoard scalars, in DIR/goodput"},
            {"json", 0, NULL, "print JSON"},
            JM_URL_FLAG,
            {0},
        },
    .max_operands = 1,
    .main = goodput_main,
};
