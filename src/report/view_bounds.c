/* Cuts every list of a report that grows with its job. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/array.h"
#include "report/view.h"

#define MEMBER_BYTES ((size_t)48 << 10)
#define INNER_BYTES ((size_t)8 << 10)
#define FUNCTIONS_RANKS 16 /* Up to this many ranks keep their MPI calls. */
#define COMMAND_BYTES ((size_t)16 << 10)

/* Of a member that is too large. */
struct series_room {
    size_t bytes, per_name;
};
static const struct series_room in_view = {MEMBER_BYTES, 16}, in_list = {(size_t)512 << 10, 256};

static size_t size_of(struct json_object *value)
{
    size_t size = 0;
    json_object_to_json_string_length(value, JSON_C_TO_STRING_PLAIN, &size);
    return size + 1;
}

static void keep_largest(struct json_object *into, struct json_object *from)
{
    for (jm_json_member member = jm_json_first(from); member; member = member->next) {
        const char *key = jm_json_key(member);
        double number = jm_json_number(jm_json_value(member), NULL);
        if (strcmp(key, "time") == 0)
            keep_largest(jm_json_get(into, key), jm_json_value(member));
        else if (into && !isnan(number) && strcmp(key, "rank") != 0 &&
                 !(number <= jm_json_number(into, key)))
            jm_json_put_number(into, key, number);
    }
}

static void fold_ranks(struct json_object *report)
{
    struct json_object *ranks = jm_json_get(report, "ranks");
    size_t count = jm_json_length(ranks), width = (count + JM_VIEW_RANKS - 1) / JM_VIEW_RANKS;
    if (count <= FUNCTIONS_RANKS)
        return;
    struct json_object *groups = json_object_new_array(), *group = NULL;
    for (size_t i = 0; i < count; i++) {
        struct json_object *rank = jm_json_at(ranks, i);
        json_object_object_del(rank, "functions");
        if (i % width == 0) {
            group = jm_json_put(groups, NULL, json_object_get(rank));
            continue;
        }
        keep_largest(group, rank);
        jm_json_put_number(group, "last_rank", jm_json_number(rank, "rank"));
        if (strcmp(jm_json_text_or(rank, "state", "completed"), "completed") != 0)
            jm_json_put_text(group, "state", jm_json_text(rank, "state"));
    }
    jm_json_put(report, "ranks", groups);
}

static void note_cut(struct json_object *left_out, const char *name, size_t count)
{
    if (count > 0)
        jm_json_put_number(left_out, name, fmax(jm_json_number(left_out, name), 0) + (double)count);
}

/* Returns how many were dropped. */
static size_t cut_array(struct json_object *array, size_t max_bytes)
{
    size_t count = jm_json_length(array), kept = 0;
    for (size_t bytes = 0; kept < count; kept++)
        if ((bytes += size_of(jm_json_at(array, kept))) > max_bytes)
            break;
    if (kept < count)
        json_object_array_del_idx(array, kept, count - kept);
    return count - kept;
}

static bool has_same_name(const char *key, const char *other)
{
    size_t size = strcspn(key, "{");
    return other && strcspn(other, "{") == size && strncmp(key, other, size) == 0;
}

static const char *key_of_item(struct json_object *item)
{
    return jm_json_text_or(item, "name", "");
}

struct series_cut {
    struct series_room room;
    const char *previous;
    size_t of_name, bytes, dropped;
};

/* The keys are sorted. A name with thousands of series must not crowd out the others. */
static bool keeps_series(struct series_cut *cut, const char *key, size_t bytes)
{
    cut->of_name = has_same_name(key, cut->previous) ? cut->of_name + 1 : 0;
    cut->previous = key;
    bool keeps = cut->of_name < cut->room.per_name && (cut->bytes += bytes) <= cut->room.bytes;
    cut->dropped += !keeps;
    return keeps;
}

static size_t cut_series(struct json_object *report, const char *name, struct series_room room)
{
    struct json_object *all = jm_json_get(report, name);
    if (!all || size_of(all) <= room.bytes)
        return 0;
    struct json_object *kept =
        jm_json_first(all) ? json_object_new_object() : json_object_new_array();
    struct series_cut cut = {.room = room};
    for (jm_json_member member = jm_json_first(all); member; member = member->next)
        if (keeps_series(&cut, jm_json_key(member),
                         strlen(jm_json_key(member)) + size_of(jm_json_value(member))))
            jm_json_put(kept, jm_json_key(member), json_object_get(jm_json_value(member)));
    struct json_object *last = NULL;
    for (size_t i = 0; i < jm_json_length(all); i++) {
        struct json_object *item = jm_json_at(all, i);
        if (keeps_series(&cut, key_of_item(item), size_of(item)))
            last = jm_json_put(kept, NULL, json_object_get(item));
        else if (last && has_same_name(key_of_item(item), key_of_item(last)))
            note_cut(last, "more", 1);
    }
    jm_json_put(report, name, kept);
    return cut.dropped;
}

void jm_view_cut_command(struct json_object *value)
{
    const char *command = jm_json_text(value, "command");
    if (!command || strlen(command) <= COMMAND_BYTES)
        return;
    int size = COMMAND_BYTES;
    while (size > 0 && (command[size] & 0xc0) == 0x80)
        size--;
    char start[COMMAND_BYTES + sizeof "..."];
    snprintf(start, sizeof start, "%.*s...", size, command);
    jm_json_put_text(value, "command", start);
}

static void cut_inner(struct json_object *value, const char *owner, struct json_object *left_out)
{
    static const char *const lists[] = {"hosts", "missing_hosts"};
    jm_view_cut_command(value);
    for (size_t i = 0; i < JM_COUNT(lists); i++) {
        char name[64];
        snprintf(name, sizeof name, "%s.%s", owner, lists[i]);
        note_cut(left_out, name, cut_array(jm_json_get(value, lists[i]), INNER_BYTES));
    }
}

void jm_view_bound(struct json_object *report)
{
    static const char *const series[] = {"counters", "gauges", "histograms", "series", "params"};
    static const char *const lists[] = {"attempts", "steps",    "hosts",
                                        "gpus",     "findings", "unchecked"};
    struct json_object *left_out = jm_json_put_object(report, "left_out");
    fold_ranks(report);
    for (size_t i = 0; i < JM_COUNT(series); i++)
        note_cut(left_out, series[i], cut_series(report, series[i], in_view));
    cut_inner(jm_json_get(report, "job"), "job", left_out);
    for (size_t i = 0; i < JM_COUNT(lists); i++) {
        struct json_object *list = jm_json_get(report, lists[i]);
        for (size_t k = 0; k < jm_json_length(list); k++)
            cut_inner(jm_json_at(list, k), lists[i], left_out);
        note_cut(left_out, lists[i], cut_array(list, MEMBER_BYTES));
    }
    struct json_object *attempts = jm_json_get(jm_json_get(report, "goodput"), "attempts");
    note_cut(left_out, "goodput.attempts", cut_array(attempts, MEMBER_BYTES));
    jm_json_drop_if_empty(report, "left_out");
}

void jm_view_bound_names(struct json_object *names)
{
    size_t dropped = cut_series(names, "series", in_list);
    if (dropped > 0)
        note_cut(jm_json_put_object(names, "left_out"), "series", dropped);
}

void jm_view_bound_comparison(struct json_object *comparison)
{
    struct json_object *left_out = jm_json_put_object(comparison, "left_out");
    for (jm_json_member member = jm_json_first(comparison); member; member = member->next) {
        const char *key = jm_json_key(member);
        struct json_object *list = jm_json_value(member);
        if (strcmp(key, "jobs") != 0)
            note_cut(left_out, key, cut_array(list, MEMBER_BYTES));
        else
            for (size_t i = 0; i < jm_json_length(list); i++)
                cut_inner(jm_json_at(list, i), key, left_out);
    }
    jm_json_drop_if_empty(comparison, "left_out");
}
