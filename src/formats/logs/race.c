#include "formats/logs/race.h"

static struct jm_runner *find_runner(struct jm_race *race, uint64_t key)
{
    for (size_t i = 0; i < race->runner_count; i++)
        if (race->runners[i].key == key)
            return &race->runners[i];
    race->runner_count -= race->runner_count == JM_RACE_RUNNERS;
    struct jm_runner *runner = &race->runners[race->runner_count++];
    runner->key = key;
    runner->count = 0;
    return runner;
}

const struct jm_runner *jm_race_offer(struct jm_race *race, uint64_t key,
                                      struct jm_step_report report)
{
    race->passed.count = 0;
    bool leads = race->has_leader && key == race->leader;
    if (!leads && race->has_leader && report.step <= race->step)
        return &race->passed;
    struct jm_runner *runner = find_runner(race, key);
    if (runner->count > 0 && report.step == runner->reports[runner->count - 1].step)
        return &race->passed;
    if (runner->count > 0 && report.step < runner->reports[runner->count - 1].step)
        runner->count = 0;
    runner->reports[runner->count++] = report;
    if (leads || runner->count == (race->has_leader ? JM_RACE_LEAD : 2)) {
        race->passed = *runner;
        race->has_leader = true;
        race->leader = key;
        race->step = report.step;
        race->runner_count = 0;
    }
    return &race->passed;
}
