/* libproxyclient. It holds no state: it calls libjobmeter.so, so a program that uses both has one
 * segment. */
#include <math.h>

#include "jobmeter.h"
#include "segment/compat/proxy_key.h"

#pragma GCC visibility push(default)
#include "metric_proxy_client.h"
MetricProxyValue *metric_proxy_get_func(MetricProxyClient *client, size_t function, size_t site);
#pragma GCC visibility pop

/* libjobmeter's handles are small numbers, which leaves room for the kind. */
enum kind {
    COUNTER = 1,
    GAUGE,
    KINDS
};

static MetricProxyValue *wrap(void *handle, enum kind kind)
{
    return handle ? (MetricProxyValue *)((uintptr_t)handle * KINDS + kind) : NULL;
}

static void *unwrap(MetricProxyValue *value, enum kind kind)
{
    return (uintptr_t)value % KINDS == kind ? (void *)((uintptr_t)value / KINDS) : NULL;
}

/* A name beyond repair goes on as it is, so that the report says why it was refused. */
static const char *key_for(const char *name, char key[JM_SERIES_NAME_SIZE])
{
    return jm_proxy_key(name, key, NULL) == 0 ? key : name;
}

MetricProxyClient *metric_proxy_init(void)
{
    static char the_client;
    jobmeter_counter_add(jobmeter_counter_get("has_started", "Calls of metric_proxy_init"), 1);
    return (MetricProxyClient *)&the_client;
}

int metric_proxy_release(MetricProxyClient *client)
{
    if (!client)
        return 1;
    jobmeter_counter_add(jobmeter_counter_get("has_finished", "Calls of metric_proxy_release"), 1);
    return 0;
}

MetricProxyValue *metric_proxy_counter_new(MetricProxyClient *client, const char *name,
                                           const char *doc)
{
    char key[JM_SERIES_NAME_SIZE];
    return client ? wrap(jobmeter_counter_get(key_for(name, key), doc), COUNTER) : NULL;
}

MetricProxyValue *metric_proxy_gauge_new(MetricProxyClient *client, const char *name,
                                         const char *doc)
{
    char key[JM_SERIES_NAME_SIZE];
    return client ? wrap(jobmeter_gauge_get(key_for(name, key), doc), GAUGE) : NULL;
}

int metric_proxy_counter_inc(MetricProxyValue *counter, double amount)
{
    jobmeter_counter *handle = unwrap(counter, COUNTER);
    jobmeter_counter_add(handle, amount);
    return !handle || amount < 0 || !isfinite(amount);
}

int metric_proxy_gauge_set(MetricProxyValue *gauge, double value)
{
    jobmeter_gauge *handle = unwrap(gauge, GAUGE);
    jobmeter_gauge_set(handle, value);
    return !handle || !isfinite(value);
}

/* Functions are not counted. A program that asks still loads, and sees what it would with no proxy
 * running. */
MetricProxyValue *metric_proxy_get_func(MetricProxyClient *client, size_t function, size_t site)
{
    (void)client, (void)function, (void)site;
    return NULL;
}
