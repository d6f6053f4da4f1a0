#include "support/testing.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "collect/push/cells.h"
#include "support/gateways.h"
#include "support/pages.h"

#define PUT JM_PUSH_REPLACE_GROUP
#define POST JM_PUSH_REPLACE_FAMILIES
#define MERGE JM_PUSH_MERGE
#define DELETE JM_PUSH_DELETE
#define RANK_0 "job=a,rank=0"
#define RANK_1 "job=a,rank=1"

#define accept(verb, key, body) assert_int_equal(rig_push(rig, verb, key, body), 0)
#define refuse(code, verb, key, body, reason)                   \
    do {                                                        \
        assert_int_equal(rig_push(rig, verb, key, body), code); \
        assert_contains(rig->err.message, reason);              \
    } while (0)
#define assert_sum(text) assert_string_equal(rig_sum(rig, jm_gateway_job(rig->gateway, "a")), text)
#define assert_shown(text) assert_contains(rig_scrape(rig), text)
#define assert_not_shown(text) assert_null(strstr(rig_scrape(rig), text))

static void test_put_replaces_the_group_and_post_its_families(void **state)
{
    struct rig *rig = *state;
    accept(PUT, "job=a", "x{k=\"1\"} 1\nx{k=\"2\"} 2\ny 3\n");
    accept(POST, "job=a", "x{k=\"2\"} 4\npush_time_seconds 9\n");
    assert_shown("x untyped\nx{instance=\"\",job=\"a\",k=\"2\"} 4\n# TYPE y untyped\ny{");
    assert_shown("push_time_seconds{instance=\"\",job=\"a\"} 2\n");
    accept(PUT, "job=a", "");
    assert_not_shown("untyped");
    assert_shown("push_failure_time_seconds{instance=\"\",job=\"a\"} 0\n");
    accept(DELETE, RANK_0, "");
    assert_null(rig->ended);
    accept(DELETE, "job=a", "");
    assert_string_equal(rig_scrape(rig), "");
    assert_non_null(rig->ended);
}

static void test_the_key_overrides_the_body(void **state)
{
    struct rig *rig = *state;
    const char *body = "x{a=\"\\\"\\n\\\\\",instance=\"i\",job=\"z\",rank=\"9\"} 1\n";
    accept(PUT, RANK_0, body);
    accept(PUT, "instance=k,job=b", body);
    assert_shown("x{a=\"\\\"\\n\\\\\",instance=\"i\",job=\"a\",rank=\"0\"} 1\n"
                 "x{a=\"\\\"\\n\\\\\",instance=\"k\",job=\"b\",rank=\"9\"} 1\n");
    refuse(-EBADMSG, PUT, RANK_0, "x{rank=\"1\"} 1\nx{rank=\"2\"} 1\n", "line 2: ");
}

static void test_a_refusal_sets_only_the_failure_time(void **state)
{
    struct rig *rig = *state;
    refuse(-EBADMSG, PUT, "job=a", "x 1\ny one\n", "line 2: ");
    assert_string_equal(rig_scrape(rig), "");
    refuse(-EBADMSG, PUT, "job=a", "x 1\ny 1 1000\n", "line 2: pushed metrics must not have time");
    assert_shown("push_failure_time_seconds{instance=\"\",job=\"a\"} 2\n");
    assert_not_shown("x{");
    assert_null(jm_gateway_job(rig->gateway, "a"));
    accept(DELETE, "job=a", "");
    assert_null(rig->ended);
    assert_int_equal(jm_gateway_size(rig->gateway).bytes, 0);
}

static void test_conflicts_between_groups(void **state)
{
    struct rig *rig = *state;
    accept(PUT, RANK_0, "# TYPE s summary\ns_count 1\n# TYPE x gauge\nx 1\nh_bucket 1\n");
    refuse(-EBADMSG, PUT, "job=b", "a 1\nx 1\n", "line 2: x has the type untyped");
    refuse(-EBADMSG, PUT, "job=b", "s_sum 1\n", "collides with the pushed summary s");
    refuse(-EBADMSG, PUT, "job=b", "# TYPE h histogram\nh_count 1\n", "untyped h_bucket");
    refuse(-EBADMSG, PUT, "job=b", "a{__b=\"1\"} 1\n", "__b is reserved");
    refuse(-EBADMSG, PUT, "job=b,le=1", "# TYPE i histogram\ni_count 1\n", "the label le");
    refuse(-EBADMSG, PUT, "job=a", "# TYPE x gauge\nx 1\nx{rank=\"0\"} 1\n", "line 3: another");
    refuse(-EBADMSG, PUT, "instance=,job=a,rank=0", "", "empty instance");
    refuse(-EBADMSG, POST, RANK_0, "s_sum 1\n", "collides");
    accept(POST, RANK_0, "# TYPE x counter\nx 1\n");
    accept(PUT, RANK_0, "s_sum 1\n");
}

static void test_a_known_form_is_read_as_the_parser_would(void **state)
{
    struct rig *rig = *state;
    accept(PUT, RANK_0, " # HELP b in 1\nb 1\na{k=\"x 1\"} 2\n");
    accept(PUT, RANK_0, " # HELP b in 2\nb 1\na{k=\"x 1\"} 2\n");
    assert_shown("# HELP b in 2\n");
    accept(PUT, RANK_0, "b 1\na{k=\"x 1\"} 2\n");
    accept(PUT, RANK_1,
           "\xef\xbb\xbf"
           "b -Inf\r\na{k=\"x 1\"} 2.5e3");
    assert_shown("k=\"x 1\",rank=\"1\"} 2500\n");
    assert_shown("rank=\"1\"} -Inf\n");
    assert_true(rig->last_record_size < 64);
    refuse(-EBADMSG, PUT, RANK_1, "b 1 2\na{k=\"x 1\"} 2\n", "timestamps");
    refuse(-EBADMSG, PUT, RANK_1, "b 1\na{k=\"x 1\"} 2x\n", "line 2: ");
}

static void test_restarts_never_lower_a_counter(void **state)
{
    struct rig *rig = *state;
    accept(PUT, RANK_0, "n_total 3\n");
    accept(PUT, RANK_0, "n_total 5\n");
    accept(PUT, RANK_1, "n_total 2\n");
    assert_sum("n_total 7\n");
    accept(PUT, RANK_0, "n_total NaN\n");
    accept(PUT, RANK_0, "n_total +Inf\n");
    accept(PUT, RANK_0, "n_total 6\n");
    assert_sum("n_total 8\n");
    accept(PUT, RANK_0, "n_total 1\n");
    accept(DELETE, RANK_1, "");
    accept(PUT, RANK_0, "# TYPE n_total counter\nn_total 2\n");
    accept(PUT, RANK_0, "");
    assert_sum("n_total 10\n");
}

static void test_a_gauge_is_the_sum_of_its_groups_without_drift(void **state)
{
    struct rig *rig = *state;
    accept(PUT, RANK_0, "g 2\n");
    accept(PUT, RANK_1, "g 4\n");
    accept(PUT, RANK_0, "g NaN\n");
    assert_sum("g 4 [2 4 6]\n");
    accept(PUT, RANK_0, "g 1e30\n");
    accept(PUT, RANK_1, "g 0.25\n");
    accept(PUT, RANK_0, "g 0.5\n");
    assert_contains(rig_sum(rig, NULL), "g 0.75 ");
    assert_int_equal(jm_gateway_expire(rig->gateway, NULL, rig->time + 1), 2);
    assert_contains(rig_sum(rig, rig->ended), "g 0.75 ");
    assert_string_equal(rig_sum(rig, NULL), "");
}

#define HISTOGRAM(bound, low, all, sum)                                                     \
    "# TYPE h histogram\nh_bucket{le=\"" #bound "\"} " #low "\nh_bucket{le=\"+Inf\"} " #all \
    "\nh_sum " #sum "\nh_count " #all "\n"

static void test_distributions_restart_as_a_whole(void **state)
{
    struct rig *rig = *state;
    accept(PUT, RANK_0, HISTOGRAM(1, 1, 3, 10));
    accept(PUT, RANK_0, HISTOGRAM(1, 2, 4, 11));
    assert_sum("h sum 11 1:2 inf:2\n");
    accept(PUT, RANK_0, HISTOGRAM(1, 1, 9, 50));
    accept(PUT, RANK_0, HISTOGRAM(1, 7, 2, 60));
    accept(PUT, RANK_1, HISTOGRAM(2, 1, 1, NaN));
    assert_sum("h sum 61 1:3 2:1 inf:10\n");
    accept(PUT, "job=b", "# TYPE s summary\ns{quantile=\"0.5\"} NaN\ns_sum 4\ns_count 3\n");
    accept(PUT, "job=b", "# TYPE s summary\ns{quantile=\"0.5\"} 1\ns_sum 9\ns_count 2\n");
    assert_string_equal(rig_sum(rig, jm_gateway_job(rig->gateway, "b")), "s_count 5\ns_sum 13\n");
}

static void test_creation_times_are_not_summed(void **state)
{
    struct rig *rig = *state;
    accept(PUT, RANK_0, "files_created 2\nn_created 1800000000\nn_total 1\n");
    assert_sum("n_total 1\nfiles_created 2 [2 2 2]\n");
}

static void test_merging_takes_deltas(void **state)
{
    struct rig *rig = *state;
    accept(MERGE, "job=a", "n_total{k=\"b\"} 5\n# TYPE g gauge\ng 5\nu 5\n" HISTOGRAM(2, 1, 3, 10));
    accept(MERGE, "job=a",
           "n_total{k=\"b\"} 3\n# TYPE g gauge\ng 3\nu -2\n" HISTOGRAM(2, 1, 1, -1));
    accept(MERGE, "job=a", "n_total{k=\"a\"} 1\n" HISTOGRAM(1, 1, 2, 4));
    refuse(-EBADMSG, MERGE, "job=a", "u 1\nn_total -1\n", "line 2: n_total");
    refuse(-EBADMSG, MERGE, "job=a", "u NaN\n", "line 1: u: a delta must be finite");
    refuse(-EBADMSG, MERGE, "job=a", "# TYPE u counter\nu 1\n", "was pushed as untyped");
    assert_sum("n_total{k=\"a\"} 1\nn_total{k=\"b\"} 8\ng 3 [3 4 5]\nu 3 [3 4 5]\nh sum 13 1:1 2:2 "
               "inf:3\n");
    assert_shown("le=\"1\"} 1\nh_bucket{instance=\"\",job=\"a\",le=\"2\"} 3\n"
                 "h_bucket{instance=\"\",job=\"a\",le=\"+Inf\"} 6\n");
}

static void test_a_native_histogram_is_kept_and_counted(void **state)
{
    struct rig *rig = *state;
    struct jm_metric metric = {.has_sum = true,
                               .has_count = true,
                               .sum.value = 2,
                               .count.value = 3,
                               .native = "\x28\x06\x38\x03", /* Schema 3, and a zero count of 3. */
                               .native_size = 4};
    struct jm_buffer body = {0};
    page_write_family(JM_WIRE_PROTOBUF,
                      &(struct jm_family){"h", NULL, JM_METRIC_HISTOGRAM, &metric, 1, 0}, &body);
    assert_int_equal(rig_push_as(rig, PUT, "job=a", JM_WIRE_PROTOBUF, body.data, body.size), 0);
    rig_replay(rig);
    rig_snapshot(rig);
    rig_replay(rig);
    assert_contains(rig_state(rig), "native of 4 bytes");
    assert_sum("h sum 2 inf:3\n");
    assert_int_equal(rig_push_as(rig, MERGE, "job=a", JM_WIRE_PROTOBUF, body.data, body.size),
                     -EBADMSG);
    jm_buffer_free(&body);
}

static void test_limits_are_named_and_spare_what_is_there(void **state)
{
    struct rig *rig = *state;
    jm_gateway_set_limits(rig->gateway, (struct jm_gateway_limits){2, 3, SIZE_MAX});
    accept(PUT, RANK_0, "x 1\ny 1\n");
    size_t bytes = jm_gateway_size(rig->gateway).bytes;
    refuse(-EDQUOT, PUT, RANK_1, "x 1\n", "max-series-per-job is 2");
    refuse(-EDQUOT, PUT, "job=b", "x 1\nz 1\n", "max-series is 3");
    assert_int_equal(jm_gateway_size(rig->gateway).bytes, bytes);
    accept(PUT, "job=b", "x 1\n");
    accept(PUT, RANK_1, "");
    refuse(-EDQUOT, PUT, "job=a", "", "more groups than max-series-per-job");
    accept(PUT, RANK_0, "a 1\nb 1\n");
    accept(PUT, RANK_0, "c 1\nd 1\n");
    accept(PUT, RANK_0, "e 1\nf 1\n");
    refuse(-EDQUOT, PUT, RANK_0, "g 1\n", "4 times max-series-per-job");
    jm_gateway_set_limits(rig->gateway, (struct jm_gateway_limits){9, 9, bytes});
    refuse(-EDQUOT, PUT, "job=c", "", "max-push-memory");
    accept(PUT, "job=b", "x 2\n");
}

static void test_short_jobs_take_bounded_memory_and_stay_in_the_total(void **state)
{
    struct rig *rig = *state;
    size_t first_half = 0, second_half = 0, jobs = 4 * (size_t)JM_GW_RETAINED_MAX;
    for (size_t i = 0; i < jobs; i++) {
        char body[80];
        snprintf(body, sizeof body, "all_total 1\nown_total{run=\"%06zu\"} 1\ng 1\n", i);
        accept(PUT, "job=a", body);
        accept(DELETE, "job=a", "");
        assert_int_equal(jm_gateway_forget(rig->gateway, rig->ended), 0);
        jm_buffer_truncate(&rig->log, 0);
        size_t bytes = jm_gateway_size(rig->gateway).bytes;
        size_t *most = i < jobs / 2 ? &first_half : &second_half;
        *most = bytes > *most ? bytes : *most;
    }
    assert_true(second_half <= first_half + 1000);
    rig_snapshot(rig);
    rig_replay(rig);
    assert_contains(rig_sum(rig, NULL), "all_total 65536\n");
    assert_contains(rig_sum(rig, NULL), "own_total{run=\"050000\"} 1\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        rig_test(test_put_replaces_the_group_and_post_its_families),
        rig_test(test_the_key_overrides_the_body),
        rig_test(test_a_refusal_sets_only_the_failure_time),
        rig_test(test_conflicts_between_groups),
        rig_test(test_a_known_form_is_read_as_the_parser_would),
        rig_test(test_restarts_never_lower_a_counter),
        rig_test(test_a_gauge_is_the_sum_of_its_groups_without_drift),
        rig_test(test_distributions_restart_as_a_whole),
        rig_test(test_creation_times_are_not_summed),
        rig_test(test_merging_takes_deltas),
        rig_test(test_a_native_histogram_is_kept_and_counted),
        rig_test(test_limits_are_named_and_spare_what_is_there),
        rig_test(test_short_jobs_take_bounded_memory_and_stay_in_the_total),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
