/* Jobs made up of hand-built parts in a real archive, and their reports. */
#ifndef TESTS_SUPPORT_MADE_JOB_H
#define TESTS_SUPPORT_MADE_JOB_H

#include "formats/json.h"
#include "metrics/profile.h"
#include "report/report.h"

/* Times below are seconds after this. */
#define MADE_EPOCH 1800000000.0
#define MADE_JOB "7301"

/* A part with one run that completed, and no processes yet. Each launch is its own attempt. */
struct jm_profile made_part(int launch, const char *host, double start, double end);

/* A rank of Open MPI, or with a size of 0 the processes that are no rank. It lives as long as the
 * part, computes, spins in MPI_Allreduce, and sleeps for the rest. */
struct jm_rank *made_rank(struct jm_profile *part, int rank, int size, double compute, double mpi);

/* Another run, or with an `index` of 0 the first one changed. */
struct jm_run *made_end(struct jm_profile *part, int index, enum jm_run_end end, int status,
                        double time);

struct jm_series *made_series(struct jm_series_set *set, enum jm_series_kind kind, const char *key,
                              double value);

/* Writes the part as one of the job, and frees it. */
void save_part(const char *state_dir, const char *job_id, struct jm_profile *part);

/* The report as a reader of its JSON text gets it. It lasts until the next call. */
struct json_object *made_report(const char *state_dir, const char *job_id, double now);

/* Checks that every line fits. The text lasts until the next call. */
const char *made_text(struct json_object *report, bool full);

/* `path` is a JSON pointer, such as "/ranks/0/host". NULL, NAN or "" if it is absent. */
struct json_object *member_at(struct json_object *value, const char *path);
double number_at(struct json_object *value, const char *path);
const char *text_at(struct json_object *value, const char *path);

double total_time(struct json_object *value);
size_t line_count(const char *text);

#endif
