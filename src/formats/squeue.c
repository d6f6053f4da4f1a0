#include "formats/squeue.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static bool is(const char *text, const char *word)
{
    return strcmp(text, word) == 0;
}

/* While its processes live, a job is COMPLETING and its final state is not shown. */
static enum jm_stop_reason read_fields(const char *fields, struct jm_squeue_attempt attempt)
{
    char state[32], reason[256], preempted[32], restarts[32];
    if (sscanf(fields, "%31[^|\n]|%255[^|\n]|%31[^|\n]|%31[^|\n]", state, reason, preempted,
               restarts) != 4)
        return JM_STOP_NONE;
    double preempt_time = strtod(preempted, NULL);
    if (is(state, "PREEMPTED") || (preempt_time > 0 && !(preempt_time < attempt.grant_time)))
        return JM_STOP_PREEMPTED;
    if (is(state, "TIMEOUT") || is(state, "DEADLINE") || is(reason, "TimeLimit"))
        return JM_STOP_TIME_LIMIT;
    if (is(state, "NODE_FAIL") || is(reason, "NodeDown"))
        return JM_STOP_NODE_FAILED;
    if (strtol(restarts, NULL, 10) > attempt.restart_count)
        return JM_STOP_REQUEUED;
    bool cancelled = is(state, "CANCELLED") || (is(state, "COMPLETING") && is(reason, "None"));
    return cancelled ? JM_STOP_CANCELLED : JM_STOP_NONE;
}

enum jm_stop_reason jm_squeue_stop_reason(const char *text, struct jm_squeue_attempt attempt)
{
    size_t length = strlen(attempt.job_id);
    for (const char *line = text, *end; (end = strchr(line, '\n')); line = end + 1)
        if (strncmp(line, attempt.job_id, length) == 0 && line[length] == '|')
            return read_fields(line + length + 1, attempt);
    return JM_STOP_NONE;
}
