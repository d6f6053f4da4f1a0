/* The JSON of Google Cloud Monitoring's projects.timeSeries.create. */
#ifndef JM_FORMATS_GOOGLE_MONITORING_H
#define JM_FORMATS_GOOGLE_MONITORING_H

#include "formats/json.h"
#include "formats/prometheus.h"

#define JM_GOOGLE_ENDPOINT "https://monitoring.googleapis.com"
#define JM_GOOGLE_SERIES_MAX 200 /* In a request. */
#define JM_GOOGLE_LABELS_MAX 30
#define JM_GOOGLE_SPACING_SECONDS 5.0 /* The least between two points of a series. */

/* A generic_task, or a generic_node if `job` is NULL. */
struct jm_google_resource {
    const char *project, *location, *space;
    const char *job;
    const char *member; /* task_id or node_id. */
};

struct jm_google_point {
    const char *name; /* It goes under custom.googleapis.com/jobmeter/. */
    const struct jm_label *labels;
    size_t label_count;
    double value;
    double
        start_time; /* Of a cumulative series, and a millisecond or more before `time`; or NAN. */
    double time;    /* Unix seconds. */
};

/* One item of `timeSeries`, with its names made valid. NULL if the value is not finite or there
 * are too many labels. */
struct json_object *jm_google_time_series(const struct jm_google_resource *resource,
                                          const struct jm_google_point *point);

/* How many points the reply to a request that failed says were written all the same. */
size_t jm_google_points_written(struct json_object *reply);

#endif
