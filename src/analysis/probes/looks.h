/* What a host behind a probe looked like while the probe was well, and what it looks like now. A
 * look is the JSON of GET /api/v1/services, and may come from another daemon. No I/O. */
#ifndef JM_ANALYSIS_PROBES_LOOKS_H
#define JM_ANALYSIS_PROBES_LOOKS_H

#include "formats/json.h"

#define JM_LOOKS_MAX 5

struct jm_look_list {
    struct json_object *items[JM_LOOKS_MAX]; /* The newest first. */
    size_t count;
};

/* All zeroes is empty. */
struct jm_looks {
    struct jm_look_list usual, recent;
    struct json_object *untried; /* It is usual if the next check goes well. */
    double untried_time;
    int repeats; /* How many more good checks the newest usual look may stand for. */
};

/* Where a slow request spends its time: looks made during one, and those that saw it in a call to
 * some service. */
struct jm_call_tally {
    unsigned looks, calls;
};

/* Whether too little of the time is spent in that service for it to be the cause. */
bool jm_calls_are_brief(struct jm_call_tally tally);

void jm_looks_free(struct jm_looks *looks);

/* Takes a look that arrived at `time`. */
void jm_looks_add(struct jm_looks *looks, struct json_object *look, double time);

/* Notes how a check that began at `time` went. */
void jm_looks_judge(struct jm_looks *looks, double time, bool good);

/* The host can no longer be seen. */
void jm_looks_forget_recent(struct jm_looks *looks);

/* Each is NULL if there is none. */
struct json_object *jm_look_service(struct json_object *look, int port);
struct json_object *jm_look_gpu(struct json_object *look, const char *uuid);
struct json_object *jm_look_process(struct json_object *gpu, double pid);

/* Takes the value, and appends it unless the array has its equal. */
void jm_look_add_once(struct json_object *array, struct json_object *value);

/* Whether the array `key` has this number. */
bool jm_look_lists(struct json_object *value, const char *key, double number);
/* Whether the member is true. */
bool jm_look_says(struct json_object *value, const char *key);

/* The median over the looks of a GPU's member. NAN if none has it. */
double jm_looks_gpu_value(const struct jm_look_list *list, const char *uuid, const char *key);
/* The same of a process on it, which counts as 0 where it is absent. */
double jm_looks_process_value(const struct jm_look_list *list, const char *uuid, double pid,
                              const char *key);
/* Whether most of the looks have the process on that GPU. */
bool jm_looks_have_process(const struct jm_look_list *list, const char *uuid, double pid);

/* By how much each second a service's count rose from the oldest look to the newest, or NAN. */
double jm_looks_service_rate(const struct jm_look_list *list, int port, const char *key);

#endif
