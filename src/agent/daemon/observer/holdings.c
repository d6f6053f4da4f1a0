#include "agent/daemon/observer/holdings.h"

#include "agent/daemon/observer/followed.h"
#include "agent/daemon/observer/record.h"

void jm_observer_each_part(const struct jm_observer *observer,
                           void (*visit)(void *context, const char *job_id, const char *part),
                           void *context)
{
    for (size_t i = 0; i < observer->part_count; i++) {
        const struct jm_followed *part = observer->parts[i];
        if (part->profile.identity.job_id)
            visit(context, part->profile.identity.job_id, part->name);
    }
}

uint64_t jm_observer_request_record(struct jm_observer *observer)
{
    return jm_observer_record_request(observer->record);
}

bool jm_observer_has_record(const struct jm_observer *observer, uint64_t number)
{
    return jm_observer_record_has(observer->record, number);
}
