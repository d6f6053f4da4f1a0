/* The views' own state, for the files of this folder to share. Unless a member says otherwise, only
 * the loop touches it. Times that pace work are in seconds of the monotonic clock. */
#ifndef JM_AGENT_DAEMON_VIEWS_TABLE_H
#define JM_AGENT_DAEMON_VIEWS_TABLE_H

#include <sys/queue.h>

#include "agent/daemon/views.h"
#include "agent/daemon/views/budget.h"
#include "agent/daemon/views/past.h"
#include "base/clock.h"

#define JM_MAX_READS 256

/* Each has a budget of its own, so that a crowd of pushed jobs coarsens nothing else. */
enum jm_lane_name {
    JM_LANE_OBSERVED,
    JM_LANE_PUSHED,
    JM_LANE_MAIN,
    JM_LANE_NODE,
    JM_LANE_COUNT,
};

TAILQ_HEAD(jm_part_list, jm_part);
TAILQ_HEAD(jm_job_list, jm_viewed_job);

struct jm_part {
    struct jm_views *views;
    struct jm_viewed_job *job; /* NULL in the two that stand for the traces of main and the node. */
    const struct jm_part_source *source;
    void *context;
    struct jm_part_spec spec; /* For the feeds. */
    enum jm_lane_name lane;
    bool untold; /* It is in the views' list by that name. */
    bool saved_elsewhere;
    bool ended;
    bool superseded; /* It has ended, and another by its name is open. */
    bool closing;    /* Its last save is under way. */
    bool announced;  /* The feeds were told of its first save. */
    bool untraced, unsaved;
    double change_time, trace_time, save_time;
    double cost_seconds;       /* Of its last capture. */
    struct jm_buffer captures; /* That wait for the next batch. */
    size_t series_count;       /* In the last capture. */
    bool keeps_writer;
    size_t writer_series;           /* What it is charged for keeping it. */
    struct jm_trace_writer *writer; /* The saving thread's. */
    size_t batches, appends;        /* Under way. */
    struct jm_part_list *turns;     /* The list that `turn` is in, or NULL. */
    TAILQ_ENTRY(jm_part) turn, sibling, news;
    char name[];
};

struct jm_viewed_job {
    struct jm_job_view view;
    struct jm_part_list parts; /* Until they are released. */
    size_t open_parts, open_observed_parts;
    bool is_owned_by_post; /* Only until a part shows whose it is. */
    bool is_exported;      /* It has series that /metrics shows under its id. */
    struct jm_past past;

    struct jm_series_set goodput;
    struct jm_job_ledger *ledger; /* The ledger thread's. */
    bool recalling;
    double ledger_time;
    size_t tasks; /* Of the ledger thread. They keep it in memory. */

    bool changed, has_news_of_end;
    struct jm_shelf *shelf; /* Where it lingers, or NULL. */
    double idle_time;
    size_t shelved_series;
    struct jm_job_list *ledger_turns; /* The list that `ledger_turn` is in, or NULL. */
    TAILQ_ENTRY(jm_viewed_job) member, change, shelved, ledger_turn;
    char id[];
};

/* Jobs with no part left, the oldest first. */
struct jm_shelf {
    struct jm_job_list jobs;
    size_t job_count, series_count;
};

struct jm_lane {
    struct jm_part_list parts; /* The longest unvisited first. */
    struct jm_budget budget;
};

struct jm_views {
    struct jm_daemon *daemon;
    const struct jm_feed **feeds;
    size_t feed_count;
    char *dropped_labels; /* As for jm_merge_without_labels(); NULL for none. */
    double linger_seconds;
    char *host; /* The name that `run` gives this node. Any thread may read it. */
    double now; /* Of the last tick. */
    struct jm_watch *soon;
    bool is_hurried;
    bool is_root;

    struct jm_map by_id;
    struct jm_job_list jobs, changed;
    struct jm_part_list untold; /* Changed since the feeds were told. */
    struct jm_shelf shelves[2]; /* By `is_exported`. */
    uint64_t version;

    struct jm_queue *saves;
    struct jm_lane lanes[JM_LANE_COUNT];
    struct jm_part *main_trace, *node_trace;
    struct jm_part_list ending, refused; /* Await their last save, and another try at it. */
    size_t ending_count;
    bool is_saving_ends;
    double stall_time; /* When the archive or the loop last held up a tick. */
    size_t kept_writers, kept_series;
    uint64_t save_count, save_failures;

    struct jm_queue *ledgers;
    struct jm_job_list unread, followed; /* Whose ledger is to be read once, and again and again. */
    struct jm_budget ledger_budget;
    bool is_refreshing;
    size_t append_bytes;

    struct jm_queue *reads;
    size_t read_count, read_bytes;
};

static inline double jm_views_clock(void)
{
    return (double)jm_monotonic_ns() / 1e9;
}

/* views.c */

/* Has ended parts saved, and new jobs looked up, without waiting for a tick. */
void jm_views_hurry(struct jm_views *views);
void jm_views_tell_saved(struct jm_views *views, const char *job_id);

void jm_views_tell_part(struct jm_part *part, enum jm_part_event event);
void jm_views_note_untold(struct jm_part *part, bool untold);

/* table.c */

struct jm_viewed_job *jm_table_find(const struct jm_views *views, const char *job_id);
/* Finds or adds it, and takes it off its shelf. NULL without memory. */
struct jm_viewed_job *jm_table_enter(struct jm_views *views, const char *job_id);
void jm_table_note_change(struct jm_views *views, struct jm_viewed_job *job);
/* Lets the job linger if nothing holds it. That frees none: jm_table_evict() does. */
void jm_table_shelve(struct jm_views *views, struct jm_viewed_job *job);
void jm_table_evict(struct jm_views *views);
/* Tells the feeds of changes and ends. */
void jm_table_tell(struct jm_views *views);
void jm_table_free(struct jm_views *views);

struct jm_part *jm_part_create(struct jm_views *views, const char *name, enum jm_lane_name lane);
void jm_part_destroy(struct jm_part *part);
/* Moves it to the end of a list, or with NULL out of any. */
void jm_part_line_up(struct jm_part *part, struct jm_part_list *turns);
/* Frees an ended part. Its job takes `*series`. */
void jm_part_release(struct jm_part *part, struct jm_series_set *series);
struct jm_part *jm_table_find_part(const struct jm_viewed_job *job, const char *name);

/* sums.c */

#endif
