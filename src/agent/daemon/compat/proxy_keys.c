/* /push, /set and /accumulate, as pushes to one job. */
#include <errno.h>
#include <math.h>
#include <string.h>

#include "agent/daemon/compat/proxy.h"
#include "agent/daemon/pushes.h"
#include "agent/daemon/views.h"
#include "base/clock.h"
#include "base/text.h"

int jm_proxy_add_keys(struct jm_daemon *daemon, struct jm_series_set *into)
{
    const struct jm_pushed_job *job =
        jm_gateway_job(jm_pushes_gateway(daemon->pushes), JM_PROXY_KEYS_JOB);
    return job ? jm_gateway_add_job_sum(job, into) : 0;
}

static void add_help(struct jm_buffer *body, const char *help)
{
    struct jm_buffer valid = {0};
    jm_add_utf8(&valid, help);
    for (const char *at = jm_buffer_text(&valid); *at; at++) {
        if (*at == '\\' || *at == '\n')
            jm_buffer_add(body, *at == '\n' ? "\\n" : "\\\\");
        else
            jm_buffer_add_char(body, *at);
    }
    body->failed |= valid.failed;
    jm_buffer_free(&valid);
}

/* A counter is added to, and a gauge replaced. */
static int merge(struct jm_daemon *daemon, const char *type, const char *key, const char *help,
                 double value, struct jm_error *err)
{
    if (!isfinite(value))
        return jm_fail(err, -EBADMSG, "the value of %.200s would be infinite", key);
    int family = (int)strcspn(key, "{");
    struct jm_buffer body = {0};
    if (help && *help) {
        jm_buffer_printf(&body, "# HELP %.*s ", family, key);
        add_help(&body, help);
    }
    jm_buffer_printf(&body, "\n# TYPE %.*s %s\n%s %.17g\n", family, key, type, key, value);
    struct jm_push push = {.verb = JM_PUSH_MERGE,
                           .key = &(struct jm_label){"job", JM_PROXY_KEYS_JOB},
                           .key_count = 1,
                           .body = body.data,
                           .body_size = body.size,
                           .time = jm_unix_seconds()};
    int rc = body.failed ? jm_fail(err, -ENOMEM, "no memory")
                         : jm_pushes_apply(daemon->pushes, &push, err);
    jm_buffer_free(&body);
    return rc;
}

/* For a key that was not declared here, and that jobs may have made. */
static int write_other(struct jm_daemon *daemon, enum jm_proxy_write verb, const char *key,
                       const char *help, double value, struct jm_error *err)
{
    struct jm_series_set all = {0};
    int rc = jm_views_add_main(daemon->views, &all);
    const struct jm_series *counter = jm_series_find(&all, JM_COUNTER, key);
    bool exists = counter || jm_series_find(&all, JM_GAUGE, key);
    if (rc < 0)
        jm_error_set(err, "no memory");
    else if (verb == JM_PROXY_DECLARE)
        rc = exists ? 0 : merge(daemon, "gauge", key, help, 0, err);
    else if (verb == JM_PROXY_ADD && counter && value >= 0)
        rc = merge(daemon, "counter", key, counter->help, value, err);
    else if (exists)
        rc = jm_fail(err, -EBADMSG, "%.200s belongs to jobs, whose counters can only be added to",
                     key);
    else
        rc = jm_fail(err, -ENOENT, "no such key %.200s; declare it with /push", key);
    jm_series_set_free(&all);
    return rc;
}

int jm_proxy_write(struct jm_daemon *daemon, enum jm_proxy_write verb, const char *key,
                   const char *help, double value, struct jm_error *err)
{
    struct jm_series_set keys = {0};
    int rc = jm_proxy_add_keys(daemon, &keys);
    const struct jm_series *old = jm_series_find(&keys, JM_GAUGE, key);
    if (rc < 0)
        jm_error_set(err, "no memory");
    else if (!old)
        rc = write_other(daemon, verb, key, help, value, err);
    else if (verb != JM_PROXY_DECLARE)
        rc = merge(daemon, "gauge", key, old->help,
                   verb == JM_PROXY_ADD ? old->gauge.last + value : value, err);
    jm_series_set_free(&keys);
    return rc;
}
