/* A profile as the Metric Proxy stores it: JSON with `desc` and `counters`. */
#ifndef JM_FORMATS_COMPAT_PROXY_PROFILE_H
#define JM_FORMATS_COMPAT_PROXY_PROFILE_H

#include "formats/json.h"
#include "metrics/series.h"

/* Times are Unix seconds. The texts belong to `json`, and are "" if it has none. */
struct jm_proxy_profile {
    struct json_object *json;
    const char *job_id, *command, *node_list, *partition, *cluster, *run_dir;
    int size;
    double start_time;
    double end_time;             /* NAN if the proxy did not see the end. */
    double last_time;            /* Of the latest count, or the start. */
    struct jm_series_set series; /* Under the proxy's names. */
};

/* Fails with -EBADMSG, naming the place, or -ENOMEM. `out` must be freed in any case. */
int jm_proxy_profile_parse(const char *text, size_t size, struct jm_proxy_profile *out,
                           struct jm_error *err);
void jm_proxy_profile_free(struct jm_proxy_profile *profile);

#endif
