/* A daemon's rules and problems on disk: alerts.db, which only it opens, and problems.json, a copy
 * of the problems that any process may read. Every call may block. */
#ifndef JM_STORE_ALERT_STORE_H
#define JM_STORE_ALERT_STORE_H

#include <stdbool.h>
#include <stdint.h>

#include "analysis/alerts/problems.h"

struct jm_alert_store;

/* Does no I/O. 0, -ENAMETOOLONG or -ENOMEM. */
int jm_alert_store_create(const char *node_dir, struct jm_alert_store **out);
void jm_alert_store_destroy(struct jm_alert_store *store);

/* Appends each rule to the array `rules`, and fills `problems`, which is empty. Where nothing was
 * ever saved, it neither makes a file nor loads SQLite. */
int jm_alert_store_load(struct jm_alert_store *store, struct json_object *rules,
                        struct jm_problems *problems, uint64_t *sent_event, struct jm_error *err);

/* What to save. It shares nothing with its sources, so another thread can write it. */
struct jm_alert_batch {
    char *rules; /* A JSON array that replaces the rules, or NULL. */
    struct jm_problem_row *rows;
    size_t row_count;
    bool whole;          /* `rows` replaces all problems. */
    bool refreshes_copy; /* problems.json is written again. */
    uint64_t last_event, last_forgotten;
    uint64_t sent_event; /* How far the webhook has come. */
};

/* Adds what has happened since `saved_event`. 0 or -ENOMEM. */
int jm_alert_batch_add(struct jm_alert_batch *batch, const struct jm_problems *problems,
                       uint64_t saved_event);
void jm_alert_batch_free(struct jm_alert_batch *batch);

/* After 0, all of it is on disk. */
int jm_alert_store_save(struct jm_alert_store *store, const struct jm_alert_batch *batch,
                        struct jm_error *err);

/* Appends to the array `into` the problems of every daemon that has used the state folder. Goes on
 * past a file that it cannot read, and then returns the first such failure. */
int jm_stored_problems(const char *state_dir, struct json_object *into, struct jm_error *err);

#endif
