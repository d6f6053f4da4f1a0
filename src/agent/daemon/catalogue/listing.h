/* Answers from the index. Release `*out` with json_object_put(). docs/serve.md has their shapes. */
#ifndef JM_AGENT_DAEMON_CATALOGUE_LISTING_H
#define JM_AGENT_DAEMON_CATALOGUE_LISTING_H

#include <json.h>

#include "agent/daemon/catalogue/index.h"

enum jm_job_order {
    JM_BY_START_TIME,
    JM_BY_DURATION,
    JM_BY_GOODPUT,
    JM_BY_LOST,
};

/* Zeroes match every job, and give the newest first. */
struct jm_job_filter {
    const char *search;  /* A part of the id, command or user, in any case. */
    const char *command; /* A part of it. */
    const char *exact_command;
    const char *user;
    const char *state; /* Or "finished", for any but running. */
    double from, to;   /* It ran at some time between these. */
    enum jm_job_order order;
    bool ascending;
    const char *after; /* An earlier page's `next`. */
    double offset;
    size_t limit;
};

#define JM_PAGE_JOBS_MAX 1000

typedef int jm_listing(struct jm_job_index *index, const struct jm_job_filter *filter,
                       struct json_object **out, struct jm_error *err);

/* -EINVAL for an `after` that no page gave. */
jm_listing jm_list_jobs;
/* Of the filter it reads `search`, `offset` and `limit`. */
jm_listing jm_list_commands;
/* Of the filter it reads `from`. */
jm_listing jm_list_overview;

#endif
