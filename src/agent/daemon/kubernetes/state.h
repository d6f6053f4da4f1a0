/* The watcher's own state, for the files of this folder to share. */
#ifndef JM_AGENT_DAEMON_KUBERNETES_STATE_H
#define JM_AGENT_DAEMON_KUBERNETES_STATE_H

#include "agent/daemon/kubernetes.h"
#include "collect/kube/credentials.h"
#include "collect/kube/election.h"

enum jm_stream_state {
    JM_STREAM_STARTING,
    JM_STREAM_WATCHING,
    JM_STREAM_ABSENT,
    JM_STREAM_FORBIDDEN,
    JM_STREAM_FAILING,
};

/* Finds one resource, lists it, and watches it from there. */
struct jm_kube_stream {
    struct jm_kubernetes *watcher;
    size_t index;
    const struct jm_kube_resource *resource;
    char api_version[32], plural[64]; /* Both are "" until it is found. */
    struct jm_buffer versions;        /* Left to try, each with its NUL. */
    bool was_missing;                 /* From the last discovery. */
    enum jm_stream_state state;
    bool is_begun, is_settled; /* Since counting last began. */
    struct jm_watch *timer;
    struct jm_call_in_flight *call;
    char version[JM_KUBE_VERSION_SIZE]; /* To watch from, or "" if a list must come first. */
    char *next_page;                    /* Set while a list is half read. */
    struct jm_buffer line;              /* The start of an event. */
    int64_t asked_ns;
    bool has_heard; /* This watch has brought something. */
    int failures, empty_watches;
    int failed_status; /* Of the last failure; 0 for no reply. */
    double lists;
    struct jm_error trouble;
};

struct jm_kube_lease {
    char namespace[64], name[JM_KUBE_NAME_SIZE]; /* `name` is "" if there is to be none. */
    struct jm_election election;
    struct jm_watch *timer;
    struct jm_call_in_flight *call;
    int64_t sent_ns;
    bool is_leaving, has_left, led_to_the_end;
    struct jm_error trouble;
};

struct jm_kube_session {
    char *kubeconfig, *context, *account_dir, *host, *port;
    struct jm_kube_credentials credentials;
    struct jm_queue *queue;
    bool is_reading;
    int64_t read_ns;
    struct jm_kube_credentials fresh; /* With the next two, the worker's while it reads. */
    int code;
    struct jm_error error;
    struct jm_error trouble;
    int refusals; /* Of the credentials, in a row. */
    bool was_logged;
};

struct jm_kubernetes {
    struct jm_daemon *daemon;
    struct jm_yaml pool_labels;
    struct jm_kube_schema schema;
    struct jm_kube *cluster;
    char namespace[64]; /* "" for all. */
    struct jm_kube_session session;
    struct jm_kube_lease lease;
    struct jm_kube_stream *streams; /* One for each resource. */
    bool counts, is_streaming;
    struct jm_queue *archive_queue;
    bool is_saving;
    bool has_swept; /* The archive, for jobs that went before this term. */
    double tick_time, sample_time;
};

/* session.c */
int jm_kube_session_open(struct jm_kubernetes *watcher, struct jm_error *err);
bool jm_kube_session_close(struct jm_kube_session *session);
void jm_kube_session_tick(struct jm_kube_session *session);
/* `fetch.url` is a path. `done` is called once, and at once if there is no memory. */
void jm_kube_ask(struct jm_kubernetes *watcher, struct jm_fetch fetch,
                 struct jm_call_in_flight **call,
                 void (*done)(void *context, struct jm_response *response), void *context);
/* Every reply goes through this, which tells of what is wrong with the server or the credentials.
 */
void jm_kube_hear(struct jm_kube_session *session, const struct jm_response *response);
/* Sets and logs a trouble, unless it stands there already. */
void jm_kube_complain(struct jm_error *trouble, const struct jm_error *what);
/* "status 500: the server's own words". */
struct jm_error jm_kube_explain(const struct jm_response *response);

/* lease.c */
int jm_kube_lease_start(struct jm_kubernetes *watcher, struct jm_error *err);
/* Gives it up, and says whether that is done. */
bool jm_kube_lease_leave(struct jm_kubernetes *watcher);
bool jm_kube_leads(const struct jm_kubernetes *watcher);

/* streams.c */
int jm_kube_streams_create(struct jm_kubernetes *watcher);
void jm_kube_streams_destroy(struct jm_kubernetes *watcher);
/* They go on from where they were, or `afresh` from a list. */
void jm_kube_streams_run(struct jm_kubernetes *watcher, bool afresh);
void jm_kube_streams_halt(struct jm_kubernetes *watcher);
/* Halts them, and says no, if another replica may be counting what they bring. */
bool jm_kube_streams_may_go(struct jm_kubernetes *watcher);
bool jm_kube_streams_are_settled(const struct jm_kubernetes *watcher);
/* Ends a step with any status but 200, or with none. `verb` is what was tried. */
void jm_kube_stream_fail(struct jm_kube_stream *stream, const char *verb,
                         const struct jm_response *response);
void jm_kube_stream_succeed(struct jm_kube_stream *stream);
void jm_kube_stream_next(struct jm_kube_stream *stream, double delay_seconds);
/* "jobs.batch". */
void jm_kube_stream_name(const struct jm_kube_stream *stream, struct jm_buffer *out);

/* discovery.c and listing.c: a stream's steps. */
void jm_kube_discover(struct jm_kube_stream *stream);
void jm_kube_list(struct jm_kube_stream *stream);
void jm_kube_watch(struct jm_kube_stream *stream);
/* Drops the step under way, and with `forget` its place too. */
void jm_kube_stream_drop(struct jm_kube_stream *stream, bool forget);

/* saver.c: reads and writes the jobs' records. With `all`, every one that still goes on is due. */
void jm_kube_save(struct jm_kubernetes *watcher, double now, bool all);

/* accelerators.c */
void jm_kube_sample_accelerators(struct jm_kubernetes *watcher, double now);

#endif
