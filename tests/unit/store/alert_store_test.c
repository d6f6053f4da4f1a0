#include "store/alert_store.h"

#include <limits.h>
#include <stdio.h>

#include "base/file.h"
#include "support/testing.h"

static void check_stored(struct jm_alert_store *store, const char *state_dir,
                         const struct jm_problems *expected)
{
    struct json_object *rules = json_object_new_array(), *copies = json_object_new_array();
    struct jm_problems loaded = {0};
    uint64_t sent_event;
    assert_int_equal(jm_alert_store_load(store, rules, &loaded, &sent_event, NULL), 0);
    assert_int_equal(jm_stored_problems(state_dir, copies, NULL), 0);
    assert_int_equal(loaded.count, expected->count);
    assert_int_equal(jm_json_length(copies), expected->count);
    assert_int_equal(loaded.open_count, expected->open_count);
    assert_int_equal(loaded.last_event, expected->last_event);
    for (size_t i = 0; i < expected->count; i++) {
        const char *text = json_object_to_json_string(expected->items[i]->value);
        assert_string_equal(json_object_to_json_string(loaded.items[i]->value), text);
        assert_string_equal(json_object_to_json_string(jm_json_at(copies, i)), text);
    }
    jm_problems_free(&loaded);
    json_object_put(rules);
    json_object_put(copies);
}

/* Also when problems open, close and are forgotten between two saves. */
static void test_the_disk_holds_what_memory_does(void **state)
{
    char node_dir[PATH_MAX];
    snprintf(node_dir, sizeof node_dir, "%s/nodes/n1", (const char *)*state);
    assert_int_equal(jm_make_dirs(node_dir, 0700, NULL), 0);
    struct jm_alert_store *store = NULL;
    assert_int_equal(jm_alert_store_create(node_dir, &store), 0);
    struct jm_problems problems = {0};
    check_stored(store, *state, &problems);
    uint64_t seed = 1, saved_event = 0;
    int whole_saves = 0, saves = 0;
    for (int step = 0; step < 600; step++) {
        if (random_below(&seed, 4) == 0 || problems.count == 0)
            jm_problems_open(&problems, json_object_new_object(), step + 0.1);
        struct jm_problem *problem = problems.items[random_below(&seed, problems.count)];
        if (!problem->closing)
            jm_problems_close(&problems, problem, step + 0.2, "cleared");
        jm_problems_trim(&problems, 3);
        if (random_below(&seed, 15) > 0)
            continue;
        struct jm_alert_batch batch = {0};
        assert_int_equal(jm_alert_batch_add(&batch, &problems, saved_event), 0);
        assert_int_equal(jm_alert_store_save(store, &batch, NULL), 0);
        saved_event = batch.last_event;
        whole_saves += batch.whole;
        saves++;
        jm_alert_batch_free(&batch);
        check_stored(store, *state, &problems);
    }
    assert_in_range(whole_saves, 1, saves - 1);
    jm_problems_free(&problems);
    jm_alert_store_destroy(store);
}

int main(void)
{
    const struct CMUnitTest tests[] = {scratch_test(test_the_disk_holds_what_memory_does)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
