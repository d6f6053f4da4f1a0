/* Takes and renews the Lease, and so decides when this replica counts. */
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "agent/daemon/kubernetes/state.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/text.h"
#include "job/process.h"
#include "loop/log.h"

#define NAME_BYTES_MAX 200
#define ROUNDS_PER_DURATION 7.5
#define RETRY_AFTER_SECONDS_MAX 300.0

bool jm_kube_leads(const struct jm_kubernetes *watcher)
{
    const struct jm_kube_lease *lease = &watcher->lease;
    return watcher->counts && !lease->is_leaving &&
           (!*lease->name || jm_election_leads(&lease->election, jm_monotonic_ns()));
}

static void begin_term(struct jm_kubernetes *watcher, const struct jm_response *response)
{
    watcher->counts = true;
    watcher->has_swept = false;
    jm_kube_start_counting(watcher->cluster,
                           response->date > 0 ? response->date : floor(jm_unix_seconds()));
    jm_kube_streams_run(watcher, true);
}

static void end_round(struct jm_kubernetes *watcher, const struct jm_response *response)
{
    struct jm_kube_lease *lease = &watcher->lease;
    if ((lease->has_left = lease->is_leaving))
        return;
    if (watcher->counts && !lease->election.is_in_term) {
        jm_log("Kubernetes: this replica has lost the Lease, and counts no more");
        watcher->counts = false;
        jm_kube_stop_counting(watcher->cluster);
    }
    /* The others watch too, so that one which takes over knows the jobs' past. */
    if (*lease->name && response->status && response->status != 401 &&
        (!watcher->counts || jm_kube_leads(watcher)))
        jm_kube_streams_run(watcher, false);
    double seconds = fmax(lease->election.duration_seconds / ROUNDS_PER_DURATION,
                          fmin(fmax(response->retry_after_seconds, 0), RETRY_AFTER_SECONDS_MAX));
    jm_timer_set(lease->timer, (int64_t)(seconds * 1e9));
}

static void fail(struct jm_kubernetes *watcher, const char *verb,
                 const struct jm_response *response)
{
    struct jm_kube_lease *lease = &watcher->lease;
    struct jm_error what;
    lease->election.is_blind |= response->status != 409;
    if (response->status == 403)
        jm_error_set(&what,
                     "no permission to %s leases (403 Forbidden), so nothing is counted; add to a "
                     "Role in the namespace %s: {apiGroups: [\"coordination.k8s.io\"], resources: "
                     "[\"leases\"], verbs: [\"get\", \"create\", \"update\"]}",
                     verb, lease->namespace);
    else
        jm_error_set(&what, "cannot %s the Lease %s/%.100s: %.300s", verb, lease->namespace,
                     lease->name, jm_kube_explain(response).message);
    if (response->status && response->status != 401 && response->status != 409)
        jm_kube_complain(&lease->trouble, &what);
    end_round(watcher, response);
}

static void ask(struct jm_kubernetes *watcher, const char *method, const struct jm_buffer *body,
                void (*done)(void *context, struct jm_response *response))
{
    struct jm_kube_lease *lease = &watcher->lease;
    char path[512];
    bool named = strcmp(method, "POST") != 0;
    snprintf(path, sizeof path, "/apis/coordination.k8s.io/v1/namespaces/%s/leases%s%s",
             lease->namespace, named ? "/" : "", named ? lease->name : "");
    lease->sent_ns = jm_monotonic_ns();
    struct jm_fetch fetch = {
        .url = *lease->name ? path : "/version",
        .method = method,
        .body = body->data,
        .body_size = body->size,
        .timeout_ns = lease->election.duration_seconds * JM_NS_PER_SECOND / 2,
    };
    jm_kube_ask(watcher, fetch, &lease->call, done, watcher);
}

static void on_written(void *context, struct jm_response *response)
{
    struct jm_kubernetes *watcher = context;
    struct jm_kube_lease *lease = &watcher->lease;
    lease->call = NULL;
    jm_kube_hear(&watcher->session, response);
    if (response->code < 0 || response->status / 100 != 2) {
        fail(watcher, *lease->election.version ? "update" : "create", response);
        return;
    }
    *lease->trouble.message = '\0';
    if (!lease->is_leaving && jm_election_won(&lease->election, lease->sent_ns)) {
        jm_log("Kubernetes: this replica holds the Lease %s/%s, and counts from zero",
               lease->namespace, lease->name);
        begin_term(watcher, response);
    }
    end_round(watcher, response);
}

/* NAME_FOLDER_SPACE.PID.START. Each daemon has locked its folder, so two that live never share the
 * first two. The user is mixed into the space, since /proc may hide other users' processes. */
static void name_replica(const struct jm_daemon *daemon, char identity[JM_IDENTITY_SIZE])
{
    char host[256] = "";
    struct stat folder = {0};
    gethostname(host, sizeof host - 1);
    stat(daemon->node_dir, &folder);
    uint64_t hash = jm_hash_text(host, jm_hash_text(daemon->node_dir, folder.st_ino));
    int plain = 0;
    while (plain < NAME_BYTES_MAX && daemon->name[plain] > ' ' && daemon->name[plain] <= '~')
        plain++;
    struct jm_process_id self = jm_process_self();
    snprintf(identity, JM_IDENTITY_SIZE, "%.*s_%016" PRIx64 "_%" PRIx64 ".%d.%" PRIu64, plain,
             daemon->name, hash, self.space ^ geteuid(), self.pid, self.start_ticks);
}

/* A holder that had this folder, or whose process on this machine has ended, is not waited for. */
static bool holder_is_dead(const struct jm_election *election)
{
    const char *mark = strrchr(election->holder, '_');
    if (!mark)
        return false;
    if (strncmp(election->holder, election->identity, (size_t)(mark + 1 - election->holder)) == 0 &&
        !strchr(election->identity + (mark + 1 - election->holder), '_'))
        return true;
    char *end;
    struct jm_process_id process = {.space = strtoull(mark + 1, &end, 16) ^ geteuid()};
    if (*end == '.')
        process.pid = (int32_t)strtol(end + 1, &end, 10);
    if (*end != '.')
        return false;
    process.start_ticks = strtoull(end + 1, &end, 10);
    return !*end && jm_process_is_gone(process);
}

static void on_read(void *context, struct jm_response *response)
{
    struct jm_kubernetes *watcher = context;
    struct jm_kube_lease *lease = &watcher->lease;
    struct jm_election *election = &lease->election;
    lease->call = NULL;
    jm_kube_hear(&watcher->session, response);
    /* With no Lease, only the server's time was asked for. */
    if (!*lease->name && response->code == 0) {
        begin_term(watcher, response);
        return;
    }
    if (response->code < 0 || (response->status != 200 && response->status != 404)) {
        fail(watcher, "get", response);
        return;
    }
    char holder[sizeof election->holder];
    jm_copy_text(holder, sizeof holder, election->holder);
    size_t size = response->status == 200 ? response->body.size : 0;
    struct jm_scanned text = jm_pick_whole(jm_buffer_text(&response->body), size);
    jm_election_date(election, text, response->date, jm_monotonic_ns());
    bool may_write =
        jm_election_read(election, text, jm_monotonic_ns()) || holder_is_dead(election);
    if (!may_write || (lease->is_leaving && !(size && election->is_in_term))) {
        if (!may_write && strcmp(holder, election->holder) != 0)
            jm_log("Kubernetes: %s holds the Lease %s/%s; this replica stands by", election->holder,
                   lease->namespace, lease->name);
        *lease->trouble.message = '\0';
        end_round(watcher, response);
        return;
    }
    struct jm_buffer body = {0};
    jm_election_write(election, lease->name, lease->is_leaving, jm_unix_seconds(), &body);
    ask(watcher, size ? "PUT" : "POST", &body, on_written);
    jm_buffer_free(&body);
}

static void begin_round(void *context)
{
    ask(context, "GET", &(struct jm_buffer){0}, on_read);
}

bool jm_kube_lease_leave(struct jm_kubernetes *watcher)
{
    struct jm_kube_lease *lease = &watcher->lease;
    if (!lease->is_leaving) {
        lease->led_to_the_end = jm_kube_leads(watcher);
        lease->has_left = !*lease->name || !lease->led_to_the_end;
        lease->is_leaving = true;
        jm_kube_streams_halt(watcher);
        jm_http_cancel(lease->call);
        lease->call = NULL;
        jm_timer_set(lease->timer, lease->has_left ? -1 : 0);
    }
    return lease->has_left;
}

int jm_kube_lease_start(struct jm_kubernetes *watcher, struct jm_error *err)
{
    struct jm_kube_lease *lease = &watcher->lease;
    const struct jm_config *config = watcher->daemon->config;
    const char *given = jm_config_text(config, "kubernetes-lease"), *name = jm_base_name(given);
    const char *own = watcher->session.credentials.namespace;
    if (name > given)
        snprintf(lease->namespace, sizeof lease->namespace, "%.*s", (int)(name - given - 1), given);
    else
        jm_copy_text(lease->namespace, sizeof lease->namespace,
                     own && *own           ? own
                     : *watcher->namespace ? watcher->namespace
                                           : "default");
    if (!jm_kube_is_name(lease->namespace))
        return jm_fail(err, -EINVAL, "'%s' is no namespace for the Lease", lease->namespace);
    jm_copy_text(lease->name, sizeof lease->name, strcmp(given, "none") == 0 ? "" : name);
    name_replica(watcher->daemon, lease->election.identity);
    lease->election.duration_seconds =
        (int)ceil(jm_config_number(config, "kubernetes-lease-duration"));
    if (!(lease->timer = jm_watch_timer(watcher->daemon->loop, begin_round, watcher)))
        return jm_fail(err, -ENOMEM, "no memory to watch Kubernetes");
    jm_timer_set(lease->timer, 0);
    return 0;
}
