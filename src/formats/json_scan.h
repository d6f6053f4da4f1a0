/* Walks JSON text in place, with no allocation. It also takes what Python writes for the numbers
 * that JSON lacks: NaN, Infinity and -Infinity. */
#ifndef JM_FORMATS_JSON_SCAN_H
#define JM_FORMATS_JSON_SCAN_H

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

enum jm_scanned_type {
    JM_SCANNED_NULL,
    JM_SCANNED_FALSE,
    JM_SCANNED_TRUE,
    JM_SCANNED_NUMBER,
    JM_SCANNED_STRING,
    JM_SCANNED_OBJECT,
    JM_SCANNED_ARRAY,
};

/* A value where it lies in the text. A string is without its quotes, and still has its escapes. */
struct jm_scanned {
    enum jm_scanned_type type;
    const char *text;
    size_t size;
    double number;
};

struct jm_json_scan {
    const char *at;
    const char *end;
    char closer;
    int depth;
    bool started;
    bool failed;
};

/* Starts on text that is one object or array. */
struct jm_json_scan jm_json_scan_open(const char *text, size_t size);

/* Gives the next member, or the next item, whose key is empty. After the last, `failed` says
 * whether the text was damaged. */
bool jm_json_scan_next(struct jm_json_scan *scan, struct jm_scanned *key, struct jm_scanned *value);

/* A number, or a string that holds one; else NAN. */
double jm_scanned_number(const struct jm_scanned *value);

/* Copies as much of a string as fits, without its escapes, and ends it with a NUL. */
void jm_scanned_copy(const struct jm_scanned *value, char *to, size_t size);

static inline bool jm_scanned_is(const struct jm_scanned *value, const char *text)
{
    return value->size == strlen(text) && memcmp(value->text, text, value->size) == 0;
}

/* Reads a decimal number from the start of [at, end) and returns its end, or NULL. */
const char *jm_scan_json_number(const char *at, const char *end, double *out);

#endif
