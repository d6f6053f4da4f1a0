/* The Metric Proxy's names for jobmeter's series, and back. A series that the proxy has no name
 * for, such as a user's own, keeps its key. */
#ifndef JM_ANALYSIS_COMPAT_PROXY_NAMES_H
#define JM_ANALYSIS_COMPAT_PROXY_NAMES_H

#include <stdbool.h>

#include "metrics/series.h"

/* The proxy's id of a node's view is this and the node's name. */
#define JM_PROXY_NODE_PREFIX "Node: "
#define JM_PROXY_NAME_SIZE (JM_SERIES_KEY_MAX + 1)

enum jm_proxy_operation {
    JM_PROXY_SAME,         /* whole */
    JM_PROXY_ROUNDED,      /* whole, to the nearest integer */
    JM_PROXY_REST,         /* whole - parts */
    JM_PROXY_PERCENT,      /* parts, in percent of whole */
    JM_PROXY_REST_PERCENT, /* whole - parts, in percent of whole */
};

#define JM_PROXY_SOURCES 3

/* How one of the proxy's metrics follows from native series. */
struct jm_proxy_formula {
    enum jm_proxy_operation operation;
    bool of_rates; /* The sources are counters, taken per second. */
    bool of_node;  /* It describes a whole node, and so belongs to no job. */
    /* Keys: the whole, then its parts, then "". A name without labels is the sum of all that have
     * it. */
    char sources[JM_PROXY_SOURCES][JM_PROXY_NAME_SIZE];
};

/* Theirs to ours. For a name that is not the proxy's own it returns false, and the formula is the
 * series of that name. */
bool jm_proxy_formula_of(const char *name, struct jm_proxy_formula *out);

/* `values` has one for each source, and 0 for those that are "". NAN if there is no result. */
double jm_proxy_apply(const struct jm_proxy_formula *formula,
                      const double values[JM_PROXY_SOURCES]);

struct jm_proxy_view {
    const struct jm_series_set *series;
    bool is_node; /* Only then are names given to figures of the whole node. */
    /* The same series `seconds` ago, for rates; or NULL. */
    const struct jm_series_set *earlier;
    double seconds;
};

/* Adds a counter or gauge with no value for each of the proxy's metrics that follows from the
 * view's counters and gauges. 0 or -ENOMEM. */
int jm_proxy_list(const struct jm_proxy_view *view, struct jm_series_set *into);

/* The present value of one of them, or NAN. */
double jm_proxy_value(const struct jm_proxy_view *view, const char *name);

/* Adds them all with their values, and the view's histograms. 0 or -ENOMEM. */
int jm_proxy_translate(const struct jm_proxy_view *view, struct jm_series_set *into);

/* Adds only those that `native` has under another name, or not at all. */
int jm_proxy_add_aliases(const struct jm_series_set *native, struct jm_series_set *into);

/* Merges the series whose keys start with `prefix`. 0 or -ENOMEM. */
int jm_proxy_add_starting(struct jm_series_set *into, const struct jm_series_set *from,
                          const char *prefix);

#endif
