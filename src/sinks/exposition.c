#include "sinks/exposition.h"

#include <errno.h>
#include <stdlib.h>

#include "formats/prometheus/arena.h"
#include "formats/prometheus/protobuf.h"
#include "sinks/exposition/page.h"

void jm_page_add_lines(const struct jm_page *page, const struct jm_page_family *family,
                       struct jm_buffer *out)
{
    if (family->pushed)
        jm_gateway_write_lines(page->from.gateway, family->pushed, out);
    jm_buffer_append(out, family->metrics.data, family->metrics.size);
}

struct encoding {
    enum jm_metric_type type;
    struct jm_buffer *out;
};

static int encode_metric(void *context, const struct jm_metric *metric)
{
    const struct encoding *encoding = context;
    jm_metric_write_protobuf(encoding->type, metric, encoding->out);
    return 0;
}

static int write_family(const struct jm_page *page, const struct jm_page_family *family,
                        struct jm_buffer *out)
{
    if (!family->pushed && family->metrics.size == 0)
        return 0;
    if (page->format == JM_WIRE_TEXT) {
        jm_family_write_head(page->format, family->name, family->help, family->type, out);
        jm_page_add_lines(page, family, out);
        return 0;
    }
    size_t start = jm_family_open_protobuf(family->name, family->help, family->type, out);
    int rc = 0;
    if (family->pushed)
        rc = jm_gateway_each_metric(page->from.gateway, family->pushed, encode_metric,
                                    &(struct encoding){family->type, out});
    jm_buffer_append(out, family->metrics.data, family->metrics.size);
    jm_family_close_protobuf(start, out);
    return rc;
}

static int write_families(struct jm_page *page, struct jm_buffer *out)
{
    if (page->format == JM_WIRE_OPENMETRICS)
        return jm_page_write_openmetrics(page, out);
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < page->family_count; i++)
        rc = write_family(page, page->families[i], out);
    return rc;
}

int jm_exposition_write(struct jm_exposed from, enum jm_wire_format format, struct jm_buffer *out)
{
    struct jm_page page = {.from = from, .format = format};
    int rc = jm_page_gather(&page);
    if (rc == 0)
        rc = write_families(&page, out);
    if (page.name.failed || out->failed)
        rc = -ENOMEM;
    for (size_t i = 0; i < page.family_count; i++)
        jm_buffer_free(&page.families[i]->metrics);
    free((void *)page.families);
    jm_map_free(&page.by_name);
    jm_arena_free(page.arena);
    jm_buffer_free(&page.name);
    return rc < 0 ? rc : page.left_out;
}
