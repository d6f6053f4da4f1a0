#include "support/testing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "sinks/exposition.h"
#include "support/pages.h"

static struct jm_gateway *gateway;
static struct jm_exposed_set sets[2];
static struct jm_buffer page;

static int log_nothing(void *context, const void *record, size_t size, struct jm_error *err)
{
    (void)context, (void)record, (void)size, (void)err;
    return 0;
}

static void ignore_job(void *context, struct jm_pushed_job *job)
{
    (void)context, (void)job;
}

static int create(void **state)
{
    (void)state;
    sets[1].job_id = "7";
    struct jm_gateway_hooks hooks = {
        .log = log_nothing, .changed = ignore_job, .ended = ignore_job, .forgotten = ignore_job};
    int rc = jm_gateway_create(hooks, &gateway);
    if (rc == 0)
        jm_gateway_set_limits(gateway, (struct jm_gateway_limits){1000, 1000, 1 << 20});
    return rc;
}

static int destroy(void **state)
{
    (void)state;
    jm_gateway_destroy(gateway);
    for (size_t i = 0; i < JM_COUNT(sets); i++)
        jm_series_set_free(&sets[i].series);
    jm_buffer_free(&page);
    return 0;
}

static int push(const char *text)
{
    struct jm_push request = {JM_PUSH_REPLACE_FAMILIES,
                              &(struct jm_label){"job", "p"},
                              1,
                              JM_WIRE_TEXT,
                              text,
                              strlen(text),
                              100};
    return jm_gateway_push(gateway, &request, NULL);
}

/* To the node's set, or the job's. A histogram gets one observation. */
static void put(size_t set, enum jm_series_kind kind, const char *key, double value)
{
    struct jm_series *series = jm_series_get(&sets[set].series, kind, key, NULL);
    if (kind == JM_COUNTER) {
        series->total = value;
    } else if (kind == JM_GAUGE) {
        jm_gauge_observe(&series->gauge, value, 1);
    } else {
        series->histogram.sum = value;
        assert_int_equal(jm_histogram_add(&series->histogram, INFINITY, 1), 0);
    }
}

/* Our strict parsers refuse a family or a series that stands twice. */
static const char *expose(enum jm_wire_format format, int left_out)
{
    jm_buffer_truncate(&page, 0);
    assert_int_equal(jm_exposition_write((struct jm_exposed){gateway, sets, 2}, format, &page),
                     left_out);
    const char *text = page_as_text(format, page.data, page.size);
    return format == JM_WIRE_PROTOBUF ? text : jm_buffer_text(&page);
}

static void test_sets_become_families(void **state)
{
    (void)state;
    put(1, JM_HISTOGRAM, "h{le=\"x\",z=\"\"}", 3);
    assert_int_equal(jm_histogram_add(&sets[1].series.items[0]->histogram, 0.5, 2), 0);
    put(1, JM_COUNTER, "c_total{exported_jobid=\"a\",jobid=\"b\\n\"}", 1);
    put(0, JM_GAUGE, "g", 9);
    put(0, JM_GAUGE, "g", 2);
    put(0, JM_GAUGE, "no name", 2);
    jm_series_get(&sets[0].series, JM_GAUGE, "unset", NULL);
    jm_series_get(&sets[0].series, JM_COUNTER, "c_total", "Help\n\xff");
    assert_string_equal(
        expose(JM_WIRE_TEXT, 1),
        "# HELP c_total Help\\n\xef\xbf\xbd\n# TYPE c_total counter\nc_total 0\n"
        "c_total{exported_exported_jobid=\"b\\n\",exported_jobid=\"a\",jobid=\"7\"} 1\n"
        "# TYPE g gauge\ng 2\n# TYPE h histogram\n"
        "h_bucket{exported_le=\"x\",jobid=\"7\",le=\"0.5\"} 2\n"
        "h_bucket{exported_le=\"x\",jobid=\"7\",le=\"+Inf\"} 3\n"
        "h_sum{exported_le=\"x\",jobid=\"7\"} 3\n"
        "h_count{exported_le=\"x\",jobid=\"7\"} 3\n");
}

static void test_sources_that_disagree_keep_their_names(void **state)
{
    (void)state;
    assert_int_equal(push("# TYPE a counter\na 1\n# TYPE b gauge\nb 1\nh_sum 5\n"), 0);
    put(1, JM_GAUGE, "a", 2);
    put(0, JM_GAUGE, "b{job=\"p\"}", 2);
    put(1, JM_HISTOGRAM, "h", 6);
    const char *text = expose(JM_WIRE_TEXT, 0);
    assert_contains(text, "# TYPE a untyped\na{instance=\"\",job=\"p\"} 1\na{jobid=\"7\"} 2\n");
    assert_contains(text, "# TYPE b gauge\nb{instance=\"\",job=\"p\"} 1\n"
                          "b{job=\"p\",jobmeter_duplicate=\"1\"} 2\n");
    assert_contains(text, "h_sum{instance=\"\",job=\"p\"} 5\nh_sum{jobid=\"7\"} 6\n");
    assert_contains(text, "# TYPE h_bucket untyped\nh_bucket{jobid=\"7\",le=\"+Inf\"} 1\n");
}

static void test_openmetrics_takes_created_into_its_family(void **state)
{
    (void)state;
    assert_int_equal(push("# TYPE c_total counter\nc_total 1\n# TYPE c_created gauge\nc_created 9"),
                     0);
    put(0, JM_COUNTER, "files_total", 1);
    put(1, JM_GAUGE, "files_created", 2);
    const char *text = expose(JM_WIRE_OPENMETRICS, 0);
    assert_contains(text, "# TYPE c counter\nc_total{instance=\"\",job=\"p\"} 1\n"
                          "c_created{instance=\"\",job=\"p\"} 9\n");
    assert_contains(text, "# TYPE files_total unknown\nfiles_total 1\n");
    assert_contains(text, "# TYPE files_created gauge\nfiles_created{jobid=\"7\"} 2\n");
}

static void add_at_random(uint64_t *seed, int value, bool *added)
{
    static const char *const suffixes[] = {"", "_total", "_sum", "_count", "_bucket", "_created"};
    static const char *const labels[] = {"", "", "{job=\"p\"}", "{jobid=\"7\"}", "{le=\"+Inf\"}"};
    char name[64], text[256];
    snprintf(name, sizeof name, "x%s%s", suffixes[random_below(seed, JM_COUNT(suffixes))],
             random_below(seed, 3) ? "" : suffixes[random_below(seed, JM_COUNT(suffixes))]);
    size_t source = random_below(seed, 3);
    enum jm_series_kind kind = (enum jm_series_kind)random_below(seed, 3);
    enum jm_metric_type type = (enum jm_metric_type)random_below(seed, JM_METRIC_HISTOGRAM + 1);
    if (source < 2) {
        snprintf(text, sizeof text, "%s%s", name, labels[random_below(seed, JM_COUNT(labels))]);
        if ((*added = !jm_series_find(&sets[source].series, kind, text)))
            put(source, kind, text, value);
        return;
    }
    int size = snprintf(text, sizeof text, "# TYPE %s %s\n", name, jm_metric_type_name(type));
    if (jm_bound_label(type))
        snprintf(text + size, 150, "%s_count 1\n%s_sum %d\n", name, name, value);
    else
        snprintf(text + size, 150, "%s %d\n", name, value);
    /* A later push may replace it. */
    *added = false;
    push(text);
}

static size_t count_samples(const char *text)
{
    size_t count = 0;
    for (; *text; text = strchr(text, '\n') + 1)
        count += *text != '#';
    return count;
}

static void test_any_mix_of_names_gives_a_valid_and_whole_page(void **state)
{
    uint64_t seed = 6;
    for (int round = 0; round < 3000; round++) {
        bool added[8];
        for (int i = 0; i < 8; i++)
            add_at_random(&seed, 1000 + i, &added[i]);
        size_t samples = count_samples(expose(JM_WIRE_TEXT, 0));
        for (enum jm_wire_format format = 0; format <= JM_WIRE_PROTOBUF; format++) {
            const char *text = expose(format, 0);
            assert_int_equal(count_samples(text), samples);
            for (int i = 0; i < 8; i++) {
                char value[16];
                snprintf(value, sizeof value, " %d\n", 1000 + i);
                if (added[i])
                    assert_contains(text, value);
            }
        }
        assert_int_equal(destroy(state) + create(state), 0);
    }
}

int main(void)
{
#define TEST(name) cmocka_unit_test_setup_teardown(name, create, destroy)
    const struct CMUnitTest tests[] = {
        TEST(test_sets_become_families),
        TEST(test_sources_that_disagree_keep_their_names),
        TEST(test_openmetrics_takes_created_into_its_family),
        TEST(test_any_mix_of_names_gives_a_valid_and_whole_page),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
