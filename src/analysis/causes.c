#include "analysis/causes.h"

#include <math.h>
#include <string.h>

int jm_causes_find(const struct jm_case *c, struct jm_findings *out)
{
#define JM_RULE(name) jm_find_##name(c, out);
#include "analysis/causes/rules.h"
#undef JM_RULE
    jm_findings_settle(out, c->wall_seconds);
    return jm_findings_status(out);
}

bool jm_case_trace(const struct jm_case *c, const char *metric, struct jm_trace_curve *out)
{
    *out = (struct jm_trace_curve){0};
    return c->read_trace && c->read_trace(c->context, metric, out);
}

double jm_case_total(const struct jm_case *c, const char *key)
{
    const struct jm_series *series = jm_series_find(&c->job->series, JM_COUNTER, key);
    return series ? series->total : NAN;
}

double jm_part_increase(const struct jm_job_part *part, const char *key)
{
    for (size_t i = 0; i < part->increase_count; i++)
        if (strcmp(part->increases[i].series->key, key) == 0)
            return part->increases[i].amount;
    return 0;
}
