#include "formats/dynatrace_lines.h"

#include <math.h>
#include <string.h>

#include "base/text.h"
#include "formats/fitting.h"
#include "formats/json.h"

#define KEY_BYTES_MAX (250 - strlen(".count"))
#define VALUE_BYTES_MAX 250

/* With no dots of the name's own, a key cannot fall under the reserved "dt.". */
static void add_key(struct jm_buffer *out, const char *name)
{
    size_t start = out->size;
    if (strlen(name) < 3 || (*name >= '0' && *name <= '9'))
        jm_buffer_add(out, "metric_");
    jm_add_plain_name(out, name, "");
    jm_shorten(out, start, KEY_BYTES_MAX);
}

/* Control characters are spelled out, as \n or \x1b. */
static void add_value(struct jm_buffer *out, const char *value, struct jm_buffer *scratch)
{
    jm_buffer_truncate(scratch, 0);
    jm_add_printable(scratch, value);
    jm_shorten(scratch, 0, VALUE_BYTES_MAX);
    jm_buffer_add_char(out, '"');
    for (const char *at = jm_buffer_text(scratch); *at; at++) {
        if (*at == '"' || *at == '\\')
            jm_buffer_add_char(out, '\\');
        jm_buffer_add_char(out, *at);
    }
    jm_buffer_add_char(out, '"');
}

bool jm_dynatrace_add_line(struct jm_buffer *out, const struct jm_dynatrace_point *point)
{
    if (!isfinite(point->value) || point->label_count > JM_DYNATRACE_DIMENSIONS_MAX)
        return false;
    add_key(out, point->name);
    struct jm_buffer scratch = {0};
    for (size_t i = 0; i < point->label_count; i++) {
        if (!point->labels[i].value[0])
            continue;
        jm_fit_label_name(point->labels, point->label_count, i, &scratch);
        jm_buffer_printf(out, ",%s=", jm_buffer_text(&scratch));
        add_value(out, point->labels[i].value, &scratch);
    }
    out->failed |= scratch.failed;
    jm_buffer_free(&scratch);
    char number[JM_NUMBER_SIZE];
    jm_format_number(number, point->value);
    jm_buffer_printf(out, " %s%s %lld\n", point->is_delta ? "count,delta=" : "gauge,", number,
                     llround(point->time * 1000));
    return true;
}
