/* A page's families, between gathering them and writing them. */
#ifndef JM_SINKS_EXPOSITION_PAGE_H
#define JM_SINKS_EXPOSITION_PAGE_H

#include "base/map.h"
#include "sinks/exposition.h"

struct jm_page_family {
    const char *name;
    const char *help;
    enum jm_metric_type type;
    unsigned types; /* A bit for each type that a source gives this name. */
    bool clashes;   /* Its samples stand in untyped families, each under its own name. */
    bool has_job_label;
    bool folded;                           /* It is a _created, written inside its owner. */
    const struct jm_pushed_family *pushed; /* Those of its metrics that are not in `metrics`. */
    struct jm_buffer metrics;              /* In the page's form. */
};

struct jm_page {
    struct jm_exposed from;
    enum jm_wire_format format;
    struct jm_page_family **families;
    size_t family_count;
    struct jm_map by_name;
    struct jm_arena *arena;
    struct jm_buffer name; /* Scratch. Once it has failed, so has the page. */
    int left_out;
};

/* Fills in all that follows `format`. 0 or -ENOMEM. */
int jm_page_gather(struct jm_page *page);

/* The family named by the first `size` bytes of `name` and then `suffix`, or NULL. */
struct jm_page_family *jm_page_find(struct jm_page *page, const char *name, size_t size,
                                    const char *suffix);
/* Whether the first `size` bytes of `name` name samples of a summary or a histogram. */
bool jm_page_is_part(struct jm_page *page, const char *name, size_t size);

/* Appends the family's sample lines. */
void jm_page_add_lines(const struct jm_page *page, const struct jm_page_family *family,
                       struct jm_buffer *out);
int jm_page_write_openmetrics(struct jm_page *page, struct jm_buffer *out);

#endif
