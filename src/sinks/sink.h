/* A destination for the daemon's series. A new one is a file that defines jm_sink_NAME, and a line
 * in JM_SINKS.
 *
 * Each period, the daemon samples what /metrics shows and hands the series to the sink, which turns
 * them into the bodies of requests. The daemon queues those, on disk through an outage, and posts
 * them in order. It calls create() and destroy() while the sink is idle, and the rest on the sink's
 * own thread, one call at a time: they may read files, and need no lock. */
#ifndef JM_SINKS_SINK_H
#define JM_SINKS_SINK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"
#include "formats/prometheus.h"
#include "net/client.h"

#define JM_SINKS(X) X(remote_write) X(google) X(dynatrace)

/* A flag and a key of the config file. A list of them ends with an empty one. */
struct jm_sink_setting {
    const char *key;      /* Without its dashes: "remote-write-token-file". */
    const char *value;    /* Its name in the help: "FILE". */
    const char *fallback; /* Or NULL. */
    const char *help;
    bool list; /* It may be repeated. */
    /* Judges the text, or each of a list. 0 or -EINVAL. May be NULL. */
    int (*check)(const char *text, struct jm_error *err);
};

/* It lasts only for create(), and so do its texts. */
struct jm_sink_setup {
    const char *node; /* The daemon's name. */
    /* A setting's text, or that item of a list. NULL if there is none. */
    const char *(*get)(const void *config, const char *key, size_t index);
    const void *config;
};

static inline const char *jm_sink_text(const struct jm_sink_setup *setup, const char *key)
{
    return setup->get(setup->config, key, 0);
}

/* One line of /metrics, so a histogram comes as its _bucket, _sum and _count. Times are Unix
 * milliseconds. It lasts for the call. */
struct jm_sink_series {
    const char *name;
    const struct jm_label *labels; /* Sorted by name, each once, none empty. A job's have jobid. */
    size_t label_count;
    enum jm_metric_type type; /* Of its family; a gauge if that is a counter which may fall. */
    bool cumulative;          /* A counter, or a bucket, sum or count that only rises. */
    bool gone;                /* It was in the sample before, and has no value now. */
    double value;             /* May be NAN or infinite. */
    /* Of a cumulative series since the sample before: all of its value if it is new or has fallen,
     * and NAN in the first sample after a start. Without `marks_gone`, one that was absent for
     * under a day is not new. */
    double increase;
    int64_t start_ms; /* Before `time_ms`, and constant until a cumulative series falls. */
    int64_t time_ms;  /* Above that of every earlier sample, whatever the clock does. */
};

/* Where a request goes. The daemon frees it. */
struct jm_sink_call {
    struct jm_buffer url;
    struct jm_buffer headers; /* Filled by jm_sink_add_header(). */
    /* Set to post `login_body` there instead, as for an OAuth token. The reply goes to log_in(),
     * and then address() is asked again. */
    bool login;
    struct jm_buffer login_body;
};

enum jm_sink_verdict {
    JM_SINK_ACCEPTED,
    JM_SINK_REFUSED, /* It is dropped. */
    JM_SINK_LATER,   /* The receiver is busy or away: tried again for as long as it is queued. */
    JM_SINK_SUSPECT, /* The request may be at fault: tried again, but dropped if others pass. */
};

struct jm_sink_judgement {
    enum jm_sink_verdict verdict;
    size_t rejected; /* Points that were lost of one that was otherwise accepted. */
};

/* Any function that says so may be NULL. */
struct jm_series_sink {
    /* "remote-write". It names the queue's folder, the label `sink`, and the settings that every
     * sink has: NAME-period, NAME-queue-size, NAME-stop-wait and NAME-ca-file. */
    const char *name;
    const struct jm_sink_setting *settings; /* The sink is on if the first has a value. */
    const char *period;                     /* The default: "15s". */
    double min_period_seconds;              /* No two samples are closer, also across a restart. */
    double max_age_seconds;                 /* An older request is dropped. 0 is no limit. */
    size_t max_points;                      /* Of a request. */
    size_t max_bytes;                       /* Of what add() appends for a request. */
    bool marks_gone; /* add() also gets the series that have gone, and at shutdown all of them. */

    /* A failure ends the daemon with that message; -EINVAL is wrong use. */
    int (*create)(const struct jm_sink_setup *setup, void **state, struct jm_error *err);
    void (*destroy)(void *state);

    /* Whether it wants the series by this name. NULL takes all. */
    bool (*takes)(void *state, const char *name);
    /* Appends one point, which must not depend on what `points` holds, or nothing to pass over the
     * series. -EINVAL if the receiver could not take it, which counts as a drop. */
    int (*add)(void *state, const struct jm_sink_series *series, struct jm_buffer *points);
    /* Appends the body for one or more points. With NULL, they are the body. */
    int (*seal)(void *state, const struct jm_buffer *points, struct jm_buffer *body,
                struct jm_error *err);

    /* Before each try. A failure of either is logged, and the request waits. */
    int (*address)(void *state, struct jm_sink_call *call, struct jm_error *err);
    /* Gets any reply that came to a login. May be NULL. */
    int (*log_in)(void *state, const struct jm_response *response, struct jm_error *err);
    /* Judges a reply that came to a request of `points` points. NULL is jm_sink_verdict_for(). */
    struct jm_sink_judgement (*judge)(void *state, const struct jm_response *response,
                                      size_t points);
};

#define X(name) extern const struct jm_series_sink jm_sink_##name;
JM_SINKS(X)
#undef X

/* 2xx is accepted; 429, 502, 503, 504 and a redirect are for later; any other 5xx is suspect; and
 * any other 4xx is refused. */
enum jm_sink_verdict jm_sink_verdict_for(int status);

/* The value is `prefix` and then `text`. At most JM_SINK_HEADERS_MAX of them. */
#define JM_SINK_HEADERS_MAX 8
void jm_sink_add_header(struct jm_sink_call *call, const char *name, const char *prefix,
                        const char *text);

/* Replaces `out` with the one token in a file, without the blanks around it. No message quotes it.
 */
int jm_sink_read_token(const char *path, struct jm_buffer *out, struct jm_error *err);

/* A setting's `check` for a URL. */
int jm_sink_check_url(const char *text, struct jm_error *err);

/* The value of the series' label, or NULL. */
const char *jm_sink_label(const struct jm_sink_series *series, const char *name);

#endif
