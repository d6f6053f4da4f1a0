/* A push gateway with its records in memory, pushed to and read as text. */
#ifndef TESTS_SUPPORT_GATEWAYS_H
#define TESTS_SUPPORT_GATEWAYS_H

#include "collect/push/gateway.h"

struct rig {
    struct jm_gateway *gateway;
    struct jm_buffer log; /* Records, each after its size as 4 little-endian bytes. */
    struct jm_buffer text;
    struct jm_error err;
    struct jm_pushed_job *ended; /* The last to end, until it is forgotten. */
    size_t last_record_size;
    bool log_fails;
    double time; /* Each push adds a second. */
};

void rig_open(struct rig *rig);
void rig_close(struct rig *rig);
#define rig_test(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)
int rig_setup(void **state);
int rig_teardown(void **state);

/* `key` is sorted: "instance=1,job=a". */
int rig_push_as(struct rig *rig, enum jm_push_verb verb, const char *key,
                enum jm_wire_format format, const char *body, size_t size);
int rig_push(struct rig *rig, enum jm_push_verb verb, const char *key, const char *body);

/* Takes the first record of a log. False at its end. */
bool rig_next_record(const struct jm_buffer *log, size_t *offset, const char **record,
                     size_t *size);
/* Replaces the log with a snapshot. */
void rig_snapshot(struct rig *rig);
/* Replaces the gateway with one rebuilt from the log. */
void rig_replay(struct rig *rig);

/* Each lasts until the next is called. The groups as a scrape shows them; a job's sum, or with NULL
 * the total, as sorted lines; and all that can be read. */
const char *rig_scrape(struct rig *rig);
const char *rig_sum(struct rig *rig, const struct jm_pushed_job *job);
const char *rig_state(struct rig *rig);

#endif
