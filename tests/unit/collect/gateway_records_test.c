/* Random pushes against a naive model, through replays, snapshots and a full disk; and damage. */
#include "support/testing.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "support/gateways.h"

/* A series is a family and a rank. Groups 0 and 1 of a job have that rank in their key, and group 2
 * gives ranks in its body, so it can collide with them. */
enum {
    JOBS = 2,
    RANKS = 2,
    GROUPS = RANKS + 1,
    FAMILIES = 3
};

struct family {
    bool has[RANKS], is_counter;
    double value[RANKS];
};

struct group {
    struct family families[FAMILIES];
    double heard; /* 0 if there is no such group. */
};

struct model {
    struct group groups[JOBS][GROUPS];
    double counted[JOBS + 1][FAMILIES][GROUPS]; /* Last, the total; by rank, or RANKS for none. */
};

static bool is_pushed(const struct family *family)
{
    return family->has[0] || family->has[1];
}

static bool conflicts(const struct model *model, int job, int index, enum jm_push_verb verb,
                      const struct group *push)
{
    for (int i = 0; i < JOBS * GROUPS * FAMILIES; i++) {
        int j = i / FAMILIES / GROUPS, g = i / FAMILIES % GROUPS, f = i % FAMILIES;
        const struct family *held = &model->groups[j][g].families[f], *new = &push->families[f];
        bool own = j == job && g == index;
        if (!is_pushed(held) || !is_pushed(new) || (own && verb != JM_PUSH_MERGE))
            continue;
        if (held->is_counter != new->is_counter ||
            (j == job && !own && ((held->has[0] && new->has[0]) || (held->has[1] && new->has[1]))))
            return true;
    }
    return false;
}

static void apply(struct model *model, int job, int index, enum jm_push_verb verb,
                  const struct group *push)
{
    for (int f = 0; f < FAMILIES; f++) {
        struct family *held = &model->groups[job][index].families[f], new = push->families[f];
        if (!is_pushed(&new) && verb != JM_PUSH_REPLACE_GROUP)
            continue;
        for (int r = 0; r < RANKS; r++) {
            double old = held->has[r] && held->is_counter == new.is_counter ? held->value[r] : 0;
            if (verb == JM_PUSH_MERGE && (!new.has[r] || new.is_counter)) {
                new.value[r] += old;
                new.has[r] |= held->has[r];
            }
            double rise = new.value[r] < old ? new.value[r] : new.value[r] - old;
            if (new.has[r] && new.is_counter) {
                model->counted[job][f][index < RANKS ? RANKS : r] += rise;
                model->counted[JOBS][f][index < RANKS ? RANKS : r] += rise;
            }
        }
        *held = new;
    }
}

static void invent(uint64_t *seed, int index, struct group *push, struct jm_buffer *body)
{
    for (int f = FAMILIES - 1; f >= 0; f--) {
        struct family *family = &push->families[f];
        family->is_counter = (f > 0) != (random_below(seed, 12) == 0);
        jm_buffer_printf(body, "# HELP f%d %s\n# TYPE f%d %s\n", f, index ? "one" : "two", f,
                         family->is_counter ? "counter" : "gauge");
        for (int r = 0; r < RANKS; r++) {
            if (!(family->has[r] =
                      index < RANKS ? r == index && random_below(seed, 4) : !random_below(seed, 4)))
                continue;
            family->value[r] = (double)random_below(seed, 40) / 4;
            jm_buffer_printf(body, "f%d{rank=\"%d\"} %g\n", f, r, family->value[r]);
        }
    }
}

static void push_at_random(struct rig *rig, struct model *model, uint64_t *seed)
{
    int job = (int)random_below(seed, JOBS), index = (int)random_below(seed, GROUPS);
    enum jm_push_verb verb = (enum jm_push_verb)random_below(seed, JM_PUSH_DELETE + 1);
    struct group push = {0}, *group = &model->groups[job][index];
    struct jm_buffer body = {0};
    invent(seed, index, &push, &body);
    char key[48];
    snprintf(key, sizeof key, index < RANKS ? "job=%d,rank=%d" : "job=%d", job, index);
    int expected = rig->log_fails && (verb != JM_PUSH_DELETE || group->heard > 0) ? -ENOSPC : 0;
    if (verb != JM_PUSH_DELETE && conflicts(model, job, index, verb, &push))
        expected = -EBADMSG;
    assert_int_equal(rig_push(rig, verb, key, body.data), expected);
    jm_buffer_free(&body);
    if (rig->log_fails)
        return;
    group->heard = rig->time;
    if (verb == JM_PUSH_DELETE)
        *group = (struct group){0};
    else if (expected == 0)
        apply(model, job, index, verb, &push);
}

static void expire(struct rig *rig, struct model *model, double time)
{
    int count = 0;
    for (int i = 0; i < JOBS * GROUPS; i++) {
        struct group *group = &model->groups[i / GROUPS][i % GROUPS];
        count += group->heard > 0 && group->heard < time;
        if (group->heard < time && !rig->log_fails)
            *group = (struct group){0};
    }
    assert_int_equal(jm_gateway_expire(rig->gateway, NULL, time),
                     count && rig->log_fails ? -ENOSPC : count);
}

/* Of one job, or with JOBS of all. */
static double gauge_sum(const struct model *model, int job, int f, int rank)
{
    double sum = 0;
    for (int i = 0; i < JOBS * GROUPS * RANKS; i++) {
        int j = i / RANKS / GROUPS, g = i / RANKS % GROUPS, r = i % RANKS;
        const struct family *family = &model->groups[j][g].families[f];
        if ((job == JOBS || j == job) && family->has[r] && !family->is_counter &&
            rank == (g < RANKS ? RANKS : r))
            sum += family->value[r];
    }
    return sum;
}

static void check_sums(struct rig *rig, const struct model *model, int job)
{
    struct jm_series_set set = {0};
    struct jm_pushed_job *pushed = jm_gateway_job(rig->gateway, job ? "1" : "0");
    if (job == JOBS)
        assert_int_equal(jm_gateway_add_total(rig->gateway, &set), 0);
    else if (pushed)
        assert_int_equal(jm_gateway_add_job_sum(pushed, &set), 0);
    for (int i = 0; i < FAMILIES * GROUPS; i++) {
        int f = i / GROUPS, rank = i % GROUPS;
        char key[48];
        snprintf(key, sizeof key, rank < RANKS ? "f%d{rank=\"%d\"}" : "f%d", f, rank);
        const struct jm_series *counter = jm_series_find(&set, JM_COUNTER, key);
        const struct jm_series *gauge = jm_series_find(&set, JM_GAUGE, key);
        assert_near(counter ? counter->total : 0, model->counted[job][f][rank], 0);
        assert_near(gauge ? gauge->gauge.last : 0, gauge_sum(model, job, f, rank), 0);
    }
    jm_series_set_free(&set);
}

static void check_groups(struct rig *rig, const struct model *model)
{
    const char *shown = rig_scrape(rig);
    size_t series = 0;
    for (int i = 0; i < JOBS * GROUPS * FAMILIES * RANKS; i++) {
        int r = i % RANKS, f = i / RANKS % FAMILIES, g = i / RANKS / FAMILIES;
        const struct family *family = &model->groups[g / GROUPS][g % GROUPS].families[f];
        if (!family->has[r])
            continue;
        char line[128];
        snprintf(line, sizeof line, "f%d{instance=\"\",job=\"%d\",rank=\"%d\"} %g\n", f, g / GROUPS,
                 r, family->value[r]);
        assert_contains(shown, line);
        series++;
    }
    assert_int_equal(jm_gateway_size(rig->gateway).series, series);
}

static void check_replay(struct rig *rig)
{
    char *before = strdup(rig_state(rig));
    bool knew_ended = rig->ended != NULL;
    rig_replay(rig);
    /* After a snapshot, the rig hears of an earlier ended job if the last one was forgotten. */
    if (!knew_ended)
        rig->ended = NULL;
    assert_string_equal(rig_state(rig), before);
    free(before);
}

static void take_step(struct rig *rig, struct model *model, uint64_t *seed)
{
    rig->log_fails = random_below(seed, 10) == 0;
    if (random_below(seed, 15) == 0)
        expire(rig, model, rig->time - (double)random_below(seed, 10));
    else
        push_at_random(rig, model, seed);
    if (rig->ended && random_below(seed, 8) == 0)
        assert_int_equal(jm_gateway_forget(rig->gateway, rig->ended), rig->log_fails ? -ENOSPC : 0);
    for (int job = 0; job < JOBS; job++) {
        const struct group *groups = model->groups[job];
        if (groups[0].heard + groups[1].heard + groups[2].heard == 0)
            memset(model->counted[job], 0, sizeof model->counted[job]);
    }
}

static void test_random_pushes_agree_with_the_model(void **state)
{
    (void)state;
    for (uint64_t round = 1; round <= 20; round++) {
        struct rig rig;
        struct model model = {0};
        uint64_t seed = round;
        rig_open(&rig);
        for (int step = 0; step < 400; step++) {
            take_step(&rig, &model, &seed);
            if (random_below(&seed, 25) == 0)
                rig_snapshot(&rig);
            if (random_below(&seed, 10) == 0)
                check_replay(&rig);
            check_groups(&rig, &model);
            for (int job = 0; job <= JOBS; job++)
                check_sums(&rig, &model, job);
        }
        rig_close(&rig);
    }
}

#define BODY(g)                                                            \
    "# HELP n_total N\nn_total{k=\"v\"} 3\ng " #g "\n# TYPE h histogram\n" \
    "h_bucket{le=\"1\"} 1\nh_sum 4\nh_count 2\n"

/* Leaves a log with every kind of record. */
static void push_one_of_each(struct rig *rig)
{
    const char *keys[] = {"job=old", "job=ended", "job=a,rank=0", "job=a,rank=1"};
    for (size_t i = 0; i < 4; i++)
        assert_int_equal(rig_push(rig, JM_PUSH_REPLACE_GROUP, keys[i], BODY(2)), 0);
    assert_int_equal(rig_push(rig, JM_PUSH_DELETE, "job=old", ""), 0);
    assert_int_equal(jm_gateway_forget(rig->gateway, rig->ended), 0);
    assert_int_equal(rig_push(rig, JM_PUSH_DELETE, "job=ended", ""), 0);
    rig_snapshot(rig);
    assert_int_equal(jm_gateway_forget(rig->gateway, rig->ended), 0);
    assert_int_equal(rig_push(rig, JM_PUSH_MERGE, keys[3], BODY(0)), 0);
    assert_int_equal(rig_push(rig, JM_PUSH_REPLACE_FAMILIES, keys[3], "other 1\n"), 0);
    assert_int_equal(rig_push(rig, JM_PUSH_REPLACE_GROUP, "job=b", "g 1 1\n"), -EBADMSG);
    assert_int_equal(rig_push(rig, JM_PUSH_DELETE, "job=b", ""), 0);
    assert_int_equal(jm_gateway_expire(rig->gateway, "a", 4), 1);
}

static void test_records_of_version_1_are_read(void **state)
{
    struct rig *rig = *state, fresh;
    rig_open(&fresh);
    push_one_of_each(&fresh);
    FILE *file = fopen(JM_SOURCE_DIR "/tests/fixtures/push-records-1", "rb");
    assert_non_null(file);
    char bytes[8192];
    jm_buffer_append(&rig->log, bytes, fread(bytes, 1, sizeof bytes, file));
    fclose(file);
    rig_replay(rig);
    assert_string_equal(rig_scrape(rig), rig_scrape(&fresh));
    assert_string_equal(rig_sum(rig, NULL),
                        "n_total{k=\"v\"} 15 # N\ng 2 [2 2 2]\nother 1 [1 1 1]\n"
                        "h sum 20 1:5 inf:5\n");
    rig_close(&fresh);
}

static void test_damaged_records_do_no_harm(void **state)
{
    struct rig *good = *state, rig;
    push_one_of_each(good);
    uint64_t seed = 1;
    int refused = 0;
    for (int round = 0; round < 3000; round++) {
        rig_open(&rig);
        const char *record;
        for (size_t offset = 0, size; rig_next_record(&good->log, &offset, &record, &size);) {
            size_t kept = random_below(&seed, 60) ? size : 1 + random_below(&seed, size);
            char *copy = malloc(kept);
            assert_non_null(copy);
            memcpy(copy, record, kept);
            if (random_below(&seed, 12) == 0)
                copy[random_below(&seed, kept)] = (char)random_below(&seed, round % 2 ? 256 : 12);
            int rc = jm_gateway_replay(rig.gateway, copy, kept);
            assert_true(rc == 0 || rc == -EBADMSG);
            refused += rc < 0;
            free(copy);
        }
        rig_state(&rig);
        rig_push(&rig, JM_PUSH_MERGE, "job=a,rank=1", "g 1\nn_total 1\n");
        assert_int_equal(rig_push(&rig, JM_PUSH_REPLACE_GROUP, "job=later", "later 1\n"), 0);
        rig_snapshot(&rig);
        rig_close(&rig);
    }
    assert_true(refused > 1000);
    assert_int_equal(jm_gateway_replay(good->gateway, "\x02\x05", 2), -EBADMSG);
    assert_int_equal(jm_gateway_replay(good->gateway, "", 0), -EBADMSG);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_pushes_agree_with_the_model),
        rig_test(test_records_of_version_1_are_read),
        rig_test(test_damaged_records_do_no_harm),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
