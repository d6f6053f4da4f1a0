/* From a cluster's objects to a job's attempts, goodput and report. */
#include <stdio.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "store/archive.h"
#include "support/made_cluster.h"
#include "support/made_job.h"
#include "support/testing.h"

#define JOB "PyTorchJob/j"
#define TWO_WORKERS ",'spec':{'pytorchReplicaSpecs':{'Master':{},'Worker':{'replicas':1}}}"
#define SAYS(type) ",'status':{'conditions':[{'type':'" type "','status':'True'}]}"
#define READY "'phase':'Running','conditions':[{'type':'Ready','status':'True'}]"
#define READY_SINCE(time)                                                                   \
    "'phase':'Running','conditions':[{'type':'Ready','status':'True','lastTransitionTime':" \
    "'2027-01-15T08:" time "Z'}]"
#define ENDED(code, reason)                                                           \
    "'phase':'Failed','containerStatuses':[{'state':{'terminated':{'exitCode':" #code \
    ",'reason':'" reason "'}}}]"
#define TARGET(reason)                                                                             \
    "'phase':'Running','conditions':[{'type':'DisruptionTarget','status':'True','reason':'" reason \
    "'}]"
#define TERMINATING ",'deletionTimestamp':'2027-01-15T09:00:00Z'"

static struct made_cluster c;

/* Pod/a is on the node na. */
static void see_pod(double time, enum jm_kube_change change, const char *what, const char *metadata,
                    const char *status)
{
    char rest[1024];
    c.now = time;
    snprintf(rest, sizeof rest, ",'spec':{'nodeName':'n%c'},'status':{%s}", what[4], status);
    cluster_see(&c, change, what, JOB, metadata, rest);
}

static void add_ready(double time, const char *what)
{
    c.created = time;
    see_pod(time, JM_KUBE_ADDED, what, "", READY);
}

static void see_job(double time, enum jm_kube_change change, const char *rest)
{
    c.now = time;
    cluster_see(&c, change, JOB, NULL, "", rest);
}

static void see_node(double time, enum jm_kube_change change, const char *what, const char *ready)
{
    char rest[256];
    c.now = time;
    snprintf(rest, sizeof rest, ",'status':{'conditions':[{'type':'Ready','status':'%s'}]}", ready);
    cluster_see(&c, change, what, NULL, ",'labels':{'karpenter.sh/nodepool':'p'}", rest);
}

/* It is created at 10, and has both its pods from 30. */
static int setup(void **state)
{
    cluster_open(&c, "");
    cluster_list_nothing(&c);
    c.created = 10;
    see_job(10, JM_KUBE_ADDED, TWO_WORKERS);
    add_ready(20, "Pod/a");
    add_ready(30, "Pod/b");
    return scratch_setup(state);
}

static int teardown(void **state)
{
    cluster_close(&c);
    return scratch_teardown(state);
}

static void save(const char *state_dir, double time)
{
    struct jm_profile profile;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    c.now = time;
    struct jm_kube_job_view job = cluster_job(&c, JOB);
    jm_watched_copy(&profile.watched, &job.watched);
    profile.beat_time = job.watched.time;
    jm_profile_set_bare_run(&profile, !jm_watched_has_ended(&job.watched));
    jm_profile_encode(&profile, &bytes);
    assert_int_equal(
        jm_archive_save(state_dir, "ns/j", JM_WATCHED_LAUNCH ".k", bytes.data, bytes.size, NULL),
        0);
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
}

static struct json_object *report_at(const char *state_dir, double time)
{
    save(state_dir, time);
    return made_report(state_dir, "ns/j", time);
}

static void test_a_healthy_job_has_its_share_and_no_finding(void **state)
{
    struct json_object *report = report_at(*state, 110);
    assert_near(
        cluster_series(&c, "scheduling_goodput", "jobid=\"ns/j\",kind=\"PyTorchJob\",name=\"j\","),
        0.8, 1e-9);
    assert_string_equal(text_at(report, "/job/state"), "running");
    assert_near(number_at(report, "/attempts/0/queued_seconds"), 20, 1e-6);

    /* The operator's clean-up is heard of before the job's end. */
    see_pod(209, JM_KUBE_MODIFIED, "Pod/a", "", "'phase':'Succeeded'");
    see_pod(210, JM_KUBE_MODIFIED, "Pod/b", TERMINATING, READY);
    see_pod(210, JM_KUBE_DELETED, "Pod/b", TERMINATING, ENDED(143, "Error"));
    see_job(210, JM_KUBE_MODIFIED, TWO_WORKERS SAYS("Succeeded"));
    report = report_at(*state, 999);
    assert_string_equal(text_at(report, "/job/state"), "completed");
    assert_string_equal(text_at(report, "/attempts/0/state"), "completed");
    assert_near(number_at(report, "/job/attempts"), 1, 0);
    assert_near(number_at(report, "/kubernetes/scheduling_goodput"), 0.9, 1e-6);
    assert_int_equal(jm_json_length(member_at(report, "/findings")), 0);
    assert_contains(made_text(report, false), "all pods ready");
}

static void test_each_way_to_lose_a_pod_is_one_finding(void **state)
{
    static const struct {
        const char *metadata, *status, *cause;
    } cases[] = {
        {"", ENDED(137, "OOMKilled"), "out_of_memory"},
        {"",
         READY ",'containerStatuses':[{'restartCount':1,'state':{'running':{}},'lastState':"
               "{'terminated':{'exitCode':137,'reason':'OOMKilled'}}}]",
         "out_of_memory"},
        {"",
         "'phase':'Running','containerStatuses':[{'state':{'waiting':{}},'lastState':"
         "{'terminated':{'exitCode':137,'reason':'OOMKilled'}}}]",
         "out_of_memory"},
        {"", "'phase':'Failed','reason':'Evicted','message':'low on memory'", "preempted"},
        {TERMINATING, TARGET("PreemptionByScheduler"), "preempted"},
        {TERMINATING, TARGET("EvictionByEvictionAPI"), "preempted"},
        {TERMINATING, TARGET("DeletionByTaintManager"), "node_lost"},
        {"", ENDED(1, "Error"), "rank_failed"},
        {"", "'phase':'Failed'", "rank_failed"},
        {TERMINATING, READY, ""},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        see_pod(100, JM_KUBE_MODIFIED, "Pod/b", cases[i].metadata, cases[i].status);
        /* The other pod follows, and the operator tells of it later still. */
        see_pod(101, JM_KUBE_MODIFIED, "Pod/a", "", ENDED(1, "Error"));
        see_job(102, JM_KUBE_MODIFIED, TWO_WORKERS SAYS("Restarting"));
        see_pod(103, JM_KUBE_DELETED, "Pod/a", "", ENDED(1, "Error"));
        add_ready(120, "Pod/a#2");
        if (i != 1) {
            see_pod(125, JM_KUBE_DELETED, "Pod/b", cases[i].metadata, cases[i].status);
            add_ready(130, "Pod/b#2");
        }
        struct json_object *report = report_at(*state, 210);
        assert_string_equal(text_at(report, "/findings/0/cause"), cases[i].cause);
        assert_null(member_at(report, "/findings/1"));
        /* The container that was back at once made a whole attempt of a second. */
        assert_near(number_at(report, "/goodput/disruptions"), i == 1 ? 2 : 1, 0);
        assert_near(number_at(report, "/goodput/pending_seconds"), i == 1 ? 39 : 50, 1e-6);
        assert_near(number_at(report, "/goodput/goodput_percent"), i == 1 ? 80.5 : 75, 1e-6);
        made_text(report, true);
        teardown(state);
        setup(state);
    }
}

static void test_a_lost_nodes_pod_that_fails_much_later_is_no_new_attempt(void **state)
{
    see_node(40, JM_KUBE_ADDED, "Node/na", "True");
    see_node(40, JM_KUBE_ADDED, "Node/nb", "True");
    see_node(100, JM_KUBE_DELETED, "Node/nb", "True");
    see_pod(105, JM_KUBE_MODIFIED, "Pod/b", "", READY);
    assert_int_equal(cluster_job(&c, JOB).watched.state, JM_WATCHED_RESTARTING);
    see_pod(110, JM_KUBE_MODIFIED, "Pod/b", TERMINATING, READY);
    see_node(120, JM_KUBE_ADDED, "Node/nc", "True");
    add_ready(130, "Pod/c");
    see_pod(140, JM_KUBE_DELETED, "Pod/b", TERMINATING, ENDED(137, "Error"));
    struct json_object *report = report_at(*state, 200);
    assert_near(number_at(report, "/job/attempts"), 2, 0);
    assert_string_equal(text_at(report, "/findings/0/cause"), "node_lost");
    assert_string_equal(text_at(report, "/findings/0/host"), "nb");

    see_node(200, JM_KUBE_MODIFIED, "Node/na", "False");
    struct jm_kube_pool_view pool;
    assert_true(jm_kube_pool(c.kube, 0, CLUSTER_EPOCH + 240, &pool));
    assert_near(pool.availability, 0.8, 1e-9);
    assert_near(pool.interruptions[JM_LOSS_deleted] + pool.interruptions[JM_LOSS_not_ready], 2, 0);
    assert_near(pool.recovery_seconds, 20, 1e-9);
}

static void test_a_reason_that_comes_after_the_jobs_failure(void **state)
{
    see_job(100, JM_KUBE_MODIFIED, TWO_WORKERS SAYS("Failed"));
    see_pod(100.5, JM_KUBE_MODIFIED, "Pod/b", "", ENDED(137, "OOMKilled"));
    struct json_object *report = report_at(*state, 500);
    assert_string_equal(text_at(report, "/job/state"), "failed");
    assert_near(number_at(report, "/job/exit_code"), 137, 0);
    assert_string_equal(text_at(report, "/findings/0/cause"), "out_of_memory");
}

static void test_the_pod_that_failed_first_is_named_though_the_job_told_first(void **state)
{
    see_job(100, JM_KUBE_MODIFIED, TWO_WORKERS SAYS("Failed"));
    see_pod(100.5, JM_KUBE_MODIFIED, "Pod/b", "", ENDED(139, "Error"));
    see_pod(101, JM_KUBE_MODIFIED, "Pod/a", "", ENDED(1, "Error"));
    struct json_object *report = report_at(*state, 500);
    assert_string_equal(text_at(report, "/findings/0/cause"), "rank_failed");
    assert_string_equal(text_at(report, "/findings/0/host"), "nb");
    assert_contains(text_at(report, "/findings/0/title"), "Pod b on nb exited with code 139");
    assert_null(member_at(report, "/findings/0/rank"));
    assert_null(member_at(report, "/findings/1"));
}

static void test_a_record_ends_once_a_list_lacks_its_job(void **state)
{
    (void)state;
    c.now = 200;
    struct jm_kube_job_view before = cluster_job(&c, JOB);
    struct jm_watched record;
    jm_watched_copy(&record, &before.watched);
    assert_false(jm_kube_end_if_gone(c.kube, &record));
    cluster_close(&c);
    cluster_open(&c, "");
    assert_false(jm_kube_end_if_gone(c.kube, &record));
    cluster_list_nothing(&c);
    assert_true(jm_kube_end_if_gone(c.kube, &record));
    assert_int_equal(record.state, JM_WATCHED_DELETED);
    assert_near(record.end_time, CLUSTER_EPOCH + 200, 1e-6);
    assert_near(record.ready_seconds, 170, 1e-6);
    jm_watched_free(&record);
}

static void test_a_deleted_job_was_cancelled(void **state)
{
    see_pod(100, JM_KUBE_DELETED, "Pod/a", "", READY);
    see_job(100, JM_KUBE_DELETED, TWO_WORKERS);
    struct json_object *report = report_at(*state, 110);
    assert_string_equal(text_at(report, "/job/state"), "killed");
    assert_string_equal(text_at(report, "/job/end_reason"), "cancelled");
    assert_int_equal(jm_json_length(member_at(report, "/findings")), 0);
    see_pod(111, JM_KUBE_DELETED, "Pod/b", "", READY);
    jm_kube_tick(c.kube, CLUSTER_EPOCH + 1000);
    assert_null(jm_kube_next_job(c.kube, NULL));
}

static void test_a_job_that_nobody_watches_any_more_is_not_accused(void **state)
{
    save(*state, 100);
    struct json_object *report = made_report(*state, "ns/j", 110);
    assert_near(number_at(report, "/kubernetes/ready_seconds"), 80, 1e-6);
    report = made_report(*state, "ns/j", 500);
    assert_near(number_at(report, "/kubernetes/ready_seconds"), 70, 1e-6);
    assert_null(member_at(report, "/job/state"));
    assert_int_equal(jm_json_length(member_at(report, "/findings")), 0);
    assert_contains(made_text(report, true), "no daemon watches it");
}

/* A new watcher lists the job at 300, with an old pod that failed before. */
static struct jm_watched restart_watcher(struct jm_watched record, const char *job_status)
{
    cluster_close(&c);
    cluster_open(&c, "");
    c.created = 10;
    see_job(300, JM_KUBE_LISTED, job_status);
    jm_kube_list_begin(c.kube, cluster_resource(&c, "Pod"));
    see_pod(300, JM_KUBE_LISTED, "Pod/b#2", "", READY_SINCE("02:10"));
    see_pod(300, JM_KUBE_LISTED, "Pod/a", "", READY_SINCE("00:20"));
    if (record.state)
        see_pod(300, JM_KUBE_LISTED, "Pod/b", "", ENDED(137, "OOMKilled"));
    jm_kube_list_end(c.kube, cluster_resource(&c, "Pod"), true, CLUSTER_EPOCH + 300);
    assert_true(cluster_job(&c, JOB).needs_recall);
    jm_kube_recall(c.kube, jm_kube_find_job(c.kube, JOB), &record, CLUSTER_EPOCH + 300);
    return cluster_job(&c, JOB).watched;
}

static void test_a_new_watcher_carries_on_from_the_record_or_the_stamps(void **state)
{
    (void)state;
    see_pod(100, JM_KUBE_MODIFIED, "Pod/b", "", ENDED(137, "OOMKilled"));
    add_ready(130, "Pod/b#2");
    c.now = 200;
    struct jm_kube_job_view before = cluster_job(&c, JOB);
    struct jm_watched record;
    jm_watched_copy(&record, &before.watched);
    struct jm_watched after = restart_watcher(record, TWO_WORKERS);
    assert_int_equal(after.stay_count, 2);
    assert_near(after.ready_seconds, 70 + 170, 1e-6);
    assert_near(restart_watcher(JM_NOT_WATCHED, TWO_WORKERS).ready_seconds, 170, 1e-6);
    assert_true(isnan(restart_watcher(JM_NOT_WATCHED, SAYS("Succeeded")).ready_seconds));
}

static void test_a_job_that_completed_while_nobody_watched_stayed_ready(void **state)
{
    (void)state;
    c.now = 200;
    struct jm_kube_job_view before = cluster_job(&c, JOB);
    struct jm_watched record;
    jm_watched_copy(&record, &before.watched);
    cluster_close(&c);
    cluster_open(&c, "");
    cluster_list_nothing(&c);
    see_job(300, JM_KUBE_LISTED,
            ",'status':{'conditions':[{'type':'Succeeded','status':'True',"
            "'lastTransitionTime':'2027-01-15T08:04:10Z'}]}");
    jm_kube_recall(c.kube, jm_kube_find_job(c.kube, JOB), &record, CLUSTER_EPOCH + 300);
    assert_near(cluster_job(&c, JOB).watched.ready_seconds, 220, 1e-6);
}

static void test_a_pod_replaced_during_a_gap_is_a_restart(void **state)
{
    jm_kube_list_begin(c.kube, cluster_resource(&c, "Pod"));
    see_pod(200, JM_KUBE_LISTED, "Pod/a", "", READY);
    see_pod(200, JM_KUBE_LISTED, "Pod/b#2", "", READY_SINCE("02:10"));
    jm_kube_list_end(c.kube, cluster_resource(&c, "Pod"), true, CLUSTER_EPOCH + 200);
    struct json_object *report = report_at(*state, 210);
    assert_near(number_at(report, "/attempts/1/start_time"), CLUSTER_EPOCH + 130, 1e-6);
    assert_null(member_at(report, "/job/pending"));
}

static void see_set(double time, enum jm_kube_change change, int ready, int restarts)
{
    char rest[512];
    c.now = time;
    snprintf(rest, sizeof rest,
             ",'spec':{'replicatedJobs':[{'name':'init'},{'name':'w','replicas':2,'template':{"
             "'spec':{'parallelism':4}}}]},'status':{'restarts':%d,'replicatedJobsStatus':["
             "{'name':'init','succeeded':1},{'name':'w','ready':%d}]}",
             restarts, ready);
    cluster_see(&c, change, "JobSet/s", NULL, "", rest);
}

static void test_a_jobset_is_ready_by_its_status(void **state)
{
    (void)state;
    c.created = 100;
    see_set(100, JM_KUBE_ADDED, 1, 0);
    see_set(110, JM_KUBE_MODIFIED, 2, 0);
    see_set(150, JM_KUBE_MODIFIED, 2, 1);
    see_set(151, JM_KUBE_MODIFIED, 0, 1);
    see_set(170, JM_KUBE_MODIFIED, 2, 1);
    c.now = 200;
    struct jm_watched set = cluster_job(&c, "JobSet/s").watched;
    assert_int_equal(set.pods, 9);
    assert_near(jm_watched_share(&set, set.ready_seconds), 0.71, 1e-9);
    assert_near(jm_watched_pending_seconds(&set), 30, 1e-6);
    assert_near(jm_watched_interruptions(&set), 1, 0);
}

static void test_a_crash_loop_keeps_a_bounded_record_with_exact_sums(void **state)
{
    for (int i = 0; i < 1000; i++) {
        see_pod(100 + 10 * i, JM_KUBE_MODIFIED, "Pod/b", "",
                "'phase':'Running','containerStatuses':[{'state':{'terminated':{'exitCode':1}}}]");
        see_pod(104 + 10 * i, JM_KUBE_MODIFIED, "Pod/b", "", READY);
    }
    struct json_object *report = report_at(*state, 10100);
    assert_true(jm_json_length(member_at(report, "/attempts")) <= 256);
    assert_near(number_at(report, "/goodput/disruptions"), 1000, 0);
    assert_near(number_at(report, "/goodput/pending_seconds"), 20 + 4000, 1e-3);
}

/* Pods that replace others have the same launch. */
static void test_parts_of_run_fall_into_the_watchers_attempts(void **state)
{
    see_pod(100, JM_KUBE_MODIFIED, "Pod/b", TERMINATING, TARGET("EvictionByEvictionAPI"));
    see_pod(101, JM_KUBE_DELETED, "Pod/a", "", READY);
    add_ready(150, "Pod/c");
    add_ready(150, "Pod/d");
    see_job(200, JM_KUBE_MODIFIED, TWO_WORKERS SAYS("Succeeded"));
    static const char *const hosts[] = {"na", "nb", "nc", "nd"};
    for (int i = 0; i < 4; i++) {
        struct jm_profile part = made_part(1, hosts[i], i < 2 ? 31 : 151, i < 2 ? 102 : 199);
        if (i < 2)
            made_end(&part, 0, JM_RUN_SIGNALLED, 15, 102);
        save_part(*state, "ns/j", &part);
    }
    struct json_object *report = report_at(*state, 500);
    assert_near(number_at(report, "/job/attempts"), 2, 0);
    assert_near(number_at(report, "/job/exit_code"), 0, 0);
    assert_near(number_at(report, "/attempts/1/queued_seconds"), 50, 1e-6);
    assert_string_equal(text_at(report, "/findings/0/cause"), "preempted");
    assert_contains(text_at(report, "/findings/0/evidence"), "evicted it from nb");
}

static void test_the_first_stored_record_still_opens(void **state)
{
    (void)state;
    struct json_object *report =
        made_report(JM_SOURCE_DIR "/tests/fixtures/kubernetes-1", "ml/train", 0);
    assert_string_equal(text_at(report, "/kubernetes/kind"), "PyTorchJob");
    assert_string_equal(text_at(report, "/job/state"), "completed");
    assert_string_equal(text_at(report, "/findings/0/cause"), "out_of_memory");
    assert_near(number_at(report, "/goodput/disruptions"), 1, 0);
}

#define watched_test(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

int main(void)
{
    const struct CMUnitTest tests[] = {
        watched_test(test_a_healthy_job_has_its_share_and_no_finding),
        watched_test(test_each_way_to_lose_a_pod_is_one_finding),
        watched_test(test_a_lost_nodes_pod_that_fails_much_later_is_no_new_attempt),
        watched_test(test_a_reason_that_comes_after_the_jobs_failure),
        watched_test(test_the_pod_that_failed_first_is_named_though_the_job_told_first),
        watched_test(test_a_record_ends_once_a_list_lacks_its_job),
        watched_test(test_a_deleted_job_was_cancelled),
        watched_test(test_a_job_that_nobody_watches_any_more_is_not_accused),
        watched_test(test_a_new_watcher_carries_on_from_the_record_or_the_stamps),
        watched_test(test_a_job_that_completed_while_nobody_watched_stayed_ready),
        watched_test(test_a_pod_replaced_during_a_gap_is_a_restart),
        watched_test(test_a_jobset_is_ready_by_its_status),
        watched_test(test_a_crash_loop_keeps_a_bounded_record_with_exact_sums),
        watched_test(test_parts_of_run_fall_into_the_watchers_attempts),
        cmocka_unit_test(test_the_first_stored_record_still_opens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
