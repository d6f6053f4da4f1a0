/* Usage: ledger_refresh STATE_DIR JOB EVENT_LOG HISTORY_STEPS
 * Logs that many steps, and then prints the mean CPU seconds of refreshing the running job's
 * ledger and series after each ten more. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "analysis/compat/goodput_series.h"
#include "segment/entry_writer.h"
#include "store/job_ledger.h"

#define REFRESHES 500
#define NEW_STEPS 10
#define STEP_SECONDS 2.0

struct job {
    FILE *log;
    uint64_t step;
    double time;
};

static void log_event(struct job *job, struct jm_event event)
{
    char line[JM_ENTRY_MAX_BYTES];
    event.time = job->time;
    fwrite(line, 1, jm_entry_write(&event, line), job->log);
}

static void log_steps(struct job *job, uint64_t count)
{
    for (uint64_t i = 0; i < count; i++) {
        log_event(job, (struct jm_event){.kind = JM_EVENT_STEP, .step = job->step++});
        job->time += STEP_SECONDS + (double)(job->step * 7919 % 1000) * 1e-4;
    }
    fflush(job->log);
}

static double cpu_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* Returns its CPU seconds. */
static double refresh(struct jm_job_ledger *ledger, const struct job *job)
{
    struct jm_job_ledger_state state;
    struct jm_series_set series = {0};
    struct jm_goodput goodput;
    struct jm_error err = {"the ledger is behind the log"};
    double start = cpu_seconds();
    int rc = jm_job_ledger_refresh(ledger, job->time, NULL, NULL, &state, &err);
    struct jm_goodput_export options = {.now = job->time, .facts = state.facts};
    if (rc == 0)
        rc = jm_goodput_series(jm_job_ledger_get(ledger), &options, &series);
    jm_series_set_free(&series);
    double seconds = cpu_seconds() - start;
    if (rc < 0 ||
        jm_ledger_summarize(jm_job_ledger_get(ledger), JM_WHOLE_JOB, &goodput, &err) < 0 ||
        goodput.step + 1 != job->step) {
        fprintf(stderr, "ledger_refresh: %s\n", err.message);
        exit(1);
    }
    return seconds;
}

int main(int argc, char **argv)
{
    struct jm_job_ledger *ledger = NULL;
    struct job job = {.log = argc == 5 ? fopen(argv[3], "w") : NULL, .time = 1.7e9};
    if (!job.log || jm_job_ledger_create(argv[1], argv[2], &ledger) < 0)
        return 2;
    fputs(JM_EVENT_LOG_HEADER, job.log);
    log_event(&job, (struct jm_event){.kind = JM_EVENT_BEGIN, .phase = JM_PHASE_JOB});
    log_steps(&job, strtoull(argv[4], NULL, 10));
    refresh(ledger, &job);
    double seconds = 0;
    for (int i = 0; i < REFRESHES; i++) {
        log_steps(&job, NEW_STEPS);
        seconds += refresh(ledger, &job);
    }
    printf("%.9f\n", seconds / REFRESHES);
    jm_job_ledger_destroy(ledger);
    return fclose(job.log) != 0;
}
