/* Joins the dumps' process groups. Groups made by splitting can share a name, so members count. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/flight/waits.h"
#include "base/array.h"
#include "base/map.h"

static int add_member(struct jm_flight_team *team, int32_t rank)
{
    if (!JM_ARRAY_PUSH(team->members, team->member_count))
        return -ENOMEM;
    team->members[team->member_count - 1] = rank;
    return 0;
}

static bool is_default(const struct jm_flight_group *group)
{
    return strcmp(group->name, "0") == 0 || strcmp(group->description, "default_pg") == 0;
}

static struct jm_flight_team *add_team(struct jm_flight_waits *waits, struct jm_map *by_name,
                                       const struct jm_flight_group *group)
{
    struct jm_flight_team *team = calloc(1, sizeof *team);
    if (!team || !JM_ARRAY_PUSH(waits->teams, waits->team_count)) {
        free(team);
        return NULL;
    }
    waits->teams[waits->team_count - 1] = team;
    team->config = group;
    team->next = jm_map_get(by_name, group->name, strlen(group->name));
    bool is_world = !group->member_count && is_default(group) && !waits->has_world;
    waits->has_world |= is_world;
    team->is_guessed = !group->member_count && !is_world;
    int rc = jm_map_put(by_name, group->name, strlen(group->name), team);
    for (size_t i = 0; rc == 0 && i < group->member_count; i++)
        rc = add_member(team, group->members[i]);
    for (size_t i = 0; rc == 0 && is_world && i < waits->size; i++)
        rc = add_member(team, (int32_t)i);
    return rc == 0 ? team : NULL;
}

static bool is_same(const struct jm_flight_team *team, const struct jm_flight_group *group)
{
    return !group->member_count || (team->member_count == group->member_count &&
                                    memcmp(team->members, group->members,
                                           group->member_count * sizeof *group->members) == 0);
}

static int join(struct jm_flight_waits *waits, struct jm_map *by_name,
                const struct jm_flight_dump *dump, bool listed)
{
    for (size_t i = 0; i < dump->group_count; i++) {
        const struct jm_flight_group *group = &dump->groups[i];
        if ((group->member_count > 0) != listed)
            continue;
        struct jm_flight_team *team = jm_map_get(by_name, group->name, strlen(group->name));
        while (team && !is_same(team, group))
            team = team->next;
        if (!team && !(team = add_team(waits, by_name, group)))
            return -ENOMEM;
        if (team->is_guessed && add_member(team, dump->rank) < 0)
            return -ENOMEM;
    }
    return 0;
}

static size_t world_size(const struct jm_flight_dump *dumps, size_t count)
{
    int32_t last = 0;
    for (const struct jm_flight_dump *dump = dumps; dump < dumps + count; dump++) {
        last = dump->rank > last ? dump->rank : last;
        for (size_t i = 0; i < dump->group_count; i++)
            for (size_t j = 0; j < dump->groups[i].member_count; j++)
                last = dump->groups[i].members[j] > last ? dump->groups[i].members[j] : last;
    }
    return (size_t)last + 1;
}

int jm_flight_teams_find(const struct jm_flight_dump *dumps, size_t count,
                         struct jm_flight_waits *out)
{
    *out = (struct jm_flight_waits){.size = world_size(dumps, count)};
    if (!(out->ranks = calloc(out->size, sizeof *out->ranks)))
        return -ENOMEM;
    struct jm_map by_name = {0};
    int rc = 0;
    for (size_t i = 0; i < count && rc == 0; i++) {
        out->ranks[dumps[i].rank].dump = &dumps[i];
        rc = join(out, &by_name, &dumps[i], true);
    }
    for (size_t i = 0; i < out->size && rc == 0; i++)
        if (out->ranks[i].dump)
            rc = join(out, &by_name, out->ranks[i].dump, false);
    jm_map_free(&by_name);
    return rc;
}

void jm_flight_waits_free(struct jm_flight_waits *waits)
{
    for (size_t i = 0; i < waits->team_count; i++) {
        free(waits->teams[i]->members);
        free(waits->teams[i]);
    }
    free(waits->teams);
    free(waits->ranks);
}

const struct jm_flight_group *jm_flight_seat(const struct jm_flight_waits *waits,
                                             const struct jm_flight_team *team, int32_t rank)
{
    const struct jm_flight_dump *dump = waits->ranks[rank].dump;
    for (size_t i = 0; dump && i < dump->group_count; i++)
        if (strcmp(dump->groups[i].name, team->config->name) == 0)
            return &dump->groups[i];
    return NULL;
}

const struct jm_flight_op *jm_flight_op_at(const struct jm_flight_group *seat, int64_t sequence)
{
    for (size_t i = seat ? seat->open_count : 0; i-- > 0;)
        if (!seat->open[i].is_transfer && seat->open[i].sequence == sequence)
            return &seat->open[i];
    return seat && sequence && seat->doubtful.sequence == sequence ? &seat->doubtful : NULL;
}
