#include "support/pages.h"

#include "support/testing.h"

struct jm_families page_parse(enum jm_wire_format format, const char *body, size_t size)
{
    struct jm_families families;
    struct jm_error err;
    if (jm_families_parse(format, body, size, &families, &err) < 0)
        fail_msg("%s in:\n%.2000s", err.message, body);
    return families;
}

struct jm_buffer page_write(enum jm_wire_format format, const struct jm_families *families)
{
    struct jm_buffer out = {0};
    for (size_t i = 0; i < families->count; i++)
        jm_family_write(format, &families->items[i], &out);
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
