/* What was not seen, and the commands that would see it. */
#include <string.h>

#include "report/text.h"

static const char not_measured[] = "Not measured: ";

/* Those that spoil the most come first. */
enum urgency {
    URGENCY_RANKS,
    URGENCY_DAMAGE,
    URGENCY_CURABLE,
    URGENCY_OTHER,
    URGENCY_COUNT,
};

static enum urgency urgency_of(struct json_object *gap)
{
    if (jm_json_get(gap, "measured_ranks") || jm_json_get(gap, "measured_nodes"))
        return URGENCY_RANKS;
    if (jm_json_get(gap, "file"))
        return URGENCY_DAMAGE;
    bool curable = jm_json_get(gap, "command") || jm_says(gap, "what", JM_GAP_NETWORK_IO);
    return curable ? URGENCY_CURABLE : URGENCY_OTHER;
}

static void add_gap(struct json_object *gap, bool whole, const char **last_command,
                    struct jm_buffer *out)
{
    const char *file = jm_json_text(gap, "file"), *command = jm_json_text(gap, "command");
    struct jm_buffer line = {0};
    jm_buffer_printf(&line, "%s (%s)", file && whole ? file : jm_json_text_or(gap, "what", "?"),
                     jm_json_text_or(gap, "why", "?"));
    jm_add_wrapped(out, file ? "Damaged: " : not_measured, 2, &line, whole ? 0 : 3);
    if (!command || strcmp(command, *last_command) == 0)
        return;
    jm_buffer_add(out, "To measure that too, run:\n");
    jm_add_pasteable(out, "  ", command);
    *last_command = command;
}

void jm_text_gaps(struct json_object *report, size_t max_gaps, struct jm_buffer *out)
{
    struct json_object *gaps = jm_json_get(report, "unchecked");
    const char *last_command = "";
    struct jm_buffer others = {0};
    size_t shown = 0, other_count = 0;
    for (enum urgency urgency = 0; urgency < URGENCY_COUNT; urgency++) {
        for (size_t i = 0; i < jm_json_length(gaps); i++) {
            struct json_object *gap = jm_json_at(gaps, i);
            if (urgency_of(gap) != urgency)
                continue;
            if (shown++ < max_gaps)
                add_gap(gap, max_gaps == JM_ALL, &last_command, out);
            else
                jm_buffer_printf(&others, "%s%s", other_count++ ? ", " : "",
                                 jm_json_text_or(gap, "what", "?"));
        }
    }
    jm_add_wrapped(out, "Also not measured: ", 2, &others, 1);
}
