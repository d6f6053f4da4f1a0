#include "formats/json.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "base/text.h"

static _Thread_local bool lost_a_value;

int jm_json_status(void)
{
    int rc = lost_a_value ? -ENOMEM : 0;
    lost_a_value = false;
    return rc;
}

void jm_format_number(char text[JM_NUMBER_SIZE], double value)
{
    if (value == floor(value) && fabs(value) < 1e21) {
        snprintf(text, JM_NUMBER_SIZE, "%.0f", value == 0 ? 0 : value);
        return;
    }
    for (int digits = 15; digits <= 17; digits++) {
        snprintf(text, JM_NUMBER_SIZE, "%.*g", digits, value);
        if (strtod(text, NULL) == value)
            return;
    }
}

struct json_object *jm_json_put(struct json_object *parent, const char *key,
                                struct json_object *value)
{
    struct jm_buffer valid = {0};
    if (key)
        jm_add_utf8(&valid, key);
    bool added = parent && value && !valid.failed &&
                 (key ? json_object_object_add(parent, jm_buffer_text(&valid), value)
                      : json_object_array_add(parent, value)) == 0;
    jm_buffer_free(&valid);
    if (added)
        return value;
    json_object_put(value);
    lost_a_value = true;
    return NULL;
}

struct json_object *jm_json_put_object(struct json_object *parent, const char *key)
{
    return jm_json_put(parent, key, json_object_new_object());
}

struct json_object *jm_json_put_array(struct json_object *parent, const char *key)
{
    return jm_json_put(parent, key, json_object_new_array());
}

void jm_json_put_text(struct json_object *parent, const char *key, const char *text)
{
    if (!text)
        return;
    struct jm_buffer valid = {0};
    jm_add_utf8(&valid, text);
    jm_json_put(parent, key, valid.failed ? NULL : json_object_new_string(jm_buffer_text(&valid)));
    jm_buffer_free(&valid);
}

static int write_number(struct json_object *number, struct printbuf *out, int level, int flags)
{
    (void)level;
    (void)flags;
    char text[JM_NUMBER_SIZE];
    jm_format_number(text, json_object_get_double(number));
    return sprintbuf(out, "%s", text);
}

void jm_json_put_number(struct json_object *parent, const char *key, double value)
{
    if (!isfinite(value))
        return;
    struct json_object *number = json_object_new_double(value);
    if (number)
        json_object_set_serializer(number, write_number, NULL, NULL);
    jm_json_put(parent, key, number);
}

void jm_json_put_seconds(struct json_object *parent, const char *key, double seconds)
{
    jm_json_put_number(parent, key, round(seconds * 1e6) / 1e6);
}

void jm_json_put_time(struct json_object *parent, const char *key, double seconds)
{
    long long ms = llround(fmin(fmax(seconds, 0), 1e11) * 1000);
    time_t whole = (time_t)(ms / 1000);
    struct tm parts;
    char text[64];
    size_t size = strftime(text, sizeof text, "%Y-%m-%dT%H:%M:%S", gmtime_r(&whole, &parts));
    snprintf(text + size, sizeof text - size, ".%03lldZ", ms % 1000);
    jm_json_put_text(parent, key, text);
}

void jm_json_drop_if_empty(struct json_object *parent, const char *key)
{
    struct json_object *value = jm_json_get(parent, key);
    if (value && !jm_json_first(value) && jm_json_length(value) == 0)
        json_object_object_del(parent, key);
}

struct json_object *jm_json_get(struct json_object *value, const char *key)
{
    if (!key)
        return value;
    return json_object_is_type(value, json_type_object) ? json_object_object_get(value, key) : NULL;
}

const char *jm_json_text(struct json_object *value, const char *key)
{
    return jm_json_text_or(value, key, NULL);
}

const char *jm_json_text_or(struct json_object *value, const char *key, const char *otherwise)
{
    value = jm_json_get(value, key);
    return json_object_is_type(value, json_type_string) ? json_object_get_string(value) : otherwise;
}

double jm_json_number(struct json_object *value, const char *key)
{
    value = jm_json_get(value, key);
    bool number =
        json_object_is_type(value, json_type_double) || json_object_is_type(value, json_type_int);
    return number ? json_object_get_double(value) : NAN;
}

size_t jm_json_length(struct json_object *array)
{
    return json_object_is_type(array, json_type_array) ? json_object_array_length(array) : 0;
}

struct json_object *jm_json_at(struct json_object *array, size_t index)
{
    return index < jm_json_length(array) ? json_object_array_get_idx(array, index) : NULL;
}

jm_json_member jm_json_first(struct json_object *object)
{
    bool is_object = json_object_is_type(object, json_type_object);
    return is_object ? json_object_get_object(object)->head : NULL;
}

void jm_json_write(struct json_object *value, struct jm_buffer *out)
{
    const char *text = json_object_to_json_string_ext(
        value, JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED | JSON_C_TO_STRING_NOSLASHESCAPE);
    if (!text) {
        out->failed = true;
        return;
    }
    jm_buffer_add(out, text);
    jm_buffer_add_char(out, '\n');
}
