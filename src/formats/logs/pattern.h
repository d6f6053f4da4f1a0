/* --pattern: a regular expression in the syntax of Perl and Python. */
#ifndef JM_FORMATS_LOGS_PATTERN_H
#define JM_FORMATS_LOGS_PATTERN_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

enum jm_pattern_group {
    JM_GROUP_STEP,
    JM_GROUP_TIME,
    JM_GROUP_TIME_MS,
    JM_GROUP_ELAPSED,
    JM_GROUP_ELAPSED_MS,
    JM_GROUP_DURATION,
    JM_GROUP_DURATION_MS,
    JM_GROUP_TOTAL,
    JM_GROUP_EPOCH,
    JM_GROUP_START,
    JM_GROUP_COUNT,
};

/* Where each group matched in the line. */
struct jm_captures {
    struct jm_capture {
        bool found;
        size_t from, to;
    } group[JM_GROUP_COUNT];
};

struct jm_pattern;

/* Fails with -EINVAL for a pattern that is wrong, and -ELIBACC without the PCRE2 library. */
int jm_pattern_create(const char *text, struct jm_pattern **out, struct jm_error *err);
void jm_pattern_destroy(struct jm_pattern *pattern);

/* 1 if it matches, 0 if not, and -E2BIG if it gave up. */
int jm_pattern_match(struct jm_pattern *pattern, const char *line, size_t size,
                     struct jm_captures *groups);

bool jm_pattern_has(const struct jm_pattern *pattern, enum jm_pattern_group group);

#endif
