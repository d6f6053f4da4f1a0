#include "formats/prometheus/builder.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/prometheus/arena.h"

/* A metric's place in its family. The key is the family's address, then the names and values of the
 * labels that have a value: to Prometheus, an empty label is no label. */
struct slot {
    size_t index;
    char key[];
};

void jm_builder_error(struct jm_builder *builder, const char *format, ...)
{
    char reason[400];
    va_list args;
    va_start(args, format);
    vsnprintf(reason, sizeof reason, format, args);
    va_end(args);
    struct jm_buffer safe = {0};
    jm_add_printable(&safe, reason);
    jm_error_set(builder->err, "%s %zu: %s", builder->place, builder->line, jm_buffer_text(&safe));
    jm_buffer_free(&safe);
}

int jm_builder_no_memory(struct jm_builder *builder)
{
    return jm_builder_fail(builder, -ENOMEM, "out of memory");
}

int jm_builder_expected(struct jm_builder *builder, const char *what, struct jm_bytes found)
{
    if (found.size == 0)
        return jm_builder_fail(builder, -EBADMSG, "expected %s, found nothing", what);
    if (found.at[0] == '\0')
        return jm_builder_fail(builder, -EBADMSG, "expected %s, found a NUL byte", what);
    return jm_builder_fail(builder, -EBADMSG, "expected %s, found \"%.*s\"", what,
                           found.size < 40 ? (int)found.size : 40, found.at);
}

const char *jm_skip_name(const char *at, const char *end, bool is_label)
{
    if (at < end && (unsigned)(*at - '0') < 10)
        return at;
    while (at < end && ((unsigned)((*at | 0x20) - 'a') < 26 || *at == '_' ||
                        (unsigned)(*at - '0') < 10 || (*at == ':' && !is_label)))
        at++;
    return at;
}

bool jm_bytes_are(struct jm_bytes bytes, const char *text)
{
    return bytes.size == strlen(text) && memcmp(bytes.at, text, bytes.size) == 0;
}

bool jm_bytes_cut(struct jm_bytes *bytes, const char *suffix)
{
    size_t size = strlen(suffix);
    if (bytes->size < size || memcmp(bytes->at + bytes->size - size, suffix, size) != 0)
        return false;
    bytes->size -= size;
    return true;
}

bool jm_is_clean_text(const char *text, size_t size)
{
    uint32_t code_point;
    for (size_t at = 0, length; at < size; at += length) {
        length = (signed char)text[at] > 0 ? 1 : jm_utf8_decode(text + at, &code_point);
        if (length == 0)
            return false;
    }
    return true;
}

static int check_name(struct jm_builder *builder, struct jm_bytes name, bool is_label)
{
    const char *end = name.at + name.size;
    if (name.size == 0 || jm_skip_name(name.at, end, is_label) != end)
        return jm_builder_expected(builder, is_label ? "a label name" : "a metric name", name);
    if (name.size > JM_NAME_BYTES_MAX)
        return jm_builder_fail(builder, -E2BIG, "a name is longer than the limit of %d bytes",
                               JM_NAME_BYTES_MAX);
    return 0;
}

static int check_count(struct jm_builder *builder, size_t count, const char *what)
{
    if (count > builder->samples_max)
        return jm_builder_fail(builder, -E2BIG, "more %s than the limit of %zu", what,
                               builder->samples_max);
    return 0;
}

struct jm_draft *jm_builder_find(const struct jm_builder *builder, struct jm_bytes name)
{
    return jm_map_get(&builder->drafts, name.at, name.size);
}

int jm_builder_family(struct jm_builder *builder, struct jm_bytes name, struct jm_draft **out)
{
    if ((*out = jm_builder_find(builder, name)))
        return 0;
    int rc = check_name(builder, name, false);
    if (rc < 0 || (rc = check_count(builder, builder->drafts.count + 1, "families")) < 0)
        return rc;
    struct jm_draft *draft = jm_arena_take(&builder->arena, sizeof *draft);
    const char *copy = jm_arena_copy(&builder->arena, name.at, name.size);
    if (!draft || !copy || jm_map_put(&builder->drafts, copy, name.size, draft) < 0)
        return jm_builder_no_memory(builder);
    *draft = (struct jm_draft){
        .family = {.name = copy, .type = JM_METRIC_UNTYPED, .line = builder->line}};
    *(builder->last ? &builder->last->next : &builder->first) = draft;
    *out = builder->last = draft;
    return 0;
}

int jm_builder_set_help(struct jm_builder *builder, struct jm_bytes text, const char **help)
{
    if (text.size > JM_LABEL_VALUE_BYTES_MAX)
        return jm_builder_fail(builder, -E2BIG, "the help is longer than the limit of %d bytes",
                               JM_LABEL_VALUE_BYTES_MAX);
    char *copy = jm_arena_copy(&builder->arena, text.at, text.size);
    if (!copy)
        return jm_builder_no_memory(builder);
    /* OpenMetrics allows a NUL here. */
    for (size_t i = 0; i < text.size; i++)
        if (!copy[i])
            copy[i] = ' ';
    if (!jm_is_clean_text(copy, text.size))
        return jm_builder_fail(builder, -EBADMSG, "the help is not UTF-8");
    *help = text.size ? copy : NULL;
    return 0;
}

static int too_many_labels(struct jm_builder *builder)
{
    return jm_builder_fail(builder, -E2BIG, "more labels than the limit of %d", JM_LABELS_MAX);
}

int jm_builder_add_label(struct jm_builder *builder, struct jm_bytes name, struct jm_bytes value)
{
    int rc = check_name(builder, name, true);
    if (rc < 0)
        return rc;
    if (jm_bytes_are(name, "__name__"))
        return jm_builder_fail(builder, -EBADMSG, "the label name __name__ is reserved");
    if (value.size > JM_LABEL_VALUE_BYTES_MAX)
        return jm_builder_fail(builder, -E2BIG, "label %.80s is longer than the limit of %d bytes",
                               name.at, JM_LABEL_VALUE_BYTES_MAX);
    if (!jm_is_clean_text(value.at, value.size))
        return jm_builder_fail(builder, -EBADMSG, "label %.80s is not UTF-8, or holds a NUL",
                               name.at);
    if (builder->label_count > JM_LABELS_MAX)
        return too_many_labels(builder);
    if (builder->label_count == 0)
        builder->label_bytes = 0;
    builder->label_bytes += name.size + value.size + 2;
    struct jm_label *at = builder->labels + builder->label_count++;
    for (int order; at > builder->labels && (order = strcmp(at[-1].name, name.at)) >= 0; at--) {
        if (order == 0)
            return jm_builder_fail(builder, -EBADMSG, "label %.80s is given twice", name.at);
        at[0] = at[-1];
    }
    *at = (struct jm_label){name.at, value.at};
    return 0;
}

const char *jm_builder_take_label(struct jm_builder *builder, const char *name)
{
    for (size_t i = 0; i < builder->label_count; i++) {
        struct jm_label *label = &builder->labels[i];
        if (strcmp(label->name, name) != 0)
            continue;
        const char *value = label->value;
        memmove(label, label + 1, (--builder->label_count - i) * sizeof *label);
        return value;
    }
    return NULL;
}

/* The texts are those in the slot's key, where it has them. */
static bool keep_labels(struct jm_builder *builder, const struct slot *slot,
                        struct jm_metric *metric)
{
    metric->labels = jm_arena_take(&builder->arena, builder->label_count * sizeof *metric->labels);
    if (!metric->labels)
        return false;
    const char *at = slot->key + sizeof(uintptr_t);
    for (size_t i = 0; i < builder->label_count; i++) {
        struct jm_label from = builder->labels[i], *to = &metric->labels[metric->label_count++];
        size_t name_size = strlen(from.name);
        if (*from.value) {
            *to = (struct jm_label){at, at + name_size + 1};
            at = to->value + strlen(from.value) + 1;
            continue;
        }
        *to = (struct jm_label){jm_arena_copy(&builder->arena, from.name, name_size), ""};
        if (!to->name)
            return false;
    }
    return true;
}

/* `at` is NULL without memory. */
static struct jm_bytes make_key(struct jm_builder *builder, const struct jm_draft *draft)
{
    uintptr_t address = (uintptr_t)draft;
    char *key = jm_buffer_reserve(&builder->key, sizeof address + builder->label_bytes);
    if (!key)
        return (struct jm_bytes){0};
    char *end = mempcpy(key, &address, sizeof address);
    for (size_t i = 0; i < builder->label_count; i++)
        if (*builder->labels[i].value)
            end = stpcpy(stpcpy(end, builder->labels[i].name) + 1, builder->labels[i].value) + 1;
    return (struct jm_bytes){key, (size_t)(end - key)};
}

int jm_builder_metric(struct jm_builder *builder, struct jm_draft *draft, struct jm_metric **out)
{
    if (builder->label_count > JM_LABELS_MAX)
        return too_many_labels(builder);
    struct jm_bytes key = make_key(builder, draft);
    if (!key.at)
        return jm_builder_no_memory(builder);
    struct jm_family *family = &draft->family;
    struct slot *slot = jm_map_get(&builder->metrics, key.at, key.size);
    if (slot) {
        *out = &family->metrics[slot->index];
        return 0;
    }
    int rc = check_count(builder, ++builder->samples, "series");
    if (rc < 0)
        return rc;
    slot = jm_arena_take(&builder->arena, sizeof *slot + key.size);
    *out = JM_ARENA_PUSH(&builder->arena, family->metrics, family->metric_count);
    if (!slot || !*out)
        return jm_builder_no_memory(builder);
    slot->index = family->metric_count - 1;
    memcpy(slot->key, key.at, key.size);
    (*out)->line = builder->line;
    if (!keep_labels(builder, slot, *out) ||
        jm_map_put(&builder->metrics, slot->key, key.size, slot) < 0)
        return jm_builder_no_memory(builder);
    return 1;
}

int jm_builder_add_point(struct jm_builder *builder, struct jm_metric *metric,
                         struct jm_point point)
{
    int rc = check_count(builder, ++builder->samples, "series");
    if (rc < 0)
        return rc;
    struct jm_point *added = JM_ARENA_PUSH(&builder->arena, metric->points, metric->point_count);
    if (!added)
        return jm_builder_no_memory(builder);
    *added = point;
    return 0;
}

int jm_builder_repeated(struct jm_builder *builder, const char *name,
                        const struct jm_metric *metric)
{
    builder->repeats = true;
    jm_buffer_truncate(&builder->key, 0);
    jm_add_series_key(&builder->key, name, metric->labels, metric->label_count);
    return jm_builder_fail(builder, -EBADMSG, "%.200s repeats a sample; it began at %s %zu",
                           jm_buffer_text(&builder->key), builder->place, metric->line);
}
