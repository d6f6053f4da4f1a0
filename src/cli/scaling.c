#include "cli/scaling.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/reading.h"

struct json_object *jm_cli_scaling_options(const struct jm_args *args)
{
    struct json_object *options = json_object_new_object();
    for (size_t i = 0; i < args->flag_count; i++) {
        struct jm_given_flag flag = args->flags[i];
        const char *earlier = jm_json_text(options, flag.name);
        struct jm_buffer text = {0};
        if (earlier && (strcmp(flag.name, "predict") == 0 || strcmp(flag.name, "where") == 0))
            jm_buffer_printf(&text, "%s;", earlier);
        if (earlier && strcmp(flag.name, "at") == 0)
            jm_buffer_printf(&text, "%s,", earlier);
        jm_buffer_add(&text, flag.value);
        jm_json_put_text(options, flag.name, jm_buffer_text(&text));
        jm_buffer_free(&text);
    }
    if (jm_flag(args, "extrap") && !jm_flag(args, "mode"))
        jm_json_put_text(options, "mode", "extrap");
    return options;
}

struct json_object *jm_cli_runs(const struct jm_args *args)
{
    struct json_object *list = jm_cli_jobs(args), *jobs = jm_json_get(list, "jobs");
    struct json_object *runs = list ? json_object_new_array() : NULL;
    for (size_t i = 0; i < jm_json_length(jobs) && jm_json_length(runs) < JM_MAX_RUNS; i++) {
        struct json_object *job = jm_json_at(jobs, i);
        const char *command = jm_json_text(job, "command"), *id = jm_json_text(job, "id");
        if (!command || !id || !strstr(command, jm_flag(args, "command")))
            continue;
        struct json_object *report = jm_cli_report(args, id, JM_REPORT_BRIEF);
        if (report)
            jm_runs_add(runs, report);
        json_object_put(report);
    }
    json_object_put(list);
    return runs;
}

int jm_cli_print_scaling(const struct jm_args *args, const char *source, int code,
                         const struct jm_error *err, struct json_object *value,
                         void (*render)(struct json_object *, struct jm_buffer *))
{
    const char *why = code < 0 ? err->message : jm_json_text(value, "why");
    int status = JM_EXIT_OK;
    if (code == -EINVAL)
        status = jm_cli_misuse(args, "%s", why);
    else if (why)
        status = jm_cli_fail("%s%s%s", source ? source : "", source ? ": " : "", why);
    struct jm_buffer out = {0};
    if (code == 0 && why) {
        render(value, &out);
        fputs(jm_buffer_text(&out), stderr);
        jm_buffer_truncate(&out, 0);
    }
    if (code == 0 && jm_flag(args, "json"))
        jm_json_write(value, &out);
    else if (!why)
        render(value, &out);
    json_object_put(value);
    return jm_cli_print(&out) == JM_EXIT_OK ? status : JM_EXIT_FAILURE;
}
