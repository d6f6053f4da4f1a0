/* What a gateway holds, for the files of this folder.
 *
 * Names and labels are held once. A *series* is a name with the labels that no group's key gives
 * it. A *shape* is all of a push but its numbers: a *block* of series for each family. A group has
 * one *part* for each of its families, which is a block and the numbers. A job has one *cell* for
 * each series that it ever pushed, with the sum of its groups; the series has the sum of all jobs.
 */
#ifndef JM_COLLECT_PUSH_STATE_H
#define JM_COLLECT_PUSH_STATE_H

#include "collect/push/gateway.h"
#include "collect/push/packing.h"
#include "collect/push/table.h"

#define JM_GW_PUSH_TIME "push_time_seconds"
#define JM_GW_FAILURE_TIME "push_failure_time_seconds"

/* Lists with `first` and `last`, of items with `previous` and `next`. */
#define JM_GW_APPEND(list, item)                                      \
    do {                                                              \
        (item)->previous = (list).last;                               \
        (item)->next = NULL;                                          \
        *((list).last ? &(list).last->next : &(list).first) = (item); \
        (list).last = (item);                                         \
    } while (0)
#define JM_GW_UNLINK(list, item)                                                      \
    do {                                                                              \
        *((item)->previous ? &(item)->previous->next : &(list).first) = (item)->next; \
        *((item)->next ? &(item)->next->previous : &(list).last) = (item)->previous;  \
    } while (0)

struct jm_gw_text {
    struct jm_gw_node node;
    char text[];
};

struct jm_gw_family {
    struct jm_gw_node node;
    struct jm_pushed_family shown; /* Its type holds while there are parts. */
    struct jm_gw_text *help;       /* The latest, for sums, which outlast the parts. */
    struct {
        struct jm_gw_part *first, *last;
    } parts;
    char name[];
};

/* How a series is summed. */
enum jm_gw_role {
    JM_GW_COUNTER,
    JM_GW_GAUGE,
    JM_GW_DISTRIBUTION, /* A histogram or a summary. */
    JM_GW_UNSUMMED,     /* A gauge histogram. */
};

/* `low` is what rounding took from `high`. */
struct jm_gw_sum {
    double high, low;
};

/* The numbers of a series that is no single value. */
enum {
    JM_GW_SUM,
    JM_GW_COUNT,
    JM_GW_POINTS
};
enum {
    JM_GW_HAS_SUM = 1,
    JM_GW_HAS_COUNT = 2
};

struct jm_gw_series {
    struct jm_gw_node node;
    struct jm_gw_family *family;
    union {
        uint32_t sharers;  /* Of a gauge: the groups in `totals`. */
        uint32_t retained; /* Of the rest: see jm_gw_retain(). */
    };
    uint32_t label_size, point_count;
    uint8_t type, role, flags;
    struct jm_gw_sum totals[]; /* Then the bounds, then the labels. */
};

struct jm_gw_block {
    struct jm_gw_shape *shape;
    struct jm_gw_family *family;
    struct jm_gw_text *help;
    struct jm_gw_series **series; /* Sorted by labels; never none. */
    uint32_t count, width, basis_width;
    enum jm_metric_type type;
};

struct jm_gw_shape {
    struct jm_gw_node node;
    uint64_t id;
    size_t bytes, width, series_count, block_count;
    bool stored; /* The records so far define it. */
    bool in_snapshot;
    struct jm_gw_block blocks[]; /* Sorted by name; never none. */
};

/* The native histograms of a part: a run of bytes for each series. */
struct jm_gw_natives {
    size_t size;
    char bytes[];
};

struct jm_gw_part {
    struct jm_gw_block *block;
    struct jm_gw_group *group;
    struct jm_gw_part *previous, *next; /* In the family. */
    struct jm_gw_form *form;            /* Kept for the next push; or NULL. */
    struct jm_gw_natives *natives;      /* Or NULL. */
    double time;
    /* As pushed. Then the basis: what the sums have counted of each counter and distribution. Then
     * each series' cell. */
    double values[];
};

struct jm_gw_group {
    struct jm_gw_node node;
    struct jm_gw_job *job;
    struct jm_gw_group *previous, *next; /* In the job. */
    struct jm_gw_part **parts;           /* Sorted by name. */
    struct jm_gw_text *names;            /* Its schema. */
    double push_time, failure_time;      /* 0 for never. */
    uint32_t part_count, key_size;
    char key[];
};

/* The names in some of a job's keys. */
struct jm_gw_schema {
    struct jm_gw_text *names; /* Each followed by a comma. */
    size_t groups;
};

struct jm_gw_cells {
    uint64_t *words; /* The cells, end to end. A cell is known by its first word's index. */
    uint32_t *slots; /* A hash table of those indices, plus 1. */
    size_t used, capacity, count, slot_count;
};

struct jm_gw_job {
    struct jm_gw_node node;
    struct jm_pushed_job shown;
    uint64_t launch;
    struct jm_gw_job *previous, *next;
    struct {
        struct jm_gw_group *first, *last;
    } groups;
    struct jm_gw_schema *schemas;
    size_t schema_count, group_count, series;
    struct jm_gw_cells cells;
    double oldest; /* No group was last pushed before. */
    bool started;  /* A push has succeeded. Until then the caller does not hear of it. */
    bool ended;
    char id[];
};

struct jm_gateway {
    struct jm_gateway_hooks hooks;
    struct jm_gateway_limits limits;
    struct jm_gateway_size size;
    struct jm_gw_table texts, families, series, shapes, forms, groups, jobs;
    struct {
        struct jm_gw_job *first, *last;
    } running, ended;
    double oldest;
    uint32_t retained_count;
    uint64_t seed, next_launch, secrets[4];
    struct jm_gw_scratch {
        struct jm_buffer key, names, record, definition, labels, bounds, values, merged, natives,
            numbers, places, lines, steps, listing;
    } scratch;
};

/* Empties a scratch buffer and returns room in it for `count` items, or NULL. */
static inline void *jm_gw_room(struct jm_buffer *buffer, size_t count, size_t item_size)
{
    jm_buffer_truncate(buffer, 0);
    return jm_buffer_reserve(buffer, count * item_size);
}

static inline bool jm_gw_has_points(enum jm_metric_type type)
{
    return type == JM_METRIC_SUMMARY || type == JM_METRIC_HISTOGRAM ||
           type == JM_METRIC_GAUGE_HISTOGRAM;
}

/* The numbers that it has in a push. */
static inline size_t jm_gw_width(const struct jm_gw_series *series)
{
    return series->role <= JM_GW_GAUGE ? 1 : JM_GW_POINTS + (size_t)series->point_count;
}

static inline size_t jm_gw_sum_count(const struct jm_gw_series *series)
{
    if (series->role == JM_GW_UNSUMMED)
        return 0;
    return series->type == JM_METRIC_SUMMARY ? JM_GW_POINTS : jm_gw_width(series);
}

static inline size_t jm_gw_basis_width(const struct jm_gw_series *series)
{
    return series->role == JM_GW_GAUGE ? 0 : jm_gw_sum_count(series);
}

static inline double *jm_gw_bounds(const struct jm_gw_series *series)
{
    return (double *)(series->totals + jm_gw_sum_count(series));
}

static inline struct jm_gw_bytes jm_gw_labels(const struct jm_gw_series *series)
{
    return (struct jm_gw_bytes){(const char *)(jm_gw_bounds(series) + series->point_count),
                                series->label_size};
}

static inline struct jm_gw_bytes jm_gw_key(const struct jm_gw_group *group)
{
    return (struct jm_gw_bytes){group->key, group->key_size};
}

static inline double *jm_gw_basis(const struct jm_gw_part *part)
{
    return (double *)part->values + part->block->width;
}

static inline uint32_t *jm_gw_part_cells(const struct jm_gw_part *part)
{
    return (uint32_t *)(jm_gw_basis(part) + part->block->basis_width);
}

/* A place in a part, for walking its series. */
struct jm_gw_cursor {
    struct jm_gw_series *const *series, *const *end;
    double *values, *basis;
    uint32_t *cell;
};

/* With NULL, one that is at its end. */
static inline struct jm_gw_cursor jm_gw_cursor_at(const struct jm_gw_part *part)
{
    if (!part)
        return (struct jm_gw_cursor){0};
    return (struct jm_gw_cursor){part->block->series, part->block->series + part->block->count,
                                 (double *)part->values, jm_gw_basis(part), jm_gw_part_cells(part)};
}

static inline void jm_gw_advance(struct jm_gw_cursor *cursor)
{
    cursor->values += jm_gw_width(*cursor->series);
    cursor->basis += jm_gw_basis_width(*cursor->series);
    cursor->series++;
    cursor->cell++;
}

#endif
