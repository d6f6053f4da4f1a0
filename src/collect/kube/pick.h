/* Takes a few members out of JSON text, in place. What is missing is null. */
#ifndef JM_COLLECT_KUBE_PICK_H
#define JM_COLLECT_KUBE_PICK_H

#include "formats/json_scan.h"

struct jm_pick {
    const char *key;
    struct jm_scanned *value;
};

/* JM_PICK(object, {"name", &name}, ...) reads the object once. False if it is none, or damaged. */
#define JM_PICK(object, ...) jm_pick(object, (const struct jm_pick[]){__VA_ARGS__, {0}})
bool jm_pick(struct jm_scanned object, const struct jm_pick *picks);

/* Text that should be an object. */
struct jm_scanned jm_pick_whole(const char *text, size_t size);

/* Follows keys with dots between them. */
struct jm_scanned jm_pick_path(struct jm_scanned object, const char *path);

/* For jm_json_scan_next(), which gives nothing if it is no array or object. */
struct jm_json_scan jm_pick_each(struct jm_scanned value);

/* A string, or "". */
#define JM_PICK_TEXT(value, array) jm_pick_text(value, array, sizeof(array))
void jm_pick_text(struct jm_scanned value, char *to, size_t size);

/* A number from 0 to a billion, or `otherwise`. */
int jm_pick_count(struct jm_scanned value, int otherwise);

/* Unix seconds, or 0. */
double jm_pick_time(struct jm_scanned value);

#endif
