/* OpenMetrics reserves more names than the older forms: a counter x_total is the family x, and
 * x_created belongs to x. Python's client sends those as gauges of their own. */
#include "sinks/exposition/page.h"

#include <errno.h>
#include <string.h>

#include "base/text.h"

#define TOTAL "_total"
#define CREATED "_created"

struct sample_line {
    const char *name;
    const char *labels; /* With their braces. */
    const char *value;  /* From the space before it. */
    const char *end;    /* After the newline. */
};

/* Start with `end` at the first line. */
static bool next_line(struct sample_line *line)
{
    if (!*line->end)
        return false;
    line->name = line->end;
    line->end = strchr(line->name, '\n') + 1;
    line->labels = line->name + strcspn(line->name, "{ ");
    line->value = memrchr(line->labels, ' ', (size_t)(line->end - line->labels));
    return true;
}

static bool is_named(struct sample_line line, size_t name_size, const char *suffix)
{
    size_t size = strlen(suffix);
    return (size_t)(line.labels - line.name) == name_size + size &&
           memcmp(line.name + name_size, suffix, size) == 0;
}

static void add_line(struct jm_buffer *out, struct sample_line line)
{
    jm_buffer_append(out, line.name, (size_t)(line.end - line.name));
}

/* The length of the name that OpenMetrics gives a family which may have _created; else 0. */
static size_t stem_size(const struct jm_page_family *family)
{
    size_t size = strlen(family->name);
    if (family->type == JM_METRIC_COUNTER && jm_ends_with(family->name, TOTAL))
        return size - strlen(TOTAL);
    return family->type == JM_METRIC_SUMMARY || family->type == JM_METRIC_HISTOGRAM ? size : 0;
}

/* Whether the name is the _created of another family. */
static bool is_created(struct jm_page *page, const char *name, size_t size)
{
    size_t stem = size - strlen(CREATED);
    if (size <= strlen(CREATED) || memcmp(name + stem, CREATED, strlen(CREATED)) != 0)
        return false;
    const struct jm_page_family *owners[] = {jm_page_find(page, name, stem, ""),
                                             jm_page_find(page, name, stem, TOTAL)};
    return (owners[0] && stem_size(owners[0]) == stem) ||
           (owners[1] && stem_size(owners[1]) == stem);
}

static bool has_stem_to_itself(struct jm_page *page, const struct jm_page_family *family,
                               size_t stem)
{
    const char *name = family->name;
    return !name[stem] || (!jm_page_find(page, name, stem, "") &&
                           !jm_page_is_part(page, name, stem) && !is_created(page, name, stem));
}

struct folding {
    struct jm_buffer lines, created;
    struct jm_map by_labels; /* To the lines of `created`. */
};

/* Puts each _created after the last line of its metric. Returns 1 if all found one, else 0. */
static int fold(struct folding *work, const struct jm_page_family *family, struct jm_buffer *out)
{
    size_t left = 0, name_size = strlen(family->name);
    for (struct sample_line line = {.end = jm_buffer_text(&work->created)}; next_line(&line);
         left++)
        if (jm_map_put(&work->by_labels, line.labels, (size_t)(line.value - line.labels),
                       (void *)line.name) < 0)
            return -ENOMEM;
    const char *last = family->type == JM_METRIC_COUNTER ? "" : "_count";
    for (struct sample_line line = {.end = jm_buffer_text(&work->lines)}; next_line(&line);) {
        add_line(out, line);
        if (!is_named(line, name_size, last))
            continue;
        struct sample_line created = {
            .end = jm_map_get(&work->by_labels, line.labels, (size_t)(line.value - line.labels))};
        if (created.end && next_line(&created)) {
            add_line(out, created);
            left--;
        }
    }
    return left == 0;
}

/* Each sample name as a family of no type, which reserves no other name. */
static void write_untyped(struct jm_page *page, const struct jm_page_family *family,
                          const char *lines, struct jm_buffer *out)
{
    static const char *const suffixes[] = {"", "_bucket", "_sum", "_count", NULL};
    size_t size = strlen(family->name);
    if (family->type == JM_METRIC_COUNTER)
        jm_family_write_head(page->format, family->name, family->help, JM_METRIC_UNTYPED, out);
    for (const char *const *suffix = suffixes; *suffix; suffix++)
        for (struct sample_line line = {.end = lines}; next_line(&line);)
            if (is_named(line, size, *suffix))
                add_line(out, line);
}

static int write_with_care(struct jm_page *page, const struct jm_page_family *family,
                           struct jm_page_family *created, struct jm_buffer *out)
{
    struct folding work = {0};
    size_t start = out->size;
    jm_page_add_lines(page, family, &work.lines);
    int rc = jm_buffer_status(&work.lines);
    if (rc == 0 && created && !jm_bound_label(created->type)) {
        jm_page_add_lines(page, created, &work.created);
        jm_family_write_head(page->format, family->name, family->help, family->type, out);
        rc = work.created.failed ? -ENOMEM : fold(&work, family, out);
        created->folded = rc == 1;
    }
    if (rc == 0 && !out->failed) {
        jm_buffer_truncate(out, start);
        write_untyped(page, family, jm_buffer_text(&work.lines), out);
    }
    jm_buffer_free(&work.lines);
    jm_buffer_free(&work.created);
    jm_map_free(&work.by_labels);
    return rc < 0 ? rc : 0;
}

static int write_family(struct jm_page *page, const struct jm_page_family *family,
                        struct jm_buffer *out)
{
    if (family->folded || (!family->pushed && family->metrics.size == 0))
        return 0;
    size_t stem = stem_size(family);
    if (stem && !has_stem_to_itself(page, family, stem))
        return write_with_care(page, family, NULL, out);
    struct jm_page_family *created = stem ? jm_page_find(page, family->name, stem, CREATED) : NULL;
    if (created)
        return write_with_care(page, family, created, out);
    jm_family_write_head(page->format, family->name, family->help, family->type, out);
    jm_page_add_lines(page, family, out);
    return 0;
}

int jm_page_write_openmetrics(struct jm_page *page, struct jm_buffer *out)
{
    int rc = 0;
    /* A _created comes once its owner has had the chance to take it in. */
    for (int last = 0; last <= 1; last++) {
        for (size_t i = 0; rc == 0 && i < page->family_count; i++) {
            const struct jm_page_family *family = page->families[i];
            if ((!jm_bound_label(family->type) && jm_ends_with(family->name, CREATED)) == last)
                rc = write_family(page, family, out);
        }
    }
    jm_buffer_add(out, "# EOF\n");
    return rc;
}
