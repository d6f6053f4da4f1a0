#include "formats/yaml_tree.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <yaml.h>

#include "base/array.h"
#include "base/map.h"
#include "base/text.h"
#include "formats/library.h"

#define FUNCTIONS(X)                \
    X(yaml_parser_initialize)       \
    X(yaml_parser_set_input_string) \
    X(yaml_parser_parse)            \
    X(yaml_parser_delete)           \
    X(yaml_event_delete)
JM_LIBRARY(yaml, JM_LIBRARY_YAML, FUNCTIONS)

#define DEPTH_MAX 32
/* Of what anchors and aliases copy: a few lines of them could otherwise fill any memory. */
#define COPIED_BYTES_MAX ((size_t)16 << 20)
#define ANCHORS_MAX 1000

struct reader {
    yaml_parser_t parser;
    yaml_event_t event;
    const char *text;
    struct jm_yaml anchors; /* A map, in which a later key hides an earlier. */
    size_t copied_bytes;
    struct jm_error *err;
};

void jm_yaml_free(struct jm_yaml *node)
{
    for (size_t i = 0; i < node->count; i++)
        jm_yaml_free(&node->items[i]);
    free(node->items);
    free(node->key);
    free(node->text);
    *node = (struct jm_yaml){0};
}

const struct jm_yaml *jm_yaml_get(const struct jm_yaml *map, const char *key)
{
    for (size_t i = map && map->kind == JM_YAML_MAP ? map->count : 0; i-- > 0;)
        if (strcmp(map->items[i].key, key) == 0)
            return &map->items[i];
    return NULL;
}

int jm_yaml_copy(struct jm_yaml *to, const struct jm_yaml *from)
{
    to->kind = from->kind;
    to->line = from->line;
    int rc = jm_set_text(&to->text, from->text);
    for (size_t i = 0; i < from->count && rc == 0; i++) {
        struct jm_yaml *item = JM_ARRAY_PUSH(to->items, to->count);
        rc = item ? jm_set_text(&item->key, from->items[i].key) : -ENOMEM;
        rc = rc < 0 ? rc : jm_yaml_copy(item, &from->items[i]);
    }
    return rc;
}

static bool same_text(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

bool jm_yaml_equal(const struct jm_yaml *a, const struct jm_yaml *b)
{
    bool equal = a->kind == b->kind && a->count == b->count && same_text(a->text, b->text);
    for (size_t i = 0; equal && i < a->count; i++)
        equal = same_text(a->items[i].key, b->items[i].key) &&
                jm_yaml_equal(&a->items[i], &b->items[i]);
    return equal;
}

static size_t bytes_of(const struct jm_yaml *node)
{
    size_t bytes =
        sizeof *node + (node->key ? strlen(node->key) : 0) + (node->text ? strlen(node->text) : 0);
    for (size_t i = 0; i < node->count; i++)
        bytes += bytes_of(&node->items[i]);
    return bytes;
}

static int refuse(const struct reader *reader, const char *why)
{
    return jm_fail(reader->err, -EBADMSG, "line %zu: %s", reader->event.start_mark.line + 1, why);
}

static int next_event(struct reader *reader)
{
    yaml_parser_t *parser = &reader->parser;
    yaml.yaml_event_delete(&reader->event);
    if (yaml.yaml_parser_parse(parser, &reader->event))
        return 0;
    if (parser->error == YAML_MEMORY_ERROR)
        return -ENOMEM;
    size_t line = parser->problem_mark.line + 1;
    if (parser->error == YAML_READER_ERROR)
        for (size_t i = 0; i < parser->problem_offset; i++)
            line += reader->text[i] == '\n';
    if (parser->context)
        return jm_fail(reader->err, -EBADMSG, "line %zu: %s, %s from line %zu", line,
                       parser->problem, parser->context, parser->context_mark.line + 1);
    return jm_fail(reader->err, -EBADMSG, "line %zu: %s", line, parser->problem);
}

static int copy_within_limit(struct reader *reader, struct jm_yaml *to, const struct jm_yaml *from)
{
    reader->copied_bytes += bytes_of(from);
    if (reader->copied_bytes > COPIED_BYTES_MAX || reader->anchors.count > ANCHORS_MAX)
        return refuse(reader, "there are too many anchors and aliases");
    return jm_yaml_copy(to, from);
}

static int read_scalar(const struct reader *reader, struct jm_yaml *out)
{
    const char *text = (const char *)reader->event.data.scalar.value;
    if (strlen(text) != reader->event.data.scalar.length)
        return refuse(reader, "a text holds a NUL");
    if (reader->event.data.scalar.style == YAML_PLAIN_SCALAR_STYLE &&
        (!*text || strcmp(text, "~") == 0 || strcasecmp(text, "null") == 0))
        return 0;
    out->kind = JM_YAML_TEXT;
    return jm_set_text(&out->text, text);
}

static int read_key(struct reader *reader, struct jm_map *seen, struct jm_yaml *item)
{
    if (reader->event.type != YAML_SCALAR_EVENT)
        return refuse(reader, "a key must be a text");
    const char *key = (const char *)reader->event.data.scalar.value;
    if (jm_map_get(seen, key, strlen(key)))
        return jm_fail(reader->err, -EBADMSG, "line %zu: %.100s is given twice",
                       reader->event.start_mark.line + 1, key);
    if (jm_set_text(&item->key, key) < 0 || jm_map_put(seen, item->key, strlen(key), item->key) < 0)
        return -ENOMEM;
    return next_event(reader);
}

static int read_node(struct reader *reader, int depth, struct jm_yaml *out);

static int read_items(struct reader *reader, int depth, struct jm_yaml *out)
{
    if (depth == DEPTH_MAX)
        return refuse(reader, "this is nested deeper than the limit of 32 levels");
    bool map = reader->event.type == YAML_MAPPING_START_EVENT;
    out->kind = map ? JM_YAML_MAP : JM_YAML_LIST;
    struct jm_map seen = {0};
    int rc;
    while ((rc = next_event(reader)) == 0 &&
           reader->event.type != (map ? YAML_MAPPING_END_EVENT : YAML_SEQUENCE_END_EVENT)) {
        size_t line = reader->event.start_mark.line + 1;
        struct jm_yaml *item = JM_ARRAY_PUSH(out->items, out->count);
        rc = !item ? -ENOMEM : map ? read_key(reader, &seen, item) : 0;
        if (rc < 0 || (rc = read_node(reader, depth + 1, item)) < 0)
            break;
        item->line = line;
    }
    jm_map_free(&seen);
    return rc;
}

static const char *anchor_of(const yaml_event_t *event)
{
    return (const char *)(event->type == YAML_SCALAR_EVENT ? event->data.scalar.anchor
                          : event->type == YAML_MAPPING_START_EVENT
                              ? event->data.mapping_start.anchor
                              : event->data.sequence_start.anchor);
}

static int read_node(struct reader *reader, int depth, struct jm_yaml *out)
{
    out->line = reader->event.start_mark.line + 1;
    if (reader->event.type == YAML_ALIAS_EVENT) {
        const struct jm_yaml *anchored =
            jm_yaml_get(&reader->anchors, (const char *)reader->event.data.alias.anchor);
        return anchored
                   ? copy_within_limit(reader, out, anchored)
                   : refuse(reader, "this alias has no anchor; quote a text that starts with *");
    }
    char *name = NULL;
    int rc = jm_set_text(&name, anchor_of(&reader->event));
    if (rc == 0)
        rc = reader->event.type == YAML_SCALAR_EVENT ? read_scalar(reader, out)
                                                     : read_items(reader, depth, out);
    struct jm_yaml *anchor =
        rc == 0 && name ? JM_ARRAY_PUSH(reader->anchors.items, reader->anchors.count) : NULL;
    if (anchor) {
        anchor->key = name;
        return copy_within_limit(reader, anchor, out);
    }
    rc = rc == 0 && name ? -ENOMEM : rc;
    free(name);
    return rc;
}

static int read_stream(struct reader *reader, struct jm_yaml *out)
{
    int rc;
    while ((rc = next_event(reader)) == 0 && reader->event.type != YAML_STREAM_END_EVENT) {
        if (reader->event.type != YAML_DOCUMENT_START_EVENT)
            continue;
        if ((rc = next_event(reader)) < 0)
            return rc;
        bool empty = reader->event.type == YAML_SCALAR_EVENT && !reader->event.data.scalar.length;
        if (!empty && out->kind != JM_YAML_NULL)
            return refuse(reader, "a second document starts here");
        if (!empty && (rc = read_node(reader, 0, out)) < 0)
            return rc;
    }
    return rc;
}

int jm_yaml_parse(const char *text, size_t size, struct jm_yaml *out, struct jm_error *err)
{
    *out = (struct jm_yaml){0};
    int rc = load_yaml(err);
    if (rc < 0)
        return rc;
    struct reader reader = {.text = text, .anchors.kind = JM_YAML_MAP, .err = err};
    rc = -ENOMEM;
    if (yaml.yaml_parser_initialize(&reader.parser)) {
        yaml.yaml_parser_set_input_string(&reader.parser, (const unsigned char *)text, size);
        rc = read_stream(&reader, out);
        yaml.yaml_event_delete(&reader.event);
        yaml.yaml_parser_delete(&reader.parser);
    }
    jm_yaml_free(&reader.anchors);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory to read it") : rc;
}
