#include "analysis/compat/proxy_names.h"

#include <math.h>

#include "base/array.h"
#include "support/testing.h"

#define CPU(mode) "jobmeter_node_cpu_seconds_total{mode=\"" mode "\"}"
#define SENT "jobmeter_node_network_sent_bytes_total{device=\"eth0\"}"

static void set_counter(struct jm_series_set *set, const char *key, double total)
{
    jm_series_get(set, JM_COUNTER, key, NULL)->total = total;
}

static void set_gauge(struct jm_series_set *set, const char *key, double value)
{
    jm_gauge_observe(&jm_series_get(set, JM_GAUGE, key, NULL)->gauge, value, 1);
}

static double value_in(const struct jm_series_set *set, enum jm_series_kind kind, const char *name)
{
    const struct jm_series *series = jm_series_find(set, kind, name);
    return !series ? NAN : kind == JM_COUNTER ? series->total : series->gauge.last;
}

static void test_their_names_lead_to_ours(void **state)
{
    (void)state;
    static const char *const pairs[][2] = {
        {"jobmeter_mpi_calls_total{function=\"MPI_File_write_at\"}",
         "mpi___hits___mpi_file_write_at"},
        {"jobmeter_read_bytes_total", "total___strace___size___read"},
        {SENT, "proxy_network_transmit_bytes_total{interface=\"eth0\"}"},
        {"jobmeter_node_filesystem_size_bytes{mountpoint=\"/a\\\",type=\",type=\"xfs\"}",
         "proxy_disk_size_bytes{fs=\"xfs\",mountpoint=\"/a\\\",type=\"}"},
        {"mine{device=\"a\"}", "mine{device=\"a\"}"},
        {"mpi___hits___other", "mpi___hits___other"},
    };
    for (size_t i = 0; i < JM_COUNT(pairs); i++) {
        struct jm_proxy_formula formula;
        assert_int_equal(jm_proxy_formula_of(pairs[i][1], &formula), i < 4);
        assert_string_equal(formula.sources[0], pairs[i][0]);
    }
}

static void test_a_job_has_totals_and_no_figures_of_the_node(void **state)
{
    (void)state;
    struct jm_series_set job = {0}, out = {0};
    set_counter(&job, "jobmeter_mpi_calls_total{function=\"MPI_Send\"}", 3);
    set_counter(&job, "jobmeter_mpi_calls_total{function=\"MPI_Recv\"}", 4);
    set_gauge(&job, "jobmeter_node_memory_size_bytes", 8);
    struct jm_proxy_view view = {.series = &job};
    assert_int_equal(jm_proxy_translate(&view, &out), 0);
    assert_int_equal(out.count, 4);
    assert_near(value_in(&out, JM_COUNTER, "mpi___hits___mpi_send"), 3, 0);
    assert_near(value_in(&out, JM_COUNTER, "total___mpi___hits___total"), 7, 0);
    assert_near(value_in(&out, JM_GAUGE, "jobmeter_node_memory_size_bytes"), 8, 0);
    assert_true(isnan(jm_proxy_value(&view, "proxy_memory_total_bytes")));
    jm_series_set_free(&job);
    jm_series_set_free(&out);
}

static void test_figures_of_the_node(void **state)
{
    (void)state;
    static const struct {
        const char *key;
        double before, after;
    } counters[] = {
        {CPU("user"), 10, 12}, {CPU("idle"), 50, 55}, {CPU("iowait"), 1, 2}, {SENT, 100, 700}};
    struct jm_series_set before = {0}, node = {0}, out = {0};
    for (size_t i = 0; i < JM_COUNT(counters); i++) {
        set_counter(&before, counters[i].key, counters[i].before);
        set_counter(&node, counters[i].key, counters[i].after);
    }
    set_gauge(&node, "jobmeter_node_memory_size_bytes", 80);
    set_gauge(&node, "jobmeter_node_memory_available_bytes", 60);
    set_gauge(&node, "jobmeter_node_swap_size_bytes", 0);
    set_gauge(&node, "jobmeter_node_swap_used_bytes", 0);
    assert_int_equal(jm_proxy_translate(&(struct jm_proxy_view){&node, true, &before, 2}, &out), 0);
    assert_near(value_in(&out, JM_GAUGE, "proxy_cpu_load_average_percent"), 25, 0);
    assert_near(value_in(&out, JM_GAUGE, "proxy_cpu_total"), 4, 0);
    assert_near(value_in(&out, JM_GAUGE, "proxy_memory_used_bytes"), 20, 0);
    assert_near(value_in(&out, JM_GAUGE, "proxy_memory_used_percent"), 25, 0);
    assert_near(
        value_in(&out, JM_GAUGE, "proxy_network_transmit_bandwidth_bytes{interface=\"eth0\"}"), 300,
        0);
    assert_near(
        value_in(&out, JM_COUNTER, "proxy_network_transmit_bytes_total{interface=\"eth0\"}"), 700,
        0);
    assert_null(jm_series_find(&out, JM_GAUGE, "proxy_memory_swap_used_percent"));
    struct jm_proxy_view first = {.series = &node, .is_node = true};
    assert_true(isnan(jm_proxy_value(&first, "proxy_cpu_load_average_percent")));
    jm_series_set_free(&before);
    jm_series_set_free(&node);
    jm_series_set_free(&out);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_their_names_lead_to_ours),
        cmocka_unit_test(test_a_job_has_totals_and_no_figures_of_the_node),
        cmocka_unit_test(test_figures_of_the_node),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
