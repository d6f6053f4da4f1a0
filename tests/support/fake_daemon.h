/* The views on a real loop and archive, with parts that a test controls in place of services. */
#ifndef TESTS_SUPPORT_FAKE_DAEMON_H
#define TESTS_SUPPORT_FAKE_DAEMON_H

#include "agent/daemon/views.h"

struct fake_daemon {
    struct jm_daemon daemon;
    struct jm_views *views;
    struct jm_config_source source;
    struct jm_given_setting flag;
    struct jm_feed feed;
    struct jm_series_set total, node; /* What the feed gives. */
    size_t changes, ends, saves;      /* What it was told. */
};

/* `key` and `value` are one setting, or NULL. */
void fake_daemon_start(struct fake_daemon *fake, const char *dir, const char *key,
                       const char *value);
void fake_daemon_stop(struct fake_daemon *fake);
/* Ticks until all that can be done without waiting is done. */
void fake_daemon_settle(struct fake_daemon *fake);

struct fake_part {
    struct jm_part *handle;
    struct jm_profile profile;
    size_t readings;
    bool released;
};

/* The spec needs no source. */
void fake_part_open(struct fake_daemon *fake, struct fake_part *part, struct jm_part_spec spec);
void fake_part_set(struct fake_part *part, const char *key, double total);
/* Opens, sets x_total and ends a pushed part, which frees itself once it is released. */
void fake_short_job(struct fake_daemon *fake, const char *job_id, const char *name, double total);

/* A counter's total, or NAN. */
double total_in(const struct jm_series_set *set, const char *key);
double job_total(struct fake_daemon *fake, const char *job_id, enum jm_job_share share,
                 const char *key);
/* As the archive alone has it. */
double archived_total(const struct fake_daemon *fake, const char *job_id, const char *key);

#endif
