/* What a training job's processes did, in a line each, since the bars show its goodput. */
#include "report/text_goodput.h"

/* A use with less of the time than this is left out. */
#define LEAST_SHARE 0.005

void jm_text_machine_time(struct json_object *report, struct jm_buffer *out)
{
    double running = jm_running_seconds(report);
    struct jm_buffer line = {0};
    for (enum jm_use use = 0; use < JM_USE_COUNT; use++) {
        double share = jm_use_seconds(report, use) / running;
        if (use != JM_USE_DOWN && share >= LEAST_SHARE)
            jm_buffer_printf(&line, "%s%s %s", line.size ? ", " : "", jm_percent(share).text,
                             jm_use_names(report, use).row);
    }
    if (line.size > 0 && jm_json_number(jm_json_get(report, "job"), "measured_ranks") > 1)
        jm_buffer_add(&line, " (mean rank)");
    jm_add_wrapped(out, "Machine", JM_LABEL_WIDTH, &line, 2);
}

void jm_text_step_spread(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *spread = jm_json_get(report, "step_spread");
    struct json_object *least = jm_json_get(spread, "least"), *most = jm_json_get(spread, "most");
    double low = jm_json_number(least, "step_compute_seconds");
    double high = jm_json_number(most, "step_compute_seconds");
    if (!(high > 0))
        return;
    struct jm_buffer line = {0};
    jm_buffer_printf(&line, "steps computed for %s (rank %.0f) to %s (rank %.0f), %s apart",
                     jm_duration(low).text, jm_json_number(least, "rank"), jm_duration(high).text,
                     jm_json_number(most, "rank"), jm_percent((high - low) / high).text);
    jm_add_wrapped(out, "Ranks", JM_LABEL_WIDTH, &line, 2);
    if (jm_json_get(least, "step_wait_seconds") && jm_json_get(most, "step_wait_seconds"))
        jm_buffer_printf(out, "%*sand those two waited for others for %s and %s\n", JM_LABEL_WIDTH,
                         "", jm_duration(jm_json_number(least, "step_wait_seconds")).text,
                         jm_duration(jm_json_number(most, "step_wait_seconds")).text);
    else
        jm_buffer_printf(out, "%*show long they waited for others is unknown\n", JM_LABEL_WIDTH,
                         "");
}
