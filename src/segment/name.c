#include "segment/name.h"

#include <errno.h>
#include <stdint.h>
#include <string.h>

#include "base/text.h"

#define RESERVED_PREFIX "jobmeter_mpi_"

struct span {
    const char *start;
    size_t size;
};

struct label {
    struct span name;
    struct span value; /* As written between the quotes. */
};

struct parsed {
    struct span family;
    struct label labels[JM_SERIES_LABELS_MAX]; /* Sorted. */
    size_t label_count;
};

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* Not isalpha, which follows the job's locale. */
static struct span read_word(const char *start, bool colons)
{
    const char *at = start;
    while ((*at >= 'a' && *at <= 'z') || (*at >= 'A' && *at <= 'Z') || *at == '_' ||
           (colons && *at == ':') || (at > start && *at >= '0' && *at <= '9'))
        at++;
    return (struct span){start, (size_t)(at - start)};
}

static int compare(struct span a, struct span b)
{
    int order = memcmp(a.start, b.start, a.size < b.size ? a.size : b.size);
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static int read_value(const char *start, struct span *out, struct jm_error *err)
{
    const char *at = start;
    while (*at != '"') {
        uint32_t code_point;
        size_t size = jm_utf8_decode(at, &code_point);
        if (!*at)
            return jm_fail(err, -EINVAL, "a label's value has no closing quote");
        if (size == 0)
            return jm_fail(err, -EINVAL, "a label's value is not UTF-8");
        if (*at == '\\' && at[1] != '\\' && at[1] != '"' && at[1] != 'n')
            return jm_fail(err, -EINVAL, "in a label's value, only \\\\, \\\" and \\n are escapes");
        at += *at == '\\' ? 2 : size;
    }
    *out = (struct span){start, (size_t)(at - start)};
    return 0;
}

static int read_label(const char *at, struct label *out, struct jm_error *err)
{
    out->name = read_word(at, false);
    if (out->name.size == 0)
        return jm_fail(err, -EINVAL, "expected a label's name, as in name{label=\"value\"}");
    if (jm_starts_with(at, "__"))
        return jm_fail(err, -EINVAL, "labels that start with __ are reserved");
    at = skip_space(at + out->name.size);
    if (*at != '=' || *(at = skip_space(at + 1)) != '"')
        return jm_fail(err, -EINVAL,
                       "a label needs a value in quotes, as in name{label=\"value\"}");
    return read_value(at + 1, &out->value, err);
}

static int insert_label(struct parsed *parsed, struct label label, struct jm_error *err)
{
    if (parsed->label_count == JM_SERIES_LABELS_MAX)
        return jm_fail(err, -EINVAL, "it has more than %d labels", JM_SERIES_LABELS_MAX);
    size_t i = parsed->label_count++;
    for (; i > 0 && compare(parsed->labels[i - 1].name, label.name) > 0; i--)
        parsed->labels[i] = parsed->labels[i - 1];
    parsed->labels[i] = label;
    if (i > 0 && compare(parsed->labels[i - 1].name, label.name) == 0)
        return jm_fail(err, -EINVAL, "it has the same label twice");
    return 0;
}

/* `at` follows the opening brace. */
static int read_labels(const char *at, struct parsed *parsed, struct jm_error *err)
{
    while (*(at = skip_space(at)) != '}') {
        struct label label;
        int rc = read_label(at, &label, err);
        if (rc < 0 || (rc = insert_label(parsed, label, err)) < 0)
            return rc;
        at = skip_space(label.value.start + label.value.size + 1);
        if (*at == ',')
            at++;
        else if (*at != '}')
            return jm_fail(err, -EINVAL, "expected a comma or a closing brace after a label");
    }
    return *skip_space(at + 1) ? jm_fail(err, -EINVAL, "text follows the closing brace") : 0;
}

static int parse(const char *name, struct parsed *out, struct jm_error *err)
{
    name = skip_space(name ? name : "");
    out->family = read_word(name, true);
    out->label_count = 0;
    if (!*name)
        return jm_fail(err, -EINVAL, "the name is empty");
    const char *at = skip_space(name + out->family.size);
    if (out->family.size == 0 || (*at && *at != '{'))
        return jm_fail(err, -EINVAL,
                       "a name has only letters, digits, _ and :, and starts with no digit");
    if (jm_starts_with(name, RESERVED_PREFIX))
        return jm_fail(err, -EINVAL, "names that start with " RESERVED_PREFIX " are reserved");
    return *at ? read_labels(at + 1, out, err) : 0;
}

struct output {
    char *text;
    size_t capacity;
    size_t size; /* Goes on counting past the capacity. */
};

static void put(struct output *out, char c)
{
    if (out->size < out->capacity)
        out->text[out->size] = c;
    out->size++;
}

static void put_span(struct output *out, struct span span)
{
    for (size_t i = 0; i < span.size; i++) {
        if (span.start[i] == '\n') {
            put(out, '\\');
            put(out, 'n');
        } else {
            put(out, span.start[i]);
        }
    }
}

int jm_series_name_canonical(const char *name, char *out, size_t size, struct jm_error *err)
{
    struct parsed parsed;
    int rc = parse(name, &parsed, err);
    if (rc < 0)
        return rc;
    struct output output = {out, size < JM_SERIES_NAME_SIZE ? size : JM_SERIES_NAME_SIZE, 0};
    put_span(&output, parsed.family);
    for (size_t i = 0; i < parsed.label_count; i++) {
        put(&output, i == 0 ? '{' : ',');
        put_span(&output, parsed.labels[i].name);
        put(&output, '=');
        put(&output, '"');
        put_span(&output, parsed.labels[i].value);
        put(&output, '"');
    }
    if (parsed.label_count)
        put(&output, '}');
    put(&output, '\0');
    if (output.size > output.capacity)
        return jm_fail(err, -ENAMETOOLONG, "it is longer than %zu bytes", output.capacity - 1);
    return 0;
}

bool jm_series_name_has_label(const char *name, const char *label)
{
    struct parsed parsed;
    if (parse(name, &parsed, NULL) < 0)
        return false;
    for (size_t i = 0; i < parsed.label_count; i++)
        if (compare(parsed.labels[i].name, (struct span){label, strlen(label)}) == 0)
            return true;
    return false;
}
