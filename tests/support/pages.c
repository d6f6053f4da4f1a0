#include "support/pages.h"

#include "formats/prometheus/protobuf.h"
#include "support/testing.h"

struct jm_families page_parse(enum jm_wire_format format, const char *body, size_t size)
{
    struct jm_families families;
    struct jm_error err;
    if (jm_families_parse(format, body, size, &families, &err) < 0)
        fail_msg("%s in:\n%.2000s", err.message, body);
    return families;
}

void page_write_family(enum jm_wire_format format, const struct jm_family *family,
                       struct jm_buffer *out)
{
    if (format == JM_WIRE_PROTOBUF) {
        size_t start = jm_family_open_protobuf(family->name, family->help, family->type, out);
        for (size_t i = 0; i < family->metric_count; i++)
            jm_metric_write_protobuf(family->type, &family->metrics[i], out);
        jm_family_close_protobuf(start, out);
        return;
    }
    jm_family_write_head(format, family->name, family->help, family->type, out);
    for (size_t i = 0; i < family->metric_count; i++)
        jm_metric_write_lines(family->name, family->type, &family->metrics[i], out);
}

struct jm_buffer page_write(enum jm_wire_format format, const struct jm_families *families)
{
    struct jm_buffer out = {0};
    for (size_t i = 0; i < families->count; i++)
        page_write_family(format, &families->items[i], &out);
    jm_buffer_add(&out, format == JM_WIRE_OPENMETRICS ? "# EOF\n" : "");
    return out;
}

const char *page_as_text(enum jm_wire_format format, const char *body, size_t size)
{
    static struct jm_buffer text;
    struct jm_families families = page_parse(format, body, size);
    jm_buffer_free(&text);
    text = page_write(JM_WIRE_TEXT, &families);
    jm_families_free(&families);
    return jm_buffer_text(&text);
}
