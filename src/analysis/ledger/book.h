/* The inside of a ledger. A summary runs the stages below in their order. Each is told the earliest
 * time at which its input changed, undoes its own work back to there, and goes forward again. */
#ifndef JM_ANALYSIS_LEDGER_BOOK_H
#define JM_ANALYSIS_LEDGER_BOOK_H

#include "analysis/ledger.h"
#include "analysis/ledger/durations.h"
#include "analysis/ledger/entries.h"
#include "analysis/ledger/keys.h"
#include "analysis/ledger/timeline.h"

/* How far apart the ranks of one attempt may log the same thing. */
#define JM_RANK_SKEW_SECONDS 60.0

/* What a span's time is booked to. A span's key is this, in a byte, and then its label. */
enum jm_ledger_account {
    JM_ACCOUNT_SAVE,
    JM_ACCOUNT_RESTORE,
    JM_ACCOUNT_SLICE_DOWN,
    JM_ACCOUNT_SCALE_UP,
    JM_ACCOUNT_REINIT,
    JM_ACCOUNT_INIT,
    JM_ACCOUNT_PREP,
    JM_ACCOUNT_LOAD,
    JM_ACCOUNT_ASYNC_LOAD,
    JM_ACCOUNT_CUSTOM, /* Booked by name, in `named`. */
    JM_ACCOUNT_COUNT
};

/* Steps that arrived one after another, rising in time and evenly in number. */
struct jm_step_chain {
    size_t length;
    uint64_t first_number, last_number, stride;
    double first_time, last_time, gap, gap_before;
};

struct jm_clock_repair {
    struct jm_step_chain chain;
    double offset;      /* Added to the times that arrive. */
    double latest_time; /* Of all entries, with the offset. */
    struct jm_era {
        double start_time; /* As logged. */
        double offset;
        bool restart;
    } * eras; /* One for each change of the offset. */
    size_t era_count;
    struct jm_packed_entry *suspects; /* A start that seems too early, and what came after it. */
    size_t suspect_count;
    struct jm_keys lives_seen; /* As logged. */
};

/* The contents of a JM_ENTRY_REPORT's key. */
struct jm_operation_report {
    double seconds;
    uint64_t step;
    uint32_t directory; /* A key in `details`. */
    uint32_t restore;
};

/* The reports of one checkpoint operation. */
struct jm_operation {
    double first_start, first_end; /* Of the earliest report. */
    double reach;                  /* The latest first_end so far. */
    double latest_end;             /* The latest merged end so far. */
    double delay_sum, seconds_sum;
    uint32_t reports, key, previous;
    uint16_t identity;
    bool restore;
};

struct jm_attempt {
    double start_time;
    double steps_end_time; /* Where the script said that it was done; else the end. */
    double end_time;
    double submit_time, grant_time; /* Its stay in a queue; NAN if unknown. */
    double next_start_time;         /* INFINITY for the last. */
    bool open;                      /* Nothing says that it ended. */
    bool finished;                  /* It has a job end. */
    bool several_ranks;
};

struct jm_step {
    uint32_t entry;
    uint32_t duration; /* As it stands in `durations`; 0 if it is not there. */
};

/* Steps with rising numbers in one attempt. */
struct jm_step_segment {
    uint32_t first, end;   /* In `steps`. */
    uint32_t first_wasted; /* JM_NO_INDEX if all are kept. */
    uint32_t attempt;
    uint32_t unknown_since; /* The first step after JM_ENTRY_STEPS_UNKNOWN, or JM_NO_INDEX. */
    bool opens_run;
    uint64_t redone_from; /* The lowest number that comes later in the run. */
};

struct jm_phase_span {
    uint32_t begin;     /* An entry. */
    uint32_t closer;    /* Its end, the next begin of its key, or JM_NO_INDEX. */
    uint32_t next_step; /* The first after `begin`. */
    uint32_t key;
    bool first_load;
    bool in_the_clear; /* No earlier span was under way at its start. */
};

struct jm_slice_sample {
    double time;
    size_t entry;
    double shares[2];    /* Stepping and available. */
    double integrals[2]; /* Of the shares, up to `time`. */
};

struct jm_ledger {
    bool failed; /* Memory ran out half-way, so no answer can be trusted. */

    struct jm_entries entries; /* Steps, spans and slices. */
    struct jm_entries lives;   /* Starts and ends of jobs and processes. */
    struct jm_entries reports;
    struct jm_keys span_keys; /* The first are the unlabelled ones, by account. */
    struct jm_keys details;
    struct jm_keys operation_keys;
    char *scratch;
    size_t scratch_size;
    struct jm_clock_repair clock;
    double previous_time; /* Of the last event, as logged. */
    double first_step_time;
    uint64_t total_steps;
    double total_steps_time;
    struct jm_observed_attempt *observed;
    size_t observed_count;

    struct jm_operation *operations;
    size_t operation_count;
    struct jm_attempt *attempts;
    size_t attempt_count;

    struct jm_step *steps;
    size_t step_count;
    struct jm_step_segment *segments;
    size_t segment_count;
    struct jm_phase_span *spans;
    size_t span_count;
    uint32_t *closings; /* Spans, in the order in which they got a closer. */
    size_t closing_count;
    uint32_t *first_loads; /* The begin of each attempt's first load. */
    size_t first_load_count;
    struct jm_slice_sample *slices;
    size_t slice_count;

    size_t run_attempt, run_segment, run_step; /* Where the latest run begins. */
    size_t earlier_runs;

    struct jm_timeline covered; /* All the time that spans own. */
    struct jm_timeline accounts[JM_ACCOUNT_COUNT];
    struct jm_timeline *named; /* By span key. */
    size_t named_count;
    struct jm_checkpoint_save {
        double time, end;
    } * saves;
    size_t save_count;
    struct jm_durations durations;

    struct jm_custom_badput *custom_out;
    struct jm_goodput_attempt *attempts_out;
};

static inline double jm_step_time(const struct jm_ledger *ledger, size_t step)
{
    return ledger->entries.items[ledger->steps[step].entry].time;
}

static inline uint64_t jm_step_number(const struct jm_ledger *ledger, size_t step)
{
    return jm_packed_entry_value(ledger->entries.items[ledger->steps[step].entry]);
}

static inline size_t jm_kept_end(const struct jm_step_segment *segment)
{
    return segment->first_wasted < segment->end ? segment->first_wasted : segment->end;
}

/* The end of the steps that are both kept and closed. */
static inline size_t jm_timed_end(const struct jm_step_segment *segment)
{
    return segment->first_wasted < segment->end ? segment->first_wasted : segment->end - 1;
}

static inline enum jm_ledger_account jm_key_account(const struct jm_ledger *ledger, uint64_t key)
{
    return (enum jm_ledger_account)ledger->span_keys.items[key]->bytes[0];
}

/* The time from `from` to `to` that no span owns. */
static inline double jm_net_seconds(const struct jm_ledger *ledger, double from, double to)
{
    return to > from ? fmax(0, to - from - jm_timeline_seconds(&ledger->covered, from, to)) : 0;
}

/* intake.c */
int jm_intake_start(struct jm_ledger *ledger);

/* clock_repair.c: files the entry, at a corrected time if its arrival shows that a clock fell. */
int jm_clock_file(struct jm_ledger *ledger, struct jm_packed_entry entry);
/* Moves observed attempts as their entries were moved. */
void jm_clock_place(const struct jm_clock_repair *clock, struct jm_observed_attempt *attempts,
                    size_t count);

/* operations.c: merges new reports into saves and restores among the entries. */
int jm_operations_update(struct jm_ledger *ledger);
double jm_operation_seconds(struct jm_packed_entry merged);

/* ranks.c: for each of `lives`, whether it is a start that several ranks logged. */
enum jm_echo {
    JM_ECHO_NONE,
    JM_ECHO_FIRST,
    JM_ECHO_REPEAT
};
void jm_find_echoes(const struct jm_ledger *ledger, const struct jm_observed_attempt *observed,
                    unsigned char *echoes);

/* The stages. They lower `changed_time` to the earliest time that they changed. */
int jm_attempts_update(struct jm_ledger *ledger, double now, double *changed_time);
int jm_sweep_update(struct jm_ledger *ledger, double *changed_time);
void jm_runs_update(struct jm_ledger *ledger, double *changed_time);
int jm_owners_update(struct jm_ledger *ledger, double changed_time);
int jm_pace_update(struct jm_ledger *ledger, double changed_time);

/* runs.c */
size_t jm_steps_before(const struct jm_ledger *ledger, double time);
/* The first of the segment's steps whose number is at least `number`, or its end. */
size_t jm_segment_find(const struct jm_ledger *ledger, const struct jm_step_segment *segment,
                       uint64_t number);
/* When `step` starts; for the segment's end, when its last step stops. */
double jm_segment_time(const struct jm_ledger *ledger, const struct jm_step_segment *segment,
                       size_t step);

/* totals.c, pace.c and progress.c each fill their part of a summary, in this order. */
int jm_totals_fill(struct jm_ledger *ledger, struct jm_ledger_query query, struct jm_goodput *out);
void jm_pace_fill(const struct jm_ledger *ledger, double ideal_seconds, struct jm_goodput *out);
int jm_progress_fill(struct jm_ledger *ledger, double now, struct jm_goodput *out);

/* totals.c: the sums over a segment's kept, closed steps other than its first. */
struct jm_steady_steps {
    double seconds, net_seconds, width;
};
struct jm_steady_steps jm_segment_steady(const struct jm_ledger *ledger,
                                         const struct jm_step_segment *segment);
struct jm_steady_steps jm_run_steady(const struct jm_ledger *ledger);

#endif
