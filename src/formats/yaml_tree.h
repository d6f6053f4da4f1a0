/* A YAML document as a tree in which every node knows its line. */
#ifndef JM_FORMATS_YAML_TREE_H
#define JM_FORMATS_YAML_TREE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum jm_yaml_kind {
    JM_YAML_NULL,
    JM_YAML_TEXT, /* Numbers and booleans too. */
    JM_YAML_LIST,
    JM_YAML_MAP,
};

/* All zeroes is null. */
struct jm_yaml {
    enum jm_yaml_kind kind;
    size_t line; /* From 1, and of the key if it has one. 0 if it came from no file. */
    char *key;   /* Set in a map's items, where no two are equal. */
    char *text;
    struct jm_yaml *items;
    size_t count;
};

/* The message starts with "line N: ". `out` must be freed in any case. */
int jm_yaml_parse(const char *text, size_t size, struct jm_yaml *out, struct jm_error *err);
void jm_yaml_free(struct jm_yaml *node);

/* Copies all but the key into a null node. 0 or -ENOMEM. */
int jm_yaml_copy(struct jm_yaml *to, const struct jm_yaml *from);
/* Lines, and the keys of the two themselves, do not count. */
bool jm_yaml_equal(const struct jm_yaml *a, const struct jm_yaml *b);

/* NULL if `map` is no map or lacks the key. */
const struct jm_yaml *jm_yaml_get(const struct jm_yaml *map, const char *key);

#endif
