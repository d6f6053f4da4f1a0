/* Picks series by name and labels, as in name{a="1",b!="2"}. */
#ifndef JM_ANALYSIS_ALERTS_SELECTOR_H
#define JM_ANALYSIS_ALERTS_SELECTOR_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"

struct jm_matcher {
    char *label;
    char *value; /* Escaped, as it stands in a key. A label that a series lacks is "". */
    bool negated;
};

struct jm_selector {
    char *name;
    struct jm_matcher *matchers;
    size_t matcher_count;
};

/* -EINVAL or -ENOMEM. `out` must be freed in any case. */
int jm_selector_parse(const char *text, struct jm_selector *out, struct jm_error *err);
void jm_selector_free(struct jm_selector *selector);

/* `key` is as in metrics/series.h. */
bool jm_selector_matches(const struct jm_selector *selector, const char *key);

#endif
