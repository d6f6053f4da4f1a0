/* Requests to the API server, with credentials that are read again as they rotate. */
#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "agent/daemon/kubernetes/state.h"
#include "base/clock.h"
#include "base/text.h"
#include "loop/log.h"

/* A pod's token is replaced two minutes or more before it runs out. */
#define REREAD_NS (30 * JM_NS_PER_SECOND)
#define HASTY_REREAD_NS (JM_NS_PER_SECOND / 5)

static void read_credentials(void *context)
{
    struct jm_kube_session *session = context;
    session->code = session->kubeconfig
                        ? jm_kubeconfig_read(session->kubeconfig, session->context, &session->fresh,
                                             &session->error)
                        : jm_kube_account_read(session->account_dir, session->host, session->port,
                                               &session->fresh, &session->error);
}

static void take_credentials(void *context)
{
    struct jm_kube_session *session = context;
    const char *server = session->credentials.server;
    session->is_reading = false;
    session->read_ns = jm_monotonic_ns();
    /* As after `kubectl config use-context`. Another cluster's objects would count as changes. */
    if (session->code == 0 && server && strcmp(server, session->fresh.server) != 0)
        session->code = jm_fail(&session->error, -EINVAL,
                                "the kubeconfig now names another server, which takes a restart");
    if (session->code == 0) {
        struct jm_kube_credentials old = session->credentials;
        session->credentials = session->fresh;
        session->fresh = old;
    } else if (server) {
        jm_log_rarely("Kubernetes: %s; kept the old credentials", session->error.message);
    }
    jm_kube_credentials_free(&session->fresh);
}

static void reread(struct jm_kube_session *session, int64_t age_ns)
{
    if (!session->is_reading && jm_monotonic_ns() - session->read_ns >= age_ns)
        session->is_reading =
            jm_queue_submit(session->queue, read_credentials, take_credentials, session) == 0;
}

void jm_kube_session_tick(struct jm_kube_session *session)
{
    reread(session, REREAD_NS);
}

int jm_kube_session_open(struct jm_kubernetes *watcher, struct jm_error *err)
{
    struct jm_kube_session *session = &watcher->session;
    const struct jm_config *config = watcher->daemon->config;
    if (jm_set_text(&session->kubeconfig, jm_config_text(config, "kubeconfig")) < 0 ||
        jm_set_text(&session->context, jm_config_text(config, "kubernetes-context")) < 0 ||
        jm_set_text(&session->account_dir, jm_config_text(config, "kubernetes-account-dir")) < 0 ||
        jm_set_text(&session->host, getenv("KUBERNETES_SERVICE_HOST")) < 0 ||
        jm_set_text(&session->port, getenv("KUBERNETES_SERVICE_PORT")) < 0 ||
        jm_queue_create(watcher->daemon->loop, "credentials", 1, &session->queue) < 0)
        return jm_fail(err, -ENOMEM, "no memory to watch Kubernetes");
    read_credentials(session);
    take_credentials(session);
    return session->code < 0 ? jm_fail(err, -EBADMSG, "%s", session->error.message) : 0;
}

bool jm_kube_session_close(struct jm_kube_session *session)
{
    if (!jm_queue_destroy(session->queue))
        return false;
    jm_kube_credentials_free(&session->credentials);
    free(session->kubeconfig);
    free(session->context);
    free(session->account_dir);
    free(session->host);
    free(session->port);
    return true;
}

void jm_kube_ask(struct jm_kubernetes *watcher, struct jm_fetch fetch,
                 struct jm_call_in_flight **call,
                 void (*done)(void *context, struct jm_response *response), void *context)
{
    static const char *const headers[] = {"Accept", "application/json", "Content-Type",
                                          "application/json", NULL};
    const struct jm_kube_credentials *own = &watcher->session.credentials;
    struct jm_tls_keys keys = {own->authorities, own->certificate, own->key, own->server_name};
    struct jm_buffer url = {0};
    jm_buffer_printf(&url, "%s%s", own->server, fetch.url);
    fetch.url = url.data;
    fetch.headers = headers;
    fetch.token = own->token;
    fetch.keys = &keys;
    *call = url.failed ? NULL : jm_http_start(watcher->daemon->client, &fetch, done, context);
    jm_buffer_free(&url);
    if (!*call)
        done(context,
             &(struct jm_response){-ENOMEM, {"out of memory"}, .retry_after_seconds = NAN});
}

struct jm_error jm_kube_explain(const struct jm_response *response)
{
    if (response->code < 0)
        return response->error;
    struct jm_error why;
    char message[240];
    struct jm_scanned body = jm_pick_whole(jm_buffer_text(&response->body), response->body.size);
    JM_PICK_TEXT(jm_pick_path(body, "message"), message);
    jm_error_set(&why, "status %d%s%s", response->status, *message ? ": " : "", message);
    return why;
}

void jm_kube_complain(struct jm_error *trouble, const struct jm_error *what)
{
    if (strcmp(trouble->message, what->message) != 0)
        jm_log("Kubernetes: %s", what->message);
    *trouble = *what;
}

void jm_kube_hear(struct jm_kube_session *session, const struct jm_response *response)
{
    bool refused = response->code == 0 && response->status == 401;
    session->refusals = refused ? session->refusals + 1 : 0;
    if (refused || response->status == 403 || response->code == -EPROTO)
        reread(session, HASTY_REREAD_NS);
    if (!refused && response->code == 0) {
        if (session->was_logged)
            jm_log("Kubernetes: the API server answers again");
        session->was_logged = false;
        *session->trouble.message = '\0';
        return;
    }
    /* The first refusal may be of a token that has been replaced. */
    if (session->refusals == 1 || (!refused && response->status))
        return;
    struct jm_buffer server = {0};
    jm_add_public_url(&server, session->credentials.server);
    if (refused)
        jm_error_set(&session->trouble,
                     "%.200s refuses the token or certificate from %.200s (401 Unauthorized)",
                     jm_buffer_text(&server),
                     session->kubeconfig ? session->kubeconfig : session->account_dir);
    else
        jm_error_set(&session->trouble, "cannot reach %.200s: %.280s", jm_buffer_text(&server),
                     response->error.message);
    jm_buffer_free(&server);
    if (!session->was_logged)
        jm_log("Kubernetes: %s; trying again", session->trouble.message);
    session->was_logged = true;
}
