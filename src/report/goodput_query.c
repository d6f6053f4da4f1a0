/* The interval that a user asks the ledger about. */
#include <errno.h>
#include <math.h>

#include "base/array.h"
#include "formats/duration.h"
#include "formats/timestamp.h"
#include "report/goodput.h"

int jm_goodput_query_parse(const char *(*get)(const void *context, const char *name),
                           const void *context, const char *prefix, struct jm_ledger_query *out,
                           struct jm_error *err)
{
    const struct {
        const char *name;
        int (*parse)(const char *text, double *seconds, struct jm_error *err);
        double *value;
    } fields[] = {
        {"from", jm_timestamp_parse, &out->from},
        {"to", jm_timestamp_parse, &out->to},
        {"window", jm_duration_parse, &out->window_seconds},
        {"ideal-step", jm_duration_parse, &out->ideal_step_seconds},
    };
    *out = JM_WHOLE_JOB;
    for (size_t i = 0; i < JM_COUNT(fields); i++) {
        struct jm_error why;
        const char *text = get(context, fields[i].name);
        if (text && fields[i].parse(text, fields[i].value, &why) < 0)
            return jm_fail(err, -EINVAL, "%s%s: %.400s", prefix, fields[i].name, why.message);
        if (fields[i].parse == jm_duration_parse && *fields[i].value <= 0)
            return jm_fail(err, -EINVAL, "%s%s must be longer than 0", prefix, fields[i].name);
    }
    if (!isnan(out->from) && !isnan(out->window_seconds))
        return jm_fail(err, -EINVAL, "give either %sfrom or %swindow", prefix, prefix);
    if (out->from >= out->to)
        return jm_fail(err, -EINVAL, "%sfrom must be before %sto", prefix, prefix);
    return 0;
}

int jm_goodput_query_check(const struct jm_ledger_query *query, const struct jm_log_facts *facts,
                           const char *prefix, struct jm_error *err)
{
    bool dated = !isnan(query->from) || !isnan(query->to);
    if (!facts->has_durations && (dated || !isnan(query->window_seconds)))
        return jm_fail(err, -EINVAL, "has no times, so it has no intervals");
    if (!facts->has_dates && dated)
        return jm_fail(err, -EINVAL, "has no dates; use %swindow, not %sfrom and %sto", prefix,
                       prefix, prefix);
    return 0;
}
