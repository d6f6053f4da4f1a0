/* Turns a training log into events, whatever its format, compression and encoding. It is fed bytes
 * as they come, so it serves a finished file and a growing one alike. No I/O and no clock. */
#ifndef JM_FORMATS_TRAINING_LOG_H
#define JM_FORMATS_TRAINING_LOG_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/error.h"
#include "segment/event.h"

struct jm_log_options {
    const char *pattern;  /* --pattern, or NULL to recognise the format. */
    const char *job_name; /* Which job to read from a log of several; or NULL. */
    struct jm_event_sink sink;
    /* Called for each line that is skipped. May be NULL. */
    void (*damage)(void *context, uint64_t line, const char *why);
    void *damage_context;
};

/* What the log was, and what it could not show. */
struct jm_log_facts {
    const char *format; /* For people: "Megatron-LM". NULL until it is known. */
    uint64_t steps;
    uint64_t damaged_lines;
    uint32_t shown_phases;  /* 1 << phase, for each that this format can show. */
    bool has_durations;     /* False if it has step numbers but no times. */
    bool has_dates;         /* False if its times count from an unknown instant. */
    bool shows_downtime;    /* False if the time between attempts cannot be known. */
    double runtime_seconds; /* What a log without durations says of the whole; else NAN. */
};

struct jm_log_reader;

/* Fails with -EINVAL for a pattern that is wrong. */
int jm_log_reader_create(const struct jm_log_options *options, struct jm_log_reader **out,
                         struct jm_error *err);
void jm_log_reader_destroy(struct jm_log_reader *reader);

/* The bytes may end anywhere. `arrival_time` is when they were written, for a log that is followed
 * live and has no dates of its own; else NAN. */
int jm_log_reader_feed(struct jm_log_reader *reader, const void *bytes, size_t size,
                       double arrival_time, struct jm_error *err);

/* One file of the log ends here, maybe torn, and another follows. */
int jm_log_reader_next_file(struct jm_log_reader *reader, struct jm_error *err);

/* The log ends here; a torn last line is no damage. Fails with -ENODATA, naming the formats that
 * were tried, if it had no steps, and with -EINVAL if it mixes jobs and none was chosen. */
int jm_log_reader_finish(struct jm_log_reader *reader, struct jm_error *err);

struct jm_log_facts jm_log_reader_facts(const struct jm_log_reader *reader);

#endif
