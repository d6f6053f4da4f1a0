/* Makes one request, or runs one command, on a schedule, and keeps how it goes. */
#ifndef JM_AGENT_DAEMON_PROBES_CHECK_H
#define JM_AGENT_DAEMON_PROBES_CHECK_H

#include "agent/daemon/daemon.h"
#include "agent/daemon/probes/spec.h"
#include "analysis/probes/diagnosis.h"
#include "analysis/probes/health.h"
#include "base/clock.h"

#define JM_CHECK_HISTORY 120

struct jm_check {
    /* Set these before jm_check_start(). The callbacks may be NULL. */
    struct jm_daemon *daemon;
    const struct jm_check_spec *spec;
    jm_callback *began, *ended;
    void *context;

    struct jm_probe_health health; /* On the clock of jm_probe_now(). */
    uint64_t count, failures;
    double last_success_time; /* Unix seconds, or NAN. */
    /* Of the last check. */
    bool failed, good;
    double start, seconds;
    int status; /* 0 if there was none. */
    /* Of the last failure. */
    struct jm_error error;
    bool timed_out;
    enum jm_shortage shortage;
    /* Check number N is at N modulo its size. A failure has no seconds. */
    struct jm_check_point {
        double time, seconds;
    } history[JM_CHECK_HISTORY];

    double next_start; /* Of the one under way. */
    struct jm_watch *timer;
    struct jm_call_in_flight *call;
    struct jm_probe_command *command;
};

/* 0 or -ENOMEM. */
int jm_check_start(struct jm_check *check);
/* Also of one that is all zeroes. */
void jm_check_stop(struct jm_check *check);

/* From the start of one to the start of the next, unless it takes longer. */
double jm_check_interval(const struct jm_check *check);

/* "takes 1.2 s, and usually 80 ms" or "fails: status 502". */
void jm_check_describe(const struct jm_check *check, struct jm_buffer *out);

static inline double jm_probe_now(void)
{
    return (double)jm_monotonic_ns() / 1e9;
}

#endif
