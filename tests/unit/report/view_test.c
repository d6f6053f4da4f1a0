#include "report/view.h"

#include <stdio.h>
#include <string.h>

#include "support/made_job.h"
#include "support/testing.h"

#define HOSTS 300
#define RANKS_PER_HOST 8
#define SLOW_RANK 1234

static void save_large_job(const char *state_dir)
{
    for (int host = 0; host < HOSTS; host++) {
        char name[96];
        snprintf(name, sizeof name, "a-node-with-quite-a-long-name-%d", host);
        struct jm_profile part = made_part(1, name, 0, 100);
        for (int rank = host * RANKS_PER_HOST; rank < (host + 1) * RANKS_PER_HOST; rank++) {
            double compute = rank == SLOW_RANK ? 90 : 50;
            made_rank(&part, rank, HOSTS * RANKS_PER_HOST, compute, 95 - compute);
            snprintf(name, sizeof name, "cells_updated_total{rank=\"%d\"}", rank);
            made_series(&part.node, JM_COUNTER, name, rank);
        }
        made_series(&part.node, JM_COUNTER, "zones_total", 1);
        save_part(state_dir, MADE_JOB, &part);
    }
}

static void test_a_large_job_is_cut_and_keeps_its_peak(void **state)
{
    save_large_job(*state);
    struct json_object *view = NULL;
    struct jm_report_source source = {.state_dir = *state, .job_id = MADE_JOB};
    assert_int_equal(jm_view_build(&source, MADE_EPOCH + 200, &view, NULL), 0);
    assert_in_range(strlen(json_object_to_json_string(view)), 1, 300000);

    struct json_object *ranks = jm_json_get(view, "ranks");
    assert_in_range(jm_json_length(ranks), JM_VIEW_RANKS / 2, JM_VIEW_RANKS);
    double next = 0;
    for (size_t i = 0; i < jm_json_length(ranks); i++) {
        struct json_object *group = jm_json_at(ranks, i);
        assert_near(number_at(group, "/rank"), next, 0);
        bool has_slow = next <= SLOW_RANK && SLOW_RANK <= number_at(group, "/last_rank");
        assert_near(number_at(group, "/time/compute"), has_slow ? 90 : 50, 0.01);
        next = number_at(group, "/last_rank") + 1;
    }
    assert_near(next, HOSTS * RANKS_PER_HOST, 0);

    assert_near(number_at(view, "/counters/zones_total"), HOSTS, 0);
    assert_near(number_at(view, "/left_out/counters"), HOSTS * RANKS_PER_HOST - 16, 0);
    assert_near((double)jm_json_length(member_at(view, "/job/hosts")) +
                    number_at(view, "/left_out/job.hosts"),
                HOSTS, 0);
    json_object_put(view);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_large_job_is_cut_and_keeps_its_peak),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
