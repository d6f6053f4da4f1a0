#include "analysis/alerts/selector.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "metrics/series.h"

#define LABEL_CHARACTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ_0123456789"

static const char *skip_blanks(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

/* `at` is on the opening quote. Returns what follows the closing one, or NULL. */
static const char *scan_quoted(const char *at, struct jm_buffer *escaped)
{
    char quote = *at++;
    for (; *at != quote; at++) {
        bool backslash = *at == '\\';
        at += backslash;
        if (!*at || (backslash && !strchr("n\\\"'", *at)))
            return NULL;
        jm_add_label_value(escaped, backslash && *at == 'n' ? "\n" : (char[]){*at, '\0'});
    }
    return at + 1;
}

static int scan_matcher(const char **position, struct jm_matcher *out, struct jm_error *err)
{
    const char *at = *position;
    size_t size = strspn(at, LABEL_CHARACTERS);
    if (size == 0)
        return jm_fail(err, -EINVAL, "expected a label or } %s%.40s", *at ? "at " : "at the end",
                       at);
    if (!(out->label = strndup(at, size)))
        return jm_fail(err, -ENOMEM, "out of memory");
    at = skip_blanks(at + size);
    if (*at && at[1] == '~')
        return jm_fail(err, -EINVAL, "a label is matched with = or !=, not with a pattern");
    out->negated = *at == '!';
    if (at[out->negated] != '=')
        return jm_fail(err, -EINVAL, "expected = or != after %.40s", out->label);
    at = skip_blanks(at + out->negated + 1);
    struct jm_buffer value = {0};
    at = *at == '"' || *at == '\'' ? scan_quoted(at, &value) : NULL;
    out->value = value.failed ? NULL : strdup(jm_buffer_text(&value));
    jm_buffer_free(&value);
    if (!at)
        return jm_fail(err, -EINVAL, "expected a value in quotes for %.40s", out->label);
    *position = skip_blanks(at);
    return out->value ? 0 : jm_fail(err, -ENOMEM, "out of memory");
}

static int scan_matchers(const char **at, struct jm_selector *out, struct jm_error *err)
{
    do {
        *at = skip_blanks(*at + 1);
        if (**at == '}')
            break;
        struct jm_matcher *matcher = JM_ARRAY_PUSH(out->matchers, out->matcher_count);
        int rc = matcher ? scan_matcher(at, matcher, err) : jm_fail(err, -ENOMEM, "out of memory");
        if (rc < 0)
            return rc;
    } while (**at == ',');
    if (**at != '}')
        return jm_fail(err, -EINVAL, "expected a comma or } after a label's value");
    *at = skip_blanks(*at + 1);
    return 0;
}

int jm_selector_parse(const char *text, struct jm_selector *out, struct jm_error *err)
{
    *out = (struct jm_selector){0};
    const char *at = skip_blanks(text);
    size_t size = strspn(at, LABEL_CHARACTERS ":");
    if (size == 0 || (*at >= '0' && *at <= '9'))
        return jm_fail(err, -EINVAL, "it must start with the name of a metric");
    if (!(out->name = strndup(at, size)))
        return jm_fail(err, -ENOMEM, "out of memory");
    at = skip_blanks(at + size);
    int rc = *at == '{' ? scan_matchers(&at, out, err) : 0;
    if (rc == 0 && *at)
        return jm_fail(err, -EINVAL, "expected only a name and labels, but found %.40s", at);
    return rc;
}

void jm_selector_free(struct jm_selector *selector)
{
    for (size_t i = 0; i < selector->matcher_count; i++) {
        free(selector->matchers[i].label);
        free(selector->matchers[i].value);
    }
    free(selector->matchers);
    free(selector->name);
    *selector = (struct jm_selector){0};
}

static bool is_text(const char *at, const char *end, const char *text)
{
    return strlen(text) == (size_t)(end - at) && memcmp(at, text, (size_t)(end - at)) == 0;
}

/* `at` is what follows the name in a key. */
static bool has_value(const char *at, const struct jm_matcher *matcher)
{
    while (*at == '{' || *at == ',') {
        const char *equals = strstr(at, "=\"");
        if (!equals)
            break;
        const char *value = equals + 2, *end = value;
        while (*end && *end != '"')
            end += *end == '\\' && end[1] ? 2 : 1;
        if (is_text(at + 1, equals, matcher->label))
            return is_text(value, end, matcher->value);
        at = *end ? end + 1 : end;
    }
    return matcher->value[0] == '\0';
}

bool jm_selector_matches(const struct jm_selector *selector, const char *key)
{
    const char *name = selector->name;
    for (; *name && *name == *key; name++)
        key++;
    if (*name || (*key && *key != '{'))
        return false;
    for (size_t i = 0; i < selector->matcher_count; i++)
        if (has_value(key, &selector->matchers[i]) == selector->matchers[i].negated)
            return false;
    return true;
}
