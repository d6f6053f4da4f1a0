#include <math.h>
#include <string.h>

#include "analysis/probes/diagnosis.h"
#include "analysis/probes/health.h"
#include "base/array.h"
#include "base/buffer.h"
#include "support/testing.h"

/* The rows of the table below leave out what they do not need. */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"

struct run {
    struct jm_probe_health health;
    double time;
};

/* A negative duration is a failure. */
static enum jm_probe_state check(struct run *run, int count, double seconds)
{
    for (int i = 0; i < count; i++)
        jm_probe_health_take(&run->health, run->time++, fabs(seconds), seconds < 0);
    return run->health.state;
}

static struct run learnt(double seconds)
{
    struct run run = {0};
    jm_probe_health_init(&run.health);
    check(&run, 1, 50 * seconds); /* A cold start. */
    assert_string_equal(jm_probe_health_name(&run.health), "learning");
    check(&run, 80, seconds);
    assert_near(run.health.baseline_seconds, seconds, 1e-9);
    return run;
}

static void test_slowness_must_last_and_is_never_learnt(void **state)
{
    (void)state;
    struct run run = learnt(0.2);
    assert_int_equal(check(&run, 4, 0.4), JM_PROBE_OK);
    assert_int_equal(check(&run, 6, 0.2), JM_PROBE_OK);
    double start = run.time;
    assert_int_equal(check(&run, 5000, 0.4), JM_PROBE_SLOW);
    assert_near(run.health.trouble_time, start, 0);
    assert_near(run.health.delay_seconds, 1000, 1e-6);
    assert_int_equal(check(&run, 4, 0.2), JM_PROBE_SLOW);
    assert_int_equal(check(&run, 1, 0.2), JM_PROBE_OK);
    run = learnt(0.001);
    assert_int_equal(check(&run, 20, 0.02), JM_PROBE_OK);
}

static void test_failing_takes_the_place_of_slow_and_gives_it_back(void **state)
{
    (void)state;
    struct run run = learnt(0.2);
    assert_int_equal(check(&run, 6, 1), JM_PROBE_SLOW);
    assert_int_equal(check(&run, 2, -1), JM_PROBE_SLOW);
    assert_int_equal(check(&run, 1, -1), JM_PROBE_FAILING);
    assert_int_equal(check(&run, 4, 1), JM_PROBE_FAILING);
    assert_int_equal(check(&run, 1, 1), JM_PROBE_SLOW);
}

static void test_a_creep_is_caught_and_a_lasting_change_is_relearnt(void **state)
{
    (void)state;
    struct run run = learnt(0.2);
    run.health.relearn_seconds = 1000;
    for (int i = 0; i < 600; i++)
        check(&run, 1, 0.2 * (1 + i / 600.0));
    assert_int_equal(run.health.state, JM_PROBE_SLOW);
    assert_int_equal(check(&run, 1000, 0.4), JM_PROBE_OK);
    assert_near(run.health.baseline_seconds, 0.4, 1e-9);

    jm_probe_health_init(&run.health);
    run.health.limit_seconds = 0.3;
    run.health.relearn_seconds = 10;
    assert_int_equal(check(&run, 100, 0.4), JM_PROBE_SLOW);
}

static void test_a_noisy_healthy_service_raises_nothing(void **state)
{
    (void)state;
    for (uint64_t seed = 1; seed <= 50; seed++) {
        struct run run = {0};
        uint64_t bits = seed;
        jm_probe_health_init(&run.health);
        for (int i = 0; i < 2000; i++) {
            double seconds = 0.1 + (double)random_below(&bits, 100) / 1000;
            uint64_t luck = random_below(&bits, 1000);
            assert_int_equal(check(&run, 1,
                                   luck < 3    ? -1
                                   : luck < 30 ? 10 * seconds
                                               : seconds),
                             JM_PROBE_OK);
        }
    }
}

/* The service is pid 10 on port 80, with the child 11. */
struct moment {
    const char *processes; /* On GPU 0, of 80 bytes. */
    double busy, used;
    const char *gpu, *service; /* More members of each. */
    double waiting, throttled; /* Seconds each second, beside 0.2 s of CPU time. */
};
#define ON(pid, use, memory) \
    "{'pid':" #pid ",'name':'p" #pid "','utilization_ratio':" #use ",'memory_bytes':" #memory "}"
#define OWN ON(10, 0.2, 4)
#define CALM        \
    {               \
        OWN, 0.2, 4 \
    }

enum symptom {
    SLOW,
    FAILING,
    TIMED_OUT,
    SAYS_OOM,
    SAYS_GPU_OOM,
};

struct story {
    const char *title;
    enum symptom symptom;
    const char *blamed; /* "cause:pid", or "". */
    struct moment usual, now;
    bool whole_host, cleared;
};

static struct json_object *look_of(const struct moment *moment, int time)
{
    struct jm_buffer text = {0};
    jm_buffer_printf(&text,
                     "{'time':%d,'services':[{'port':80,'listening':true,'pid':10,'name':'p10',"
                     "'owners':[10],'children':[11],'cpu_seconds':%g,'wait_seconds':%g,"
                     "'throttled_seconds':%g%s}],'gpus':[{'uuid':'A','index':0,"
                     "'memory_total_bytes':80,'utilization_ratio':%g,'memory_used_bytes':%g,"
                     "'processes':[%s]%s}]}",
                     time, 0.2 * time, moment->waiting * time, moment->throttled * time,
                     moment->service ? moment->service : "", moment->busy, moment->used,
                     moment->processes, moment->gpu ? moment->gpu : "");
    struct json_object *look = json_tokener_parse(text.data);
    assert_non_null(look);
    jm_buffer_free(&text);
    return look;
}

static struct json_object *tell(const struct story *story)
{
    struct jm_looks looks = {0};
    for (int time = story->usual.processes ? 0 : 6; time < 9; time++) {
        jm_looks_add(&looks, look_of(time < 6 ? &story->usual : &story->now, time), time);
        jm_looks_judge(&looks, time + 0.5, time < 6);
    }
    struct jm_probe_place place = {.host = "n1",
                                   .port = story->whole_host ? 0 : 80,
                                   .caller = -1,
                                   .looks = &looks,
                                   .cleared = story->cleared};
    struct json_object *result = jm_probe_diagnose(
        &(struct jm_probe_case){.symptom = "it is unwell",
                                .failing = story->symptom != SLOW,
                                .timed_out = story->symptom == TIMED_OUT,
                                .shortage = story->symptom == SAYS_GPU_OOM ? JM_SHORT_OF_GPU_MEMORY
                                            : story->symptom == SAYS_OOM   ? JM_SHORT_OF_MEMORY
                                                                           : JM_SHORT_OF_NOTHING,
                                .delay_seconds = 0.5,
                                .interval_seconds = 1,
                                .lost_seconds = 7,
                                .places = &place,
                                .place_count = 1});
    jm_looks_free(&looks);
    return result;
}

/* clang-format off */
#define TAKEN {OWN "," ON(20, 0.8, 1), 1, 5}
#define FILLED {OWN "," ON(20, 0, 75), 0.2, 79}
#define RIVAL ",'rival':{'pid':30,'name':'p30','cores':0.9}"
static const struct story stories[] = {
    {"a newcomer takes the GPU", SLOW, "gpu_contention:20", CALM, TAKEN},
    {"so much that checks time out", TIMED_OUT, "gpu_contention:20", CALM, TAKEN},
    {"which does not explain errors", FAILING, "", CALM, TAKEN},
    {"an idle lodger wakes beside a busier one", SLOW, "gpu_contention:21",
     {OWN "," ON(20, 0.45, 1) "," ON(21, 0, 1), 0.65, 6},
     {OWN "," ON(20, 0.45, 1) "," ON(21, 0.35, 1), 1, 6}},
    {"the driver gives no process's use", SLOW, "gpu_contention:20",
     {"{'pid':10}", 0.2, 4}, {"{'pid':10},{'pid':20}", 1, 5}},
    {"nor is anybody new", SLOW, "",
     {"{'pid':10},{'pid':20}", 0.2, 4}, {"{'pid':10},{'pid':20}", 1, 5}},
    {"but one has grown", SLOW, "gpu_contention:20",
     {"{'pid':10},{'pid':20,'memory_bytes':1}", 0.2, 4},
     {"{'pid':10},{'pid':20,'memory_bytes':3}", 1, 6}},
    {"its figures leave the newcomer's work out", SLOW, "gpu_contention:20", CALM,
     {OWN "," ON(20, 0, 1), 1, 5}},
    {"the newcomer idles while the service works", SLOW, "", CALM,
     {ON(10, 1, 4) "," ON(20, 0, 1), 1, 5}},
    {"an idle child wakes beside the service", SLOW, "gpu_contention:11",
     {OWN "," ON(11, 0, 1), 0.2, 5}, {OWN "," ON(11, 0.8, 1), 1, 5}},
    {"a child does the service's work", SLOW, "gpu_contention:20",
     {ON(11, 0.2, 4), 0.2, 4}, {ON(11, 0.2, 4) "," ON(20, 0.8, 1), 1, 5}},
    {"the GPU was always that busy", SLOW, "", TAKEN, TAKEN},
    {"the service itself keeps it busy", SLOW, "", CALM, {ON(10, 1, 4), 1, 4}},
    {"its child does", SLOW, "", {ON(11, 0.2, 4), 0.2, 4}, {ON(11, 1, 4), 1, 4}},
    {"the service does not use it", SLOW, "", {"", 0, 0}, {ON(20, 1, 1), 1, 1}},
    {"the GPU has room for both", SLOW, "", CALM, {OWN "," ON(20, 0.3, 1), 0.5, 5}},
    {"asked directly, the service is well", SLOW, "", CALM, TAKEN, .cleared = true},
    {"only the host is known", SLOW, "gpu_contention:20", CALM, TAKEN, .whole_host = true},
    {"and nothing ran on its GPU", SLOW, "", {"", 0, 0}, {ON(20, 1, 1), 1, 1}, .whole_host = true},
    {"the driver has other pids", SLOW, "gpu_contention:20",
     {ON(900, 0.2, 4), 0.2, 4},
     {ON(900, 0.2, 4) "," ON(20, 0.8, 1), 1, 5, .service = ",'opens_gpu':true"}},

    {"a newcomer fills the memory", FAILING, "gpu_memory_exhausted:20", CALM, FILLED},
    {"which does not explain slowness", SLOW, "", CALM, FILLED},
    {"it was always that full", FAILING, "", FILLED, FILLED},
    {"but the service says so", SAYS_GPU_OOM, "gpu_memory_exhausted:20", FILLED, FILLED},
    {"it never worked", SAYS_GPU_OOM, "gpu_memory_exhausted:20", {0}, {ON(20, 0, 79), 0, 79}},
    {"the service was pushed off", FAILING, "gpu_memory_exhausted:20", CALM, {ON(20, 0, 79), 0, 79}},
    {"it never used that GPU", FAILING, "", {"", 0, 0}, {ON(20, 0, 79), 0, 79}},
    {"but says that it lacks memory", SAYS_OOM, "gpu_memory_exhausted:20", {"", 0, 0},
     {ON(20, 0, 79), 0, 79}},
    {"of a kind that has not changed", SAYS_OOM, "", FILLED, FILLED},
    {"the last straw is not the largest", FAILING, "gpu_memory_exhausted:21",
     {OWN "," ON(20, 0, 60), 0.2, 64}, {OWN "," ON(20, 0, 60) "," ON(21, 0, 15), 0.2, 79}},
    {"the service leaks", FAILING, "gpu_memory_exhausted:10",
     {OWN "," ON(20, 0, 9), 0.2, 13}, {ON(10, 0.2, 70) "," ON(20, 0, 9), 0.2, 79}},
    {"its worker does", FAILING, "gpu_memory_exhausted:11", {ON(11, 0.2, 4), 0.2, 4},
     {ON(11, 0.2, 79), 0.2, 79}},

    {"heat slows it", SLOW, "gpu_throttled:-", {OWN, 0.2, 4, ",'slowed':0,'clock_hertz':2e9"},
     {OWN, 0.2, 4, ",'slowed':1,'clock_hertz':1e9"}},
    {"a serious Xid", FAILING, "gpu_fault:-", CALM, {"", 0, 0, ",'xid':{'xid':79,'time':6}"}},
    {"an old one", FAILING, "", {OWN, 0.2, 4, ",'xid':{'xid':94,'time':0}"},
     {OWN, 0.2, 4, ",'xid':{'xid':94,'time':0}"}},

    {"a rival takes the CPU", SLOW, "cpu_contention:30", CALM, {OWN, 0.2, 4, "", RIVAL, 0.4}},
    {"the service has always waited", SLOW, "", {OWN, 0.2, 4, "", "", 0.4},
     {OWN, 0.2, 4, "", RIVAL, 0.4}},
    {"too little to explain it", SLOW, "", CALM, {OWN, 0.2, 4, "", RIVAL, 0.1}},
    {"its quota runs out", SLOW, "cpu_throttled:-", CALM, {OWN, 0.2, 4, "", RIVAL, 0.4, 0.4}},
};
/* clang-format on */

static void test_only_what_changed_and_is_needed_is_blamed(void **state)
{
    (void)state;
    for (size_t i = 0; i < JM_COUNT(stories); i++) {
        struct json_object *result = tell(&stories[i]), *findings = jm_json_get(result, "findings");
        struct jm_buffer blamed = {0};
        for (size_t f = 0; f < jm_json_length(findings); f++) {
            struct json_object *finding = jm_json_at(findings, f);
            struct json_object *pid = jm_json_get(jm_json_get(finding, "process"), "pid");
            jm_buffer_printf(&blamed, "%s:%s", jm_json_text(finding, "cause"),
                             pid ? json_object_get_string(pid) : "-");
            assert_near(jm_json_number(finding, "lost_seconds"), 7, 0);
            assert_contains(jm_json_text(finding, "evidence"), "n1");
            assert_null(strstr(json_object_get_string(finding), "nan"));
        }
        if (strcmp(jm_buffer_text(&blamed), stories[i].blamed) != 0)
            fail_msg("%s: %s", stories[i].title, json_object_get_string(result));
        jm_buffer_free(&blamed);
        json_object_put(result);
    }
}

static void test_a_harmless_change_is_usual_after_three_checks_however_rare_looks_are(void **state)
{
    (void)state;
    struct jm_looks looks = {0};
    for (int time = 0; time < 43; time++) {
        if (time % 10 == 0)
            jm_looks_add(&looks,
                         look_of(time < 40 ? &(struct moment)CALM : &(struct moment)TAKEN, time),
                         time);
        jm_looks_judge(&looks, time + 0.5, true);
        assert_near(jm_looks_gpu_value(&looks.usual, "A", "utilization_ratio"), time < 42 ? 0.2 : 1,
                    0);
        if (time >= 10)
            assert_near(jm_looks_service_rate(&looks.usual, 80, "cpu_seconds"), 0.2, 1e-9);
    }
    jm_looks_free(&looks);
}

static void test_a_host_that_is_out_of_sight_is_said_to_be(void **state)
{
    (void)state;
    struct jm_looks front = {0}, back = {0};
    jm_looks_add(&back, look_of(&(struct moment)CALM, 0), 0);
    jm_looks_judge(&back, 1, true);
    jm_looks_forget_recent(&back);
    struct jm_probe_place places[] = {
        {"balancer", 443, -1, &front, .unseen = "it is no node"},
        {"n2", 80, 0, &back, .down = true, .unseen = "it is down"},
    };
    struct json_object *result = jm_probe_diagnose(&(struct jm_probe_case){
        .symptom = "it fails", .failing = true, .places = places, .place_count = 2});
    struct json_object *finding = jm_json_at(jm_json_get(result, "findings"), 0);
    assert_string_equal(jm_json_text(finding, "cause"), "node_lost");
    assert_string_equal(jm_json_text(finding, "host"), "n2");
    assert_int_equal(jm_json_length(jm_json_get(result, "chain")), 4);
    assert_int_equal(jm_json_length(jm_json_get(result, "unchecked")), 2);
    json_object_put(result);
    jm_looks_free(&back);
}

static void test_errors_that_speak_of_gpu_memory(void **state)
{
    (void)state;
    assert_int_equal(jm_shortage_in("torch.OutOfMemoryError: CUDA out of memory."),
                     JM_SHORT_OF_GPU_MEMORY);
    assert_int_equal(jm_shortage_in("CUBLAS_STATUS_ALLOC_FAILED"), JM_SHORT_OF_GPU_MEMORY);
    assert_int_equal(jm_shortage_in("cudaErrorMemoryAllocation"), JM_SHORT_OF_GPU_MEMORY);
    assert_int_equal(jm_shortage_in("java.lang.OutOfMemoryError: Java heap space"),
                     JM_SHORT_OF_MEMORY);
    assert_int_equal(jm_shortage_in("no CUDA device"), JM_SHORT_OF_NOTHING);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_slowness_must_last_and_is_never_learnt),
        cmocka_unit_test(test_failing_takes_the_place_of_slow_and_gives_it_back),
        cmocka_unit_test(test_a_creep_is_caught_and_a_lasting_change_is_relearnt),
        cmocka_unit_test(test_a_noisy_healthy_service_raises_nothing),
        cmocka_unit_test(test_only_what_changed_and_is_needed_is_blamed),
        cmocka_unit_test(test_a_harmless_change_is_usual_after_three_checks_however_rare_looks_are),
        cmocka_unit_test(test_a_host_that_is_out_of_sight_is_said_to_be),
        cmocka_unit_test(test_errors_that_speak_of_gpu_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
