#include "cli/input.h"
#include "cli/remote.h"
#include "cli/scaling.h"
#include "formats/study_file.h"

#define MAX_FILE_BYTES ((size_t)256 << 20)

static int read_file(const struct jm_args *args, const char *path, struct jm_study *study)
{
    struct jm_buffer text = {0};
    struct jm_error err;
    struct jm_study_columns columns = {jm_flag(args, "metric"), jm_flag(args, "params")};
    int rc = jm_cli_read_text(path, MAX_FILE_BYTES, &text, &err);
    if (rc == 0)
        rc = jm_study_read(jm_buffer_text(&text), columns, study, &err);
    jm_buffer_free(&text);
    return rc < 0 ? jm_cli_fail("%s: %s", path, err.message) : JM_EXIT_OK;
}

static int read_runs(const struct jm_args *args, struct json_object *options,
                     struct jm_study *study, struct json_object *value)
{
    struct json_object *runs = jm_cli_runs(args);
    if (!runs)
        return JM_EXIT_FAILURE;
    if (jm_flag(args, "export") && !jm_flag(args, "metric"))
        jm_json_put_text(options, "metric", "all");
    struct jm_error err;
    jm_json_put_text(value, "command", jm_flag(args, "command"));
    int rc = jm_runs_study(runs, options, study, value, &err);
    json_object_put(runs);
    return rc < 0 ? jm_cli_fail("%s", err.message) : JM_EXIT_OK;
}

static int model_main(const struct jm_args *args)
{
    const char *path = args->operands[0];
    if (!path == !jm_flag(args, "command"))
        return jm_cli_misuse(args, "give either a file or --command");
    if (path && jm_flag(args, "where"))
        return jm_cli_misuse(args, "--where picks among stored runs, and needs --command");
    struct json_object *options = jm_cli_scaling_options(args), *value = json_object_new_object();
    struct jm_study study = {0};
    int status = path ? read_file(args, path, &study) : read_runs(args, options, &study, value);
    if (status == JM_EXIT_OK && jm_flag(args, "export")) {
        struct jm_buffer out = {0};
        size_t left_out = jm_study_write(&study, &out);
        if (left_out > 0)
            jm_cli_warn("left out %zu series that lack a point, which Extra-P would refuse",
                        left_out);
        status = jm_cli_print(&out);
    } else if (status == JM_EXIT_OK) {
        struct jm_error err;
        int rc = jm_models_build(&study, options, value, &err);
        status = jm_cli_print_scaling(args, path, rc, &err, json_object_get(value), jm_models_text);
    }
    jm_study_free(&study);
    json_object_put(options);
    json_object_put(value);
    return status;
}

const struct jm_command jm_command_model = {
    .name = "model",
    .usage = "FILE | --command TEXT [--metric NAME] [--predict NAME=VALUE,...]... [--json]",
    .summary = "Fit how a program scales, and predict runs that were not made",
    .details = "FILE is Extra-P's text, JSON or JSON Lines, or a CSV like \"ranks,n,time\"; - is\n"
               "standard input. Stored runs are fitted over their ranks and each `run --param`.",
    .flags =
        (const struct jm_flag[]){
            JM_RUN_FLAGS,
            {"metric", 0, "NAME", "fit this one, or all; of runs, wall_seconds by default"},
            {"predict", 0, "NAME=VALUE,...", "predict at this point; may be repeated"},
            {"extrap", 0, NULL, "pick the model that Extra-P would: --mode extrap"},
            {"mode", 0, "MODE", "default, extrap, or extrap-negative for negative exponents"},
            {"curve", 0, "NAME", "add to the JSON the points, and the fit along NAME"},
            {"export", 0, NULL, "print the measurements as Extra-P's JSON Lines"},
            {"json", 0, NULL, "print JSON"},
            JM_URL_FLAG,
            {0},
        },
    .max_operands = 1,
    .main = model_main,
};
