/* The public functions for steps and phases. */
#include <math.h>

#include "client/events.h"
#include "jobmeter.h"

_Static_assert((int)JOBMETER_JOB == JM_PHASE_JOB && (int)JOBMETER_CUSTOM == JM_PHASE_CUSTOM,
               "the public phases are the first of the internal ones");

static void record(struct jm_event event)
{
    event.time = NAN;
    if ((unsigned)event.phase <= JM_PHASE_CUSTOM && jm_events_enabled())
        jm_events_record(&event);
}

static void record_span(enum jm_event_kind kind, jobmeter_phase phase, const char *label,
                        enum jm_blocking blocking)
{
    record((struct jm_event){.kind = kind,
                             .phase = (enum jm_phase)phase,
                             .label = label && *label ? label : NULL,
                             .blocking = blocking});
}

void jobmeter_step(uint64_t step)
{
    record((struct jm_event){.kind = JM_EVENT_STEP, .step = step});
}

void jobmeter_total_steps(uint64_t steps)
{
    record((struct jm_event){.kind = JM_EVENT_TOTAL_STEPS, .step = steps});
}

void jobmeter_begin(jobmeter_phase phase, const char *label)
{
    record_span(JM_EVENT_BEGIN, phase, label, JM_BLOCKING_UNSAID);
}

void jobmeter_begin_load(const char *label, int blocking)
{
    record_span(JM_EVENT_BEGIN, JOBMETER_DATA_LOADING, label,
                blocking ? JM_BLOCKING_YES : JM_BLOCKING_NO);
}

void jobmeter_end(jobmeter_phase phase, const char *label)
{
    record_span(JM_EVENT_END, phase, label, JM_BLOCKING_UNSAID);
}
