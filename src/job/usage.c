#include "job/usage.h"

#include <math.h>

struct jm_usage jm_usage_unknown(void)
{
#define X(field, series, help) .field = NAN,
    return (struct jm_usage){JM_USAGE_FIELDS(X)};
#undef X
}

static double seconds_of(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

struct jm_usage jm_usage_from_rusage(const struct rusage *usage)
{
    struct jm_usage result = jm_usage_unknown();
    result.user_seconds = seconds_of(usage->ru_utime);
    result.system_seconds = seconds_of(usage->ru_stime);
    result.storage_read_bytes = 512.0 * (double)usage->ru_inblock;
    result.storage_written_bytes = 512.0 * (double)usage->ru_oublock;
    result.minor_faults = (double)usage->ru_minflt;
    result.major_faults = (double)usage->ru_majflt;
    result.voluntary_switches = (double)usage->ru_nvcsw;
    result.involuntary_switches = (double)usage->ru_nivcsw;
    return result;
}

double jm_add_known(double a, double b)
{
    if (isnan(a))
        return b;
    return isnan(b) ? a : a + b;
}

void jm_usage_add(struct jm_usage *into, const struct jm_usage *from)
{
#define X(field, series, help) into->field = jm_add_known(into->field, from->field);
    JM_USAGE_FIELDS(X)
#undef X
}

void jm_usage_raise(struct jm_usage *into, const struct jm_usage *at_least)
{
#define X(field, series, help)                               \
    if (isnan(into->field) || at_least->field > into->field) \
        into->field = at_least->field;
    JM_USAGE_FIELDS(X)
#undef X
}
