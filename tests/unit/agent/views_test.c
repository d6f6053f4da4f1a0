#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/views/labels.h"
#include "agent/daemon/views/table.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "store/trace_read.h"
#include "support/fake_daemon.h"
#include "support/testing.h"

#define OBSERVED(job, name) ((struct jm_part_spec){job, name, .owner = JM_NO_OWNER})
#define PUSHED(job, name) ((struct jm_part_spec){job, name, JM_NO_OWNER, .pushed = true})

static struct fake_daemon fake;

static double x_of(const char *job_id)
{
    return job_total(&fake, job_id, JM_SHARE_ALL, "x_total");
}

static double last_traced(const char *dir, const char *job_id)
{
    struct jm_trace_curve curve;
    struct jm_trace_source source = {.state_dir = dir, .job_id = job_id};
    if (jm_trace_read(&source, "x_total", &curve, NULL) < 0)
        return NAN;
    double last = curve.points[curve.count - 1].value;
    jm_trace_curve_free(&curve);
    return last;
}

static void test_job_sums_its_parts_and_keeps_those_that_ended(void **state)
{
    struct fake_part run, pushes;
    fake_daemon_start(&fake, *state, NULL, NULL);
    fake_part_open(&fake, &run, OBSERVED("j", "a.n1"));
    fake_part_open(&fake, &pushes, PUSHED("j", "b.n1"));
    fake_part_set(&run, "x_total", 3);
    fake_part_set(&pushes, "x_total", 4);
    fake_daemon_settle(&fake);
    assert_near(x_of("j"), 7, 0);
    assert_near(archived_total(&fake, "j", "x_total"), 7, 0);
    assert_int_equal(fake.saves, 2);

    fake_part_set(&run, "x_total", 5);
    jm_views_end_part(run.handle);
    fake_daemon_settle(&fake);
    assert_true(run.released && jm_views_job(fake.views, "j")->running);
    assert_int_equal(fake.ends, 1);
    jm_views_end_part(pushes.handle);
    fake_daemon_settle(&fake);
    assert_false(jm_views_job(fake.views, "j")->running);
    assert_int_equal(fake.ends, 1);
    assert_near(x_of("j"), 9, 0);
    assert_near(job_total(&fake, "j", JM_SHARE_NOT_PUSHED, "x_total"), 5, 0);
    assert_near(archived_total(&fake, "j", "x_total"), 9, 0);
    assert_near(last_traced(*state, "j"), 9, 0);
    fake_daemon_stop(&fake);
}

static void test_id_used_again_goes_on_from_the_archive(void **state)
{
    fake_daemon_start(&fake, *state, "job-linger", "0");
    for (int i = 0; i < 2 * JM_PAST_PARTS_APART; i++) {
        char name[32];
        snprintf(name, sizeof name, "%d.n1", i);
        fake_short_job(&fake, "j", name, 1);
    }
    fake_daemon_settle(&fake);
    fake_daemon_settle(&fake);
    assert_null(jm_views_job(fake.views, "j"));
    struct fake_part part;
    fake_part_open(&fake, &part, PUSHED("j", "next.n1"));
    fake_part_set(&part, "x_total", 100);
    assert_false(jm_views_job(fake.views, "j")->whole);
    fake_daemon_settle(&fake);
    assert_true(jm_views_job(fake.views, "j")->whole);
    assert_near(x_of("j"), 100 + 2 * JM_PAST_PARTS_APART, 0);
    jm_views_end_part(part.handle);
    fake_daemon_stop(&fake);
}

static void test_part_opened_again_counts_once(void **state)
{
    struct fake_part parts[4];
    fake_daemon_start(&fake, *state, NULL, NULL);
    /* While its end is unsaved, once it is saved, and in the next daemon. */
    for (size_t i = 0; i < JM_COUNT(parts); i++) {
        if (i == 2)
            fake_daemon_settle(&fake);
        if (i == 3) {
            fake_daemon_stop(&fake);
            fake_daemon_start(&fake, *state, NULL, NULL);
            fake_short_job(&fake, "j", "other.n1", 0);
            fake_daemon_settle(&fake);
            assert_near(x_of("j"), 3, 0);
        }
        fake_part_open(&fake, &parts[i], OBSERVED("j", "a.n1"));
        fake_part_set(&parts[i], "x_total", (double)i + 1);
        jm_views_end_part(parts[i].handle);
        assert_near(x_of("j"), (double)i + 1, 0);
    }
    fake_daemon_settle(&fake);
    assert_near(x_of("j"), 4, 0);
    assert_near(archived_total(&fake, "j", "x_total"), 4, 0);
    for (size_t i = 0; i < JM_COUNT(parts); i++)
        assert_true(parts[i].released);
    fake_daemon_stop(&fake);
}

static void test_other_nodes_parts_stay_out_of_memory(void **state)
{
    fake_daemon_start(&fake, *state, NULL, NULL);
    fake_short_job(&fake, "j", "a.n1", 3);
    fake_daemon_stop(&fake);
    fake_daemon_start(&fake, *state, NULL, NULL);
    fake.daemon.name[1] = '2';
    fake_short_job(&fake, "j", "a.n2", 4);
    fake_daemon_settle(&fake);
    assert_near(x_of("j"), 4, 0);
    assert_near(archived_total(&fake, "j", "x_total"), 7, 0);
    fake_daemon_stop(&fake);
}

static void test_lingering_jobs_are_bounded(void **state)
{
    fake_daemon_start(&fake, *state, NULL, NULL);
    char id[32];
    for (int i = 0; i < 300; i++) {
        snprintf(id, sizeof id, "j%d", i);
        fake_short_job(&fake, id, "a.n1", i);
    }
    fake_daemon_settle(&fake);
    fake_daemon_settle(&fake);
    assert_int_equal(fake.views->by_id.count, 100);
    assert_near(x_of("j299"), 299, 0);
    assert_near(archived_total(&fake, "j7", "x_total"), 7, 0);
    fake_daemon_stop(&fake);
}

struct seen {
    double sum, reported;
};

static void look(void *context, const struct jm_job_reading *reading)
{
    struct seen *seen = context;
    struct jm_series_set set = {0};
    struct json_object *report = NULL;
    jm_job_reading_add_series(reading, &set, NULL);
    jm_report_build(reading->report, JM_REPORT_WHOLE, jm_unix_seconds(), &report, NULL);
    *seen = (struct seen){total_in(&set, "x_total"),
                          jm_json_number(jm_json_get(report, "counters"), "x_total")};
    json_object_put(report);
    jm_series_set_free(&set);
}

static void do_nothing(void *context)
{
    (void)context;
}

static void assert_reading_gives(const char *job_id, double total)
{
    struct seen seen = {NAN, NAN};
    struct jm_archive_task task = {job_id, look, NULL, do_nothing, &seen};
    assert_int_equal(jm_views_read(fake.views, &task), 0);
    assert_true(jm_queue_drain_all(60 * JM_NS_PER_SECOND));
    assert_near(seen.sum, total, 0);
    assert_near(seen.reported, total, 0);
}

static void test_reading_is_up_to_date_without_a_tick(void **state)
{
    struct fake_part part;
    fake_daemon_start(&fake, *state, NULL, NULL);
    fake_short_job(&fake, "j", "a.n1", 3);
    fake_part_open(&fake, &part, PUSHED("j", "b.n1"));
    fake_daemon_settle(&fake);
    fake_part_set(&part, "x_total", 4);
    assert_reading_gives("j", 7);
    assert_near(last_traced(*state, "j"), 7, 0);
    jm_views_end_part(part.handle);
    fake_daemon_stop(&fake);
}

static void test_end_is_held_until_the_archive_takes_it(void **state)
{
    struct fake_part part;
    char path[PATH_MAX];
    put_file(*state, "jobs", "a file where the folder should be");
    fake_daemon_start(&fake, *state, NULL, NULL);
    fake_part_open(&fake, &part, PUSHED("j", "a.n1"));
    fake_part_set(&part, "x_total", 3);
    jm_views_end_part(part.handle);
    fake_daemon_settle(&fake);
    fake_daemon_settle(&fake);
    assert_false(part.released);
    assert_reading_gives("j", 3);

    assert_int_equal(jm_path(path, sizeof path, "%s/jobs", (char *)*state), 0);
    assert_int_equal(unlink(path), 0);
    fake_daemon_settle(&fake);
    assert_true(part.released);
    assert_near(archived_total(&fake, "j", "x_total"), 3, 0);
    fake_daemon_stop(&fake);
}

static void test_part_that_run_saves_is_not_written(void **state)
{
    struct fake_part part;
    fake_daemon_start(&fake, *state, NULL, NULL);
    fake_part_open(&fake, &part, (struct jm_part_spec){"j", "a.n1", .saved_elsewhere = true});
    fake_part_set(&part, "x_total", 3);
    assert_reading_gives("j", 3);
    jm_views_end_part(part.handle);
    fake_daemon_settle(&fake);
    assert_true(part.released);
    assert_near(x_of("j"), 3, 0);
    assert_true(isnan(archived_total(&fake, "j", "x_total")));
    assert_true(isnan(last_traced(*state, "j")));
    fake_daemon_stop(&fake);
}

static void test_spent_budget_holds_up_its_own_lane_alone(void **state)
{
    struct fake_part run, pushes;
    fake_daemon_start(&fake, *state, NULL, NULL);
    fake.views->lanes[JM_LANE_PUSHED].budget.spent_seconds = 1000;
    fake_part_open(&fake, &run, OBSERVED("run", "a.n1"));
    fake_part_open(&fake, &pushes, PUSHED("pushes", "a.n1"));
    fake_part_set(&run, "x_total", 3);
    fake_part_set(&pushes, "x_total", 4);
    fake_daemon_settle(&fake);
    assert_near(archived_total(&fake, "run", "x_total"), 3, 0);
    assert_true(fake.views->lanes[JM_LANE_OBSERVED].budget.spent_seconds > 0);
    assert_int_equal(pushes.readings, 0);

    fake_daemon_stop(&fake);
    assert_near(archived_total(&fake, "pushes", "x_total"), 4, 0);
    assert_false(pushes.released);
    jm_profile_free(&run.profile);
    jm_profile_free(&pushes.profile);
}

static void run_with_totals(const char *dir, double main_total, double node_from, double node_to)
{
    fake_daemon_start(&fake, dir, NULL, NULL);
    jm_series_get(&fake.total, JM_COUNTER, "x_total", NULL)->total = main_total;
    jm_series_get(&fake.node, JM_COUNTER, "x_total", NULL)->total = node_from;
    fake_short_job(&fake, JM_MAIN_VIEW, "a.n1", 1);
    fake_daemon_settle(&fake);
    jm_series_get(&fake.node, JM_COUNTER, "x_total", NULL)->total = node_to;
    fake_daemon_stop(&fake);
}

static void test_own_traces_go_on_across_restarts(void **state)
{
    run_with_totals(*state, 10, 0, 5);
    run_with_totals(*state, 12, 0, 2);
    assert_near(last_traced(fake.daemon.node_dir, JM_MAIN_VIEW), 12, 0);
    assert_near(last_traced(fake.daemon.node_dir, JM_NODE_TRACE), 7, 0);
    assert_near(last_traced(*state, JM_MAIN_VIEW), 1, 0);
    /* A scraped counter does not start again with the daemon. */
    run_with_totals(*state, 12, 9, 11);
    assert_near(last_traced(fake.daemon.node_dir, JM_NODE_TRACE), 11, 0);
}

static void test_dropped_labels_are_summed_over(void **state)
{
    struct fake_part part;
    fake_daemon_start(&fake, *state, "drop-labels", "rank, pid");
    fake_part_open(&fake, &part, OBSERVED("j", "a.n1"));
    fake_part_set(&part, "x_total{pid=\"7\",rank=\"0\"}", 3);
    fake_part_set(&part, "x_total{pid=\"8\",rank=\"1\"}", 4);
    assert_near(x_of("j"), 7, 0);
    jm_views_end_part(part.handle);
    fake_daemon_stop(&fake);
    assert_near(archived_total(&fake, "j", "x_total{pid=\"7\",rank=\"0\"}"), 3, 0);
}

static void test_only_whole_label_names_are_dropped(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"x", "x"},
        {"x{rank=\"1\"}", "x"},
        {"x{a=\"1\",rank=\"1\",z=\"\"}", "x{a=\"1\",z=\"\"}"},
        {"x{local_rank=\"1\",ran=\"2\",ranks=\"3\"}", "x{local_rank=\"1\",ran=\"2\",ranks=\"3\"}"},
        {"x{a=\"\\\",rank=\\\"1\",pid=\"}\\\\\"}", "x{a=\"\\\",rank=\\\"1\"}"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_series_set from = {0}, into = {0};
        jm_series_get(&from, JM_COUNTER, cases[i][0], NULL);
        assert_int_equal(jm_merge_without_labels(&into, &from, ",pid,rank,"), 0);
        assert_string_equal(into.items[0]->key, cases[i][1]);
        jm_series_set_free(&from);
        jm_series_set_free(&into);
    }
}

static void note_code(void *context, int code)
{
    *(int *)context = code;
}

static int post(const char *job_id, uid_t sender, const char *lines)
{
    int code = 1;
    int rc =
        jm_views_post_events(fake.views, job_id, sender, lines, strlen(lines), note_code, &code);
    fake_daemon_settle(&fake);
    return rc < 0 ? rc : code;
}

#define STEP(number, time) "{\"step_count\":" #number ",\"step_start_time\":" #time "}\n"
#define NAMED(name) "{\"job_name\":\"" name "\",\"job_start_time\":990}\n"

static void test_events_give_a_job_its_goodput(void **state)
{
    const char *key = "jobmeter_goodput_seconds_total", *lines = STEP(0, 1000) STEP(1, 1010);
    struct fake_part part;
    int code = 1;
    fake_daemon_start(&fake, *state, NULL, NULL);
    assert_int_equal(post("posted", JM_NO_OWNER, lines), 0);
    assert_near(job_total(&fake, "posted", JM_SHARE_NOT_PUSHED, key), 10, 0);
    assert_int_equal(post("posted", JM_NO_OWNER, STEP(2, 1020)), 0);
    assert_near(job_total(&fake, "posted", JM_SHARE_NOT_PUSHED, key), 20, 0);

    fake_part_open(&fake, &part, OBSERVED("run", "a.n1"));
    part.profile.pushes_only = true;
    assert_int_equal(jm_views_add_events(part.handle, lines, strlen(lines), note_code, &code), 0);
    jm_views_end_part(part.handle);
    fake_daemon_settle(&fake);
    assert_true(code == 0 && part.released);
    assert_near(job_total(&fake, "run", JM_SHARE_ALL, key), 10, 0);
    fake_daemon_stop(&fake);
}

static void test_posted_job_stays_its_users_after_it_has_left_memory(void **state)
{
    const uid_t ann = 61001, bob = 61002;
    fake_daemon_start(&fake, *state, NULL, NULL);
    assert_int_equal(post("anns", ann, NAMED("llama")), 0);
    assert_int_equal(post("anns", bob, STEP(0, 1000)), -EPERM);
    fake_daemon_stop(&fake);

    fake_daemon_start(&fake, *state, NULL, NULL);
    assert_int_equal(post("anns", bob, STEP(0, 1000)), -EPERM);
    assert_int_equal(post("bobs", bob, NAMED("llama")), -EPERM);
    assert_int_equal(post("bobs", bob, NAMED("anns")), -EPERM);
    assert_int_equal(post("bobs", bob, NAMED("mistral")), 0);
    assert_int_equal(post("anns", ann, STEP(0, 1000)), 0);
    assert_int_equal(post("anns-next", ann, NAMED("llama")), 0);
    fake_daemon_stop(&fake);
}

static void test_job_that_runs_takes_its_id_from_one_who_posted_first(void **state)
{
    const uid_t ann = 61001, bob = 61002;
    struct fake_part part;
    fake_daemon_start(&fake, *state, NULL, NULL);
    assert_int_equal(post("j", bob, STEP(0, 1000)), 0);
    fake_part_open(&fake, &part, (struct jm_part_spec){"j", "a.n1", .owner = ann});
    assert_int_equal(jm_set_text(&part.profile.user, "61001"), 0);
    jm_views_end_part(part.handle);
    assert_int_equal(post("j", bob, STEP(1, 1010)), -EPERM);
    assert_int_equal(post("j", ann, STEP(1, 1010)), 0);
    fake_daemon_stop(&fake);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_job_sums_its_parts_and_keeps_those_that_ended),
        scratch_test(test_id_used_again_goes_on_from_the_archive),
        scratch_test(test_part_opened_again_counts_once),
        scratch_test(test_other_nodes_parts_stay_out_of_memory),
        scratch_test(test_lingering_jobs_are_bounded),
        scratch_test(test_reading_is_up_to_date_without_a_tick),
        scratch_test(test_end_is_held_until_the_archive_takes_it),
        scratch_test(test_part_that_run_saves_is_not_written),
        scratch_test(test_spent_budget_holds_up_its_own_lane_alone),
        scratch_test(test_own_traces_go_on_across_restarts),
        scratch_test(test_dropped_labels_are_summed_over),
        cmocka_unit_test(test_only_whole_label_names_are_dropped),
        scratch_test(test_events_give_a_job_its_goodput),
        scratch_test(test_posted_job_stays_its_users_after_it_has_left_memory),
        scratch_test(test_job_that_runs_takes_its_id_from_one_who_posted_first),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
