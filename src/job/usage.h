/* What processes have used, as totals that only rise. */
#ifndef JM_JOB_USAGE_H
#define JM_JOB_USAGE_H

#include <sys/resource.h>

/* The field's name in files and reports, its series, and its help. Add only at the end. */
#define JM_USAGE_FIELDS(X)                                                                     \
    X(user_seconds, "jobmeter_cpu_seconds_total{mode=\"user\"}", "CPU time")                   \
    X(system_seconds, "jobmeter_cpu_seconds_total{mode=\"system\"}", "CPU time")               \
    X(cpu_wait_seconds, "jobmeter_cpu_wait_seconds_total", "Time runnable, waiting for a CPU") \
    X(read_bytes, "jobmeter_read_bytes_total", "Bytes read, from caches and pipes too")        \
    X(written_bytes, "jobmeter_written_bytes_total", "Bytes written, to pipes too")            \
    X(storage_read_bytes, "jobmeter_storage_read_bytes_total", "Bytes fetched from storage")   \
    X(storage_written_bytes, "jobmeter_storage_written_bytes_total", "Bytes sent to storage")  \
    X(minor_faults, "jobmeter_page_faults_total{kind=\"minor\"}", "Page faults")               \
    X(major_faults, "jobmeter_page_faults_total{kind=\"major\"}", "Page faults")               \
    X(voluntary_switches, "jobmeter_context_switches_total{kind=\"voluntary\"}",               \
      "Context switches")                                                                      \
    X(involuntary_switches, "jobmeter_context_switches_total{kind=\"involuntary\"}",           \
      "Context switches")                                                                      \
    X(read_calls, "jobmeter_read_calls_total", "System calls that read, from pipes too")       \
    X(write_calls, "jobmeter_write_calls_total", "System calls that write, to pipes too")

/* NAN is a value that could not be read. */
struct jm_usage {
#define X(field, series, help) double field;
    JM_USAGE_FIELDS(X)
#undef X
};

struct jm_usage jm_usage_unknown(void);

/* The fields that rusage has; the others are unknown. */
struct jm_usage jm_usage_from_rusage(const struct rusage *usage);

/* Field by field. An unknown value leaves the other as it is. */
void jm_usage_add(struct jm_usage *into, const struct jm_usage *from);
void jm_usage_raise(struct jm_usage *into, const struct jm_usage *at_least);

/* a + b, or whichever is known. */
double jm_add_known(double a, double b);

#endif
