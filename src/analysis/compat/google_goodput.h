/* A ledger's answers in the terms of Google's library. */
#ifndef JM_ANALYSIS_COMPAT_GOOGLE_GOODPUT_H
#define JM_ANALYSIS_COMPAT_GOOGLE_GOODPUT_H

#include "analysis/ledger.h"

#define JM_GOOGLE_TYPE_COUNT 14
#define JM_GOOGLE_CUSTOM "custom_badput_events"

struct jm_google_badput {
    const char *name; /* In lower case. */
    double seconds;
};

/* Fills `out` in the order of Google's BadputType, and returns how many types there are. The three
 * elastic ones are given only if asked for, and are then no part of infrastructure recovery. */
size_t jm_google_badput(const struct jm_goodput *goodput, bool elastic,
                        struct jm_google_badput out[JM_GOOGLE_TYPE_COUNT]);

struct jm_exclusion {
    double from, to;
};

/* A summary with some intervals cut out of its seconds. It owns its custom events, and has no
 * attempts. */
struct jm_cut_goodput {
    struct jm_goodput goodput;
    double excluded_seconds;
    struct jm_custom_badput *custom;
};

/* Exclusions may overlap, and are sorted in place. Fails as jm_ledger_summarize() does. Release
 * `out` even then. */
int jm_summarize_without(struct jm_ledger *ledger, struct jm_ledger_query query,
                         struct jm_exclusion *exclusions, size_t count, struct jm_cut_goodput *out,
                         struct jm_error *err);
void jm_cut_goodput_free(struct jm_cut_goodput *cut);

#endif
