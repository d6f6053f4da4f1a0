/* A program written for the Metric Proxy: proxy_client AMOUNT [kill|wait]. With WITH_JOBMETER, it
 * uses libjobmeter too. */
#include <assert.h>
#include <math.h>
#include <metric_proxy_client.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#ifdef WITH_JOBMETER
#include <jobmeter.h>
#endif

static void check_refusals(struct MetricProxyClient *client, MetricProxyValue *counter,
                           MetricProxyValue *gauge)
{
    assert(metric_proxy_counter_inc(NULL, 1) == 1 && metric_proxy_gauge_set(NULL, 1) == 1);
    assert(metric_proxy_counter_inc(gauge, 1) == 1 && metric_proxy_gauge_set(counter, 1) == 1);
    assert(metric_proxy_counter_inc(counter, -1) == 1 && metric_proxy_gauge_set(gauge, NAN) == 1);
    assert(!metric_proxy_counter_new(NULL, "x", "") && !metric_proxy_gauge_new(client, NULL, ""));
    assert(metric_proxy_release(NULL) == 1);
}

int main(int argc, char **argv)
{
    double amount = strtod(argv[1], NULL);
    const char *mode = argc > 2 ? argv[2] : "";
    signal(SIGPIPE, SIG_DFL);
    struct MetricProxyClient *client = metric_proxy_init();
    assert(signal(SIGPIPE, SIG_DFL) == SIG_DFL);
    MetricProxyValue *counter = metric_proxy_counter_new(client, "items", "Items done");
    MetricProxyValue *gauge = metric_proxy_gauge_new(client, "level", NULL);
    int failures = metric_proxy_counter_inc(counter, amount);
    failures += metric_proxy_gauge_set(gauge, 3 * amount);
    failures += metric_proxy_gauge_set(gauge, amount);
    failures += metric_proxy_counter_inc(metric_proxy_counter_new(client, "2 odd-name", ""), 1);
    check_refusals(client, counter, gauge);
#ifdef WITH_JOBMETER
    jobmeter_counter_add(jobmeter_counter_get("items", NULL), 100);
#endif
    if (strcmp(mode, "kill") == 0)
        raise(SIGKILL);
    if (strcmp(mode, "wait") == 0) {
        puts("counted");
        fflush(stdout);
        getchar();
    }
    return failures + metric_proxy_release(client);
}
