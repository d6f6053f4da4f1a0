/* Building and reading JSON values, in which what is not known is left out. */
#ifndef JM_FORMATS_JSON_H
#define JM_FORMATS_JSON_H

#include <json.h>
#include <stdbool.h>
#include <stddef.h>

#include "base/buffer.h"

#define JM_NUMBER_SIZE 32

/* A finite number in the shortest form that reads back the same; whole ones have no point. */
void jm_format_number(char text[JM_NUMBER_SIZE], double value);

/* Each sets a member of an object, or appends to an array if `key` is NULL. NULL text and numbers
 * that are not finite are left out, and all text is made valid UTF-8. `parent` may be NULL after a
 * failure. jm_json_put() takes over `value` and returns it, or NULL. */
struct json_object *jm_json_put(struct json_object *parent, const char *key,
                                struct json_object *value);
struct json_object *jm_json_put_object(struct json_object *parent, const char *key);
struct json_object *jm_json_put_array(struct json_object *parent, const char *key);
void jm_json_put_text(struct json_object *parent, const char *key, const char *text);
void jm_json_put_number(struct json_object *parent, const char *key, double value);
/* Rounded to microseconds. */
void jm_json_put_seconds(struct json_object *parent, const char *key, double seconds);
/* Unix seconds as RFC 3339 in UTC, rounded to milliseconds. */
void jm_json_put_time(struct json_object *parent, const char *key, double seconds);

void jm_json_drop_if_empty(struct json_object *parent, const char *key);

/* Appends it, indented and with a last newline. */
void jm_json_write(struct json_object *value, struct jm_buffer *out);

/* -ENOMEM if this thread has lost a value for lack of memory since it last asked, else 0. */
int jm_json_status(void);

/* These accept NULL and values of another type, and then give NULL, NAN or 0. With a NULL `key`,
 * they read `value` itself. */
struct json_object *jm_json_get(struct json_object *value, const char *key);
const char *jm_json_text(struct json_object *value, const char *key);
double jm_json_number(struct json_object *value, const char *key);
size_t jm_json_length(struct json_object *array);
struct json_object *jm_json_at(struct json_object *array, size_t index);

/* The member's text, or `otherwise`. */
const char *jm_json_text_or(struct json_object *value, const char *key, const char *otherwise);

/* The first member of an object, whose `next` leads to the others; NULL for anything else. */
typedef const struct lh_entry *jm_json_member;
jm_json_member jm_json_first(struct json_object *object);

static inline const char *jm_json_key(jm_json_member entry)
{
    return entry->k;
}

static inline struct json_object *jm_json_value(jm_json_member entry)
{
    return (struct json_object *)entry->v;
}

#endif
