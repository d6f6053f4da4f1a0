/* One probe: its checks, what is behind it, and its problem. */
#ifndef JM_AGENT_DAEMON_PROBES_PROBE_H
#define JM_AGENT_DAEMON_PROBES_PROBE_H

#include "agent/daemon/probes/behind.h"
#include "analysis/alerts/problems.h"

struct jm_probe {
    struct jm_probe *next;
    struct jm_probe_spec spec;
    struct jm_check check, *upstream_checks;
    struct jm_behind *behind;
    struct jm_problem *problem;   /* Or NULL. */
    double saved_time, save_time; /* Of its last revision, and of the next. */
    double doubt_time;            /* Since when its findings have not held; else NAN. */
};

/* Takes over the spec in any case, and an open problem that an earlier daemon left for a probe of
 * that name. NULL without memory. */
struct jm_probe *jm_probe_create(struct jm_directory *directory, struct jm_looker *looker,
                                 struct jm_probe_spec *spec);
/* Its problem stays open, and unwatched. */
void jm_probe_destroy(struct jm_probe *probe);

/* An item of GET /api/v1/probes. */
void jm_probe_put(const struct jm_probe *probe, struct json_object *value);
/* 0 or -ENOMEM. */
int jm_probe_add_series(const struct jm_probe *probe, struct jm_series_set *into);

#endif
