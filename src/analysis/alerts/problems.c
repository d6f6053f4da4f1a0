#include "analysis/alerts/problems.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"

static void destroy(struct jm_problem *problem)
{
    json_object_put(problem->value);
    free(problem);
}

void jm_problems_free(struct jm_problems *problems)
{
    for (size_t i = 0; i < problems->count; i++)
        destroy(problems->items[i]);
    free(problems->items);
    *problems = (struct jm_problems){0};
}

int jm_problems_restore(struct jm_problems *problems, struct jm_problem stored)
{
    struct jm_problem *problem = stored.value ? malloc(sizeof *problem) : NULL;
    struct jm_problem **item = problem ? JM_ARRAY_PUSH(problems->items, problems->count) : NULL;
    if (!item) {
        json_object_put(stored.value);
        free(problem);
        return -ENOMEM;
    }
    *problem = stored;
    *item = problem;
    problems->open_count += !problem->closing;
    if (jm_problem_last_event(problem) > problems->last_event)
        problems->last_event = jm_problem_last_event(problem);
    return 0;
}

struct jm_problem *jm_problems_open(struct jm_problems *problems, struct json_object *value,
                                    double now)
{
    if (problems->open_count >= JM_OPEN_PROBLEMS_MAX) {
        json_object_put(value);
        return NULL;
    }
    struct jm_problem problem = {.opening = problems->last_event + 1, .value = value};
    jm_json_put_number(value, "id", (double)problem.opening);
    jm_json_put_text(value, "state", "open");
    jm_json_put_seconds(value, "start_time", now);
    if (!jm_json_get(value, "findings"))
        jm_json_put_array(value, "findings");
    return jm_problems_restore(problems, problem) < 0 ? NULL : problems->items[problems->count - 1];
}

void jm_problems_close(struct jm_problems *problems, struct jm_problem *problem, double now,
                       const char *reason)
{
    problem->closing = ++problems->last_event;
    problems->open_count--;
    struct json_object *value = problem->value;
    jm_json_put_text(value, "state", "closed");
    /* The clock may have been set back. */
    jm_json_put_seconds(value, "end_time", fmax(now, jm_json_number(value, "start_time")));
    jm_json_put_text(value, "end_reason", reason);
}

static size_t count_closed_after(const struct jm_problems *problems, uint64_t event)
{
    size_t count = 0;
    for (size_t i = 0; i < problems->count; i++)
        count += problems->items[i]->closing > event;
    return count;
}

void jm_problems_trim(struct jm_problems *problems, size_t keep)
{
    if (problems->count - problems->open_count <= keep)
        return;
    uint64_t low = problems->last_forgotten, high = problems->last_event;
    while (low < high) {
        uint64_t middle = low + (high - low) / 2;
        if (count_closed_after(problems, middle) > keep)
            low = middle + 1;
        else
            high = middle;
    }
    problems->last_forgotten = low;
    size_t kept = 0;
    for (size_t i = 0; i < problems->count; i++) {
        struct jm_problem *problem = problems->items[i];
        if (problem->closing && problem->closing <= low)
            destroy(problem);
        else
            problems->items[kept++] = problem;
    }
    problems->count = kept;
}

const struct jm_problem *jm_problems_after(const struct jm_problems *problems, uint64_t event,
                                           uint64_t *next)
{
    const struct jm_problem *first = NULL;
    for (size_t i = 0; event < problems->last_event && i < problems->count; i++) {
        const struct jm_problem *problem = problems->items[i];
        uint64_t its = problem->opening > event ? problem->opening : problem->closing;
        if (its > event && (!first || its < *next)) {
            first = problem;
            *next = its;
        }
    }
    return first;
}

struct json_object *jm_problem_as_opened(const struct jm_problem *problem)
{
    struct json_object *copy = json_object_new_object();
    if (!copy)
        return NULL;
    for (jm_json_member member = jm_json_first(problem->value); member; member = member->next)
        jm_json_put(copy, jm_json_key(member), json_object_get(jm_json_value(member)));
    jm_json_put_text(copy, "state", "open");
    json_object_object_del(copy, "end_time");
    json_object_object_del(copy, "end_reason");
    return copy;
}

static int compare_problems(const void *left, const void *right)
{
    struct json_object *a = *(struct json_object *const *)left;
    struct json_object *b = *(struct json_object *const *)right;
    int order = !!jm_json_get(a, "end_time") - !!jm_json_get(b, "end_time");
    static const char *const keys[] = {"start_time", "id"};
    for (size_t i = 0; order == 0 && i < JM_COUNT(keys); i++) {
        double x = fmax(jm_json_number(a, keys[i]), 0), y = fmax(jm_json_number(b, keys[i]), 0);
        order = (x < y) - (x > y);
    }
    return order;
}

void jm_sort_problems(struct json_object *array)
{
    if (jm_json_length(array) > 1)
        json_object_array_sort(array, compare_problems);
}
