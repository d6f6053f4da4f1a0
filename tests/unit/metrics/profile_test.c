#include "support/testing.h"

#include <math.h>

#include "metrics/profile.h"

static struct jm_run *run_of(struct jm_profile *profile, int32_t pid)
{
    return jm_profile_run(profile, (struct jm_process_id){.space = 1, .pid = pid});
}

static void test_items_are_added_once_with_nothing_known(void **state)
{
    (void)state;
    struct jm_profile profile;
    jm_profile_init(&profile);
    assert_true(isnan(run_of(&profile, 1)->end_time));
    run_of(&profile, 2)->status = 7;
    assert_int_equal(run_of(&profile, 2)->status, 7);
    jm_profile_run(&profile, (struct jm_process_id){.space = 1, .pid = 2, .start_ticks = 5});
    assert_int_equal(profile.run_count, 3);
    jm_profile_rank(&profile, (struct jm_place){JM_LAUNCHER_SLURM, 0, 4});
    jm_profile_rank(&profile, (struct jm_place){JM_LAUNCHER_PMI, 0, 2});
    struct jm_rank *rank = jm_profile_rank(&profile, (struct jm_place){JM_LAUNCHER_SLURM, 0, 0});
    assert_int_equal(profile.rank_count, 2);
    assert_int_equal(rank->place.size, 4);
    assert_true(isnan(rank->usage.user_seconds) && isnan(rank->activity.blocked));
    jm_profile_free(&profile);
    assert_true(profile.run_count == 0 && isnan(profile.beat_time));
}

static void test_the_first_gap_and_the_last_parameter_stay(void **state)
{
    (void)state;
    struct jm_profile profile;
    jm_profile_init(&profile);
    jm_profile_add_gap(&profile, "energy", "no RAPL", NULL);
    jm_profile_add_gap(&profile, "ranks", "first", "srun");
    jm_profile_add_gap(&profile, "ranks", "second", NULL);
    jm_profile_remove_gap(&profile, "energy");
    jm_profile_remove_gap(&profile, "none");
    assert_int_equal(profile.gap_count, 1);
    assert_string_equal(profile.gaps[0].why, "first");
    jm_profile_set_param(&profile, "n", "1");
    jm_profile_set_param(&profile, "n", "2");
    assert_int_equal(profile.param_count, 1);
    assert_string_equal(profile.params[0].value, "2");
    jm_profile_free(&profile);
}

static bool first_is_gone(struct jm_process_id id)
{
    return id.pid == 1;
}

static void test_state_follows_ends_heartbeat_and_processes(void **state)
{
    (void)state;
    struct jm_profile profile;
    jm_profile_init(&profile);
    run_of(&profile, 1);
    assert_int_equal(jm_profile_state(&profile, 100, NULL), JM_PART_SILENT);
    profile.beat_time = 100;
    assert_int_equal(jm_profile_state(&profile, 129.9, NULL), JM_PART_RUNNING);
    assert_int_equal(jm_profile_state(&profile, 50, NULL), JM_PART_RUNNING);
    assert_int_equal(jm_profile_state(&profile, 130, NULL), JM_PART_SILENT);
    assert_int_equal(jm_profile_state(&profile, 100, first_is_gone), JM_PART_SILENT);
    profile.clock_step_seconds = 3600;
    assert_int_equal(jm_profile_state(&profile, 3729.9, NULL), JM_PART_RUNNING);
    assert_int_equal(jm_profile_state(&profile, 3730, NULL), JM_PART_SILENT);
    run_of(&profile, 2);
    assert_int_equal(jm_profile_state(&profile, 100, first_is_gone), JM_PART_RUNNING);
    run_of(&profile, 1)->end = JM_RUN_LOST;
    run_of(&profile, 2)->end = JM_RUN_EXITED;
    assert_int_equal(jm_profile_state(&profile, 1000, NULL), JM_PART_ENDED);
    jm_profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_items_are_added_once_with_nothing_known),
        cmocka_unit_test(test_the_first_gap_and_the_last_parameter_stay),
        cmocka_unit_test(test_state_follows_ends_heartbeat_and_processes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
