#include "analysis/offenders.h"

#include <stdio.h>

#include "report/offenders.h"
#include "support/made_job.h"
#include "support/testing.h"

static struct jm_offenders offenders;

/* `hosts` is a JSON array. `host` is blamed, unless `cause` is NULL. */
static void add_jobs(int count, const char *hosts, double seconds, const char *cause,
                     const char *host, double lost)
{
    char finding[200] = "", text[600];
    if (cause)
        snprintf(finding, sizeof finding,
                 "{'cause':'%s','scope':'host','memory_share':0.9,'host':'%s','lost_seconds':%g}",
                 cause, host, lost);
    snprintf(
        text, sizeof text,
        "{'job':{'id':'j','size':2},'attempts':[{'hosts':%s,'wall_seconds':%g}],'findings':[%s]}",
        hosts, seconds, finding);
    struct json_object *report = json_tokener_parse(text);
    assert_non_null(report);
    for (int i = 0; i < count; i++)
        assert_int_equal(jm_offenders_add(&offenders, report), 0);
    json_object_put(report);
}

static void expect(const char *worst, const char *excluded, const char *words)
{
    struct json_object *value = json_object_new_object();
    struct jm_buffer list = {0}, text = {0};
    jm_put_offenders(value, &offenders);
    assert_string_equal(text_at(value, "/hosts/0/name"), worst);
    jm_add_excluded(value, &list);
    assert_string_equal(jm_buffer_text(&list), excluded);
    jm_offenders_text(value, &text);
    assert_contains(jm_buffer_text(&text), words);
    jm_buffer_free(&list);
    jm_buffer_free(&text);
    json_object_put(value);
    jm_offenders_free(&offenders);
}

static void test_a_host_is_judged_by_its_use(void **state)
{
    (void)state;
    add_jobs(500, "['busy','c','d']", 100, NULL, NULL, 0);
    add_jobs(5, "['busy','c']", 100, "cpu_contention", "busy", 50);
    add_jobs(3, "['bad','c']", 100, "straggler", "bad", 30);
    expect("bad", "bad", "\n  --exclude=bad\n");
    add_jobs(3, "['a','slow']", 100, "load_imbalance", "slow", 30);
    expect("slow", "slow", "load_imbalance");
}

static void test_once_is_no_habit_but_for_a_broken_gpu(void **state)
{
    (void)state;
    add_jobs(1, "['a','b','c']", 100, "node_lost", "b", 90);
    expect("b", "", "None is a repeat offender.");
    add_jobs(1, "['a','b','c']", 100, "gpu_fault", "c", 0);
    expect("c", "c", "gpu_fault");
}

static void test_a_jobs_own_faults_are_not_its_hosts(void **state)
{
    (void)state;
    add_jobs(3, "['a','b']", 100, "out_of_memory", "b", 100);
    add_jobs(2, "['a','b']", 100, "gpu_idle", "b", 50);
    add_jobs(1, "['a','b']", 100, "memory_pressure", "b", 50);
    expect("a", "", "In 6 jobs, time was lost to 0 of 2 hosts.");
    add_jobs(3, "['a','b','c']", 100, "rank_failed", "a", 100);
    add_jobs(4, "['a','b','c']", 100, "rank_failed", "b", 100);
    add_jobs(2, "['a','b','c']", 100, "rank_failed", "c", 100);
    expect("b", "", "None is");
}

static void test_bad_luck_is_not_excluded(void **state)
{
    (void)state;
    static const char all[] = "['a','b','c','d','e','f','g','h']";
    add_jobs(2, all, 100, "rank_failed", "a", 100);
    add_jobs(1, all, 100, "rank_failed", "b", 100);
    add_jobs(1, all, 100, "rank_failed", "c", 100);
    add_jobs(1, all, 100, "rank_failed", "d", 100);
    expect("a", "", "None is");
}

static void test_a_name_that_a_shell_would_run_is_not_offered(void **state)
{
    (void)state;
    add_jobs(3, "['$(x)','b','c']", 100, "straggler", "$(x)", 50);
    expect("$(x)", "", "3 of 3");
    add_jobs(3, "['n7.hpc.example','b']", 100, "straggler", "n7.hpc.example", 50);
    expect("n7.hpc.example", "n7", "--exclude=n7\n");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_host_is_judged_by_its_use),
        cmocka_unit_test(test_once_is_no_habit_but_for_a_broken_gpu),
        cmocka_unit_test(test_a_jobs_own_faults_are_not_its_hosts),
        cmocka_unit_test(test_bad_luck_is_not_excluded),
        cmocka_unit_test(test_a_name_that_a_shell_would_run_is_not_offered),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
