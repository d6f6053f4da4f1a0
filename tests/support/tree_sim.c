#include "tree_sim.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include "base/hash.h"
#include "sim_clock.h"

#define LOG_RECORDS_MAX 64

struct node {
    struct sim *sim;
    size_t index;
    char name[24], job[24];
    bool alive, cut;
    uint64_t
        life; /* Rises with each death, so that what was meant for an earlier one is dropped. */
    int64_t clock_offset_ns, tick_at_ns, wake_at_ns;
    struct jm_buffer disk; /* Records, each a span. */
    size_t records;
    double rounds, short_amount;
    uint64_t short_jobs;
    struct jm_origin *origin;
    struct jm_tree_member *member;
};

/* A request, and then its reply. The sender's deadline and the network each hold a reference. */
struct call {
    struct node *from, *to;
    uint64_t from_life, id;
    enum jm_tree_channel channel;
    struct jm_buffer bytes;
    bool answered;
    int references;
};

struct sim {
    struct sim_shape shape;
    struct sim_faults faults;
    bool working;
    struct sim_clock clock;
    struct node *nodes;
    struct jm_series_set series; /* Filled anew for each node. */
    struct jm_topology *topology;
    struct jm_totals *totals;
    struct jm_root *root;
    double shown;
    struct sim_costs costs;
};

enum event_kind {
    TICK,
    WAKE,
    REQUEST,
    REPLY,
    DEADLINE,
    SYNCED
};

static void must(bool holds, const char *what)
{
    if (!holds) {
        fprintf(stderr, "tree simulation: %s\n", what);
        abort();
    }
}

static uint64_t below(struct sim *sim, uint64_t limit)
{
    return (sim->shape.seed = jm_hash("", 1, sim->shape.seed + 1)) % limit;
}

static bool happens(struct sim *sim, unsigned thousandths)
{
    return below(sim, 1000) < thousandths;
}

static int64_t local_ns(const struct node *node)
{
    return node->sim->clock.now_ns + node->clock_offset_ns;
}

static void plan(struct sim *sim, int64_t delay_ns, enum event_kind kind, void *subject,
                 uint64_t number)
{
    struct sim_event event = {sim->clock.now_ns + delay_ns, kind, subject, number};
    must(sim_clock_plan(&sim->clock, event), "no memory");
}

static void travel(struct sim *sim, enum event_kind kind, struct call *call)
{
    int64_t most_ns = happens(sim, sim->faults.long_delays) ? 8 * JM_NS_PER_SECOND : JM_NS_PER_MS;
    call->references++;
    plan(sim, 1 + (int64_t)below(sim, (uint64_t)most_ns), kind, call, 0);
}

static void release(struct call *call)
{
    if (--call->references == 0) {
        jm_buffer_free(&call->bytes);
        free(call);
    }
}

static struct call *make_call(struct call model, struct jm_span message)
{
    struct call *call = malloc(sizeof *call);
    must(call && message.size > 0, "no memory");
    *call = model;
    jm_buffer_append(&call->bytes, message.data, message.size);
    return call;
}

static void post(void *context, const char *address, enum jm_tree_channel channel,
                 struct jm_span message, uint64_t id)
{
    struct node *node = context;
    struct sim *sim = node->sim;
    struct call model = {
        node, &sim->nodes[strtoul(address, NULL, 10)], node->life, id, channel, .references = 1};
    struct call *call = make_call(model, message);
    plan(sim, JM_TREE_TIMEOUT_NS, DEADLINE, call, 0);
    if (!happens(sim, sim->faults.lost_requests))
        travel(sim, REQUEST, call);
    model.answered = true;
    model.references = 0;
    if (happens(sim, sim->faults.repeats))
        travel(sim, REQUEST, make_call(model, message));
}

static void reply(void *context, void *asker, struct jm_span message)
{
    struct node *node = context;
    struct call *call = asker;
    jm_buffer_free(&call->bytes);
    if (node->alive)
        jm_buffer_append(&call->bytes, message.data, message.size);
    if (node->index == SIM_ROOT)
        node->sim->costs.root_bytes_out += message.size;
    if (!node->cut && !happens(node->sim, node->sim->faults.lost_replies))
        travel(node->sim, REPLY, call);
    release(call);
}

static void shift(void *context, int64_t delay_ns)
{
    struct node *node = context;
    node->tick_at_ns = node->sim->clock.now_ns + delay_ns;
    plan(node->sim, delay_ns, TICK, node, node->life);
}

static void sync_disk(void *context, uint64_t ticket)
{
    struct node *root = context;
    plan(root->sim, 5 * JM_NS_PER_MS, SYNCED, root, root->life << 32 | ticket);
}

static int write_snapshot(void *context, const void *record, size_t size)
{
    jm_wire_put_span(context, (struct jm_span){record, size});
    return jm_buffer_status(context);
}

static int write_record(void *context, const void *record, size_t size)
{
    struct node *node = context;
    if (happens(node->sim, node->sim->faults.failed_writes))
        return -ENOSPC;
    node->records++;
    node->sim->costs.root_log_bytes += node->index == SIM_ROOT ? size : 0;
    return write_snapshot(&node->disk, record, size);
}

static void fold_disk(struct node *node)
{
    struct jm_tree_log log = {write_snapshot, &node->disk};
    jm_buffer_free(&node->disk);
    node->records = 0;
    must((node->origin ? jm_origin_snapshot(node->origin, log)
                       : jm_totals_snapshot(node->sim->totals, log)) == 0,
         "a snapshot failed");
}

static void advance(struct node *node)
{
    struct sim *sim = node->sim;
    int64_t now_ns = local_ns(node);
    int64_t next_ns = node->member ? jm_tree_member_advance(node->member, now_ns)
                                   : jm_root_advance(sim->root, now_ns, (double)now_ns / 1e9);
    int64_t at_ns = next_ns == INT64_MAX ? next_ns : next_ns - node->clock_offset_ns;
    must(next_ns >= now_ns, "a deadline lies in the past");
    if (at_ns < node->wake_at_ns) {
        node->wake_at_ns = at_ns;
        plan(sim, next_ns - now_ns, WAKE, node, node->life);
    }
}

/* Counter K of a node stands at K + 1 times its rounds. */
static int observe(struct node *node)
{
    struct jm_series_set *series = &node->sim->series;
    for (size_t i = 0; i < series->count; i++)
        series->items[i]->total = node->rounds * (double)(i + 1);
    return jm_origin_observe(node->origin, node->job, "long", series);
}

static void tick(struct node *node)
{
    shift(node, SIM_PERIOD_NS);
    if (node->member) {
        node->rounds += node->sim->working;
        observe(node);
        jm_tree_member_tick(node->member, local_ns(node));
    } else {
        jm_root_tick(node->sim->root, local_ns(node));
    }
    if (node->records > (node->member ? 4 : LOG_RECORDS_MAX) && happens(node->sim, 300))
        fold_disk(node);
}

static void take_request(struct call *call)
{
    struct node *node = call->to;
    struct sim *sim = node->sim;
    int rc = -ECONNREFUSED;
    call->references++;
    if (node->alive && node->member) {
        rc = jm_tree_member_receive(node->member, local_ns(node), call->channel,
                                    jm_span_of(&call->bytes), call, NULL);
    } else if (node->alive) {
        sim->costs.root_bytes_in += call->bytes.size;
        sim->costs.root_batches += call->channel == JM_TREE_SUMS;
        rc = jm_root_receive(sim->root, local_ns(node), call->channel, jm_span_of(&call->bytes),
                             call, NULL);
    }
    must(rc != -EBADMSG, "a message was not understood");
    if (rc < 0)
        reply(node, call, (struct jm_span){"", 0});
}

/* Returns the node that it happened to, or NULL. */
static struct node *deliver(struct call *call, enum event_kind kind)
{
    struct node *node = kind == REQUEST ? call->to : call->from;
    if (kind != DEADLINE && (call->from->cut || call->to->cut))
        return NULL;
    if (kind == REQUEST) {
        take_request(call);
    } else if (!call->answered && call->from_life == node->life) {
        call->answered = true;
        jm_tree_member_answered(node->member, local_ns(node), call->id,
                                kind == REPLY ? jm_span_of(&call->bytes) : (struct jm_span){"", 0},
                                NULL);
    }
    return node;
}

static struct node *happen(struct sim *sim, struct sim_event event)
{
    if (event.kind == REQUEST || event.kind == REPLY || event.kind == DEADLINE) {
        struct node *node = deliver(event.subject, event.kind);
        release(event.subject);
        return node;
    }
    struct node *node = event.subject;
    if ((event.kind == SYNCED ? event.number >> 32 : event.number) != node->life)
        return NULL;
    if (event.kind == SYNCED)
        jm_root_stored(sim->root, local_ns(node), event.number & UINT32_MAX, true);
    else if (event.kind == TICK && event.at_ns == node->tick_at_ns)
        tick(node);
    else if (event.kind == WAKE && event.at_ns == node->wake_at_ns)
        node->wake_at_ns = INT64_MAX;
    return node;
}

static double cpu_seconds(void)
{
    struct timespec used;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
    return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

static void check_root(struct sim *sim)
{
    double shown = sim_shown(sim);
    must(shown >= sim->shown, "a counter went back");
    must(shown == sim->shown || shown <= sim_counted(sim), "something counted twice");
    sim->shown = shown;
}

void sim_run(struct sim *sim, double seconds)
{
    int64_t end_ns = sim->clock.now_ns + llround(seconds * 1e9);
    for (struct sim_event event; sim_clock_next(&sim->clock, end_ns, &event);) {
        void *at = event.kind == REQUEST ? ((struct call *)event.subject)->to : event.subject;
        bool at_root = at == &sim->nodes[SIM_ROOT];
        double start = at_root ? cpu_seconds() : 0;
        struct node *node = happen(sim, event);
        if (node && node->alive)
            advance(node);
        if (at_root)
            sim->costs.root_cpu_seconds += cpu_seconds() - start;
        if (at_root && sim->root)
            check_root(sim);
    }
}

void sim_start(struct sim *sim, size_t index)
{
    struct node *node = &sim->nodes[index];
    struct jm_tree_log log = {write_record, node};
    char address[24];
    snprintf(address, sizeof address, "%zu", index);
    if (node->alive)
        return;
    if (index == SIM_ROOT)
        must(jm_topology_create(node->name, sim->shape.fan_out, &sim->topology) == 0 &&
                 jm_totals_create((struct jm_totals_hooks){.log = log}, &sim->totals) == 0 &&
                 jm_root_create(SIM_PERIOD_NS, sim->topology, sim->totals,
                                (struct jm_root_hooks){reply, sync_disk, NULL, node},
                                &sim->root) == 0,
             "no memory");
    else
        must(
            jm_origin_create(1 + below(sim, UINT64_MAX), log, &node->origin) == 0 &&
                jm_tree_member_create(node->name, address, SIM_PERIOD_NS, node->origin,
                                      (struct jm_tree_member_hooks){post, reply, NULL, shift, node},
                                      &node->member) == 0,
            "no memory");
    for (struct jm_wire disk = jm_wire_open(jm_span_of(&node->disk)); jm_wire_has_more(&disk);) {
        struct jm_span record = jm_wire_span(&disk);
        must((node->origin ? jm_origin_replay(node->origin, record.data, record.size)
                           : jm_totals_replay(sim->totals, record.data, record.size)) == 0,
             "a record was not understood");
    }
    node->alive = true;
    node->clock_offset_ns = (int64_t)below(sim, (uint64_t)86400 * JM_NS_PER_SECOND);
    node->wake_at_ns = INT64_MAX;
    shift(node, (int64_t)below(sim, SIM_PERIOD_NS));
}

void sim_kill(struct sim *sim, size_t index)
{
    struct node *node = &sim->nodes[index];
    node->alive = false;
    node->life++;
    jm_tree_member_destroy(node->member);
    jm_origin_destroy(node->origin);
    node->member = NULL;
    node->origin = NULL;
    if (index == SIM_ROOT) {
        jm_root_destroy(sim->root);
        jm_totals_destroy(sim->totals);
        jm_topology_destroy(sim->topology);
        sim->root = NULL;
        sim->totals = NULL;
        sim->topology = NULL;
    }
}

void sim_wipe(struct sim *sim, size_t index)
{
    jm_buffer_free(&sim->nodes[index].disk);
    if (index == SIM_ROOT)
        sim->shown = 0;
}

struct sim *sim_create(struct sim_shape shape)
{
    struct sim *sim = calloc(1, sizeof *sim);
    must(sim && (sim->nodes = calloc(shape.nodes, sizeof *sim->nodes)), "no memory");
    sim->shape = shape;
    sim->working = true;
    for (size_t i = 0; i < shape.series; i++) {
        char key[64];
        snprintf(key, sizeof key, "app_items_total{kind=\"k%zu\"}", i);
        must(jm_series_get(&sim->series, JM_COUNTER, key, "Items done."), "no memory");
    }
    for (size_t i = 0; i < shape.nodes; i++) {
        struct node *node = &sim->nodes[i];
        *node = (struct node){.sim = sim, .index = i};
        snprintf(node->name, sizeof node->name, "n%zu", i);
        snprintf(node->job, sizeof node->job, "%zu", i % shape.jobs);
        sim_start(sim, i);
    }
    return sim;
}

void sim_destroy(struct sim *sim)
{
    for (size_t i = 0; i < sim->shape.nodes; i++)
        sim_kill(sim, i);
    sim_run(sim, 60); /* Every call has ended by then. */
    for (size_t i = 0; i < sim->shape.nodes; i++)
        sim_wipe(sim, i);
    sim_clock_free(&sim->clock);
    jm_series_set_free(&sim->series);
    free(sim->nodes);
    free(sim);
}

void sim_set_faults(struct sim *sim, struct sim_faults faults)
{
    sim->faults = faults;
}

void sim_set_working(struct sim *sim, bool working)
{
    sim->working = working;
}

void sim_cut(struct sim *sim, size_t node, bool cut)
{
    sim->nodes[node].cut = cut;
}

static bool is_another_part(void *ended, const char *job_id, const char *part)
{
    (void)job_id;
    return strcmp(part, ended) != 0;
}

void sim_short_job(struct sim *sim, size_t index, double amount)
{
    struct node *node = &sim->nodes[index];
    struct jm_series_set totals = {0};
    struct jm_series *counter = jm_series_get(&totals, JM_COUNTER, sim->series.items[0]->key, NULL);
    char part[32];
    snprintf(part, sizeof part, "short%llu", (unsigned long long)node->short_jobs++);
    must(counter, "no memory");
    counter->total = amount;
    if (node->origin && jm_origin_observe(node->origin, node->job, part, &totals) == 0) {
        node->short_amount += amount;
        jm_origin_sweep(node->origin, is_another_part, part);
    }
    jm_series_set_free(&totals);
}

bool sim_is_alive(const struct sim *sim, size_t node)
{
    return sim->nodes[node].alive;
}

/* Of every `stride`th node from `first`. */
static double counted(const struct sim *sim, size_t first, size_t stride, size_t counter)
{
    double sum = 0;
    for (size_t i = first; i < sim->shape.nodes; i += stride)
        sum += sim->nodes[i].rounds * (double)(counter + 1) +
               (counter ? 0 : sim->nodes[i].short_amount);
    return sum;
}

static double shown(const struct sim *sim, const struct jm_series_set *set, size_t counter)
{
    const struct jm_series *series =
        set ? jm_series_find(set, JM_COUNTER, sim->series.items[counter]->key) : NULL;
    return series ? series->total : 0;
}

double sim_counted(const struct sim *sim)
{
    return counted(sim, 0, 1, 0);
}

double sim_shown(const struct sim *sim)
{
    return shown(sim, jm_totals_sum(sim->totals), 0);
}

bool sim_is_exact(const struct sim *sim)
{
    for (size_t k = 0; k < sim->series.count; k++) {
        if (shown(sim, jm_totals_sum(sim->totals), k) != counted(sim, 0, 1, k))
            return false;
        for (size_t j = 0; j < sim->shape.jobs; j++) {
            const struct jm_cluster_job *job = jm_totals_job(sim->totals, sim->nodes[j].job);
            if (shown(sim, job ? &job->series : NULL, k) != counted(sim, j, sim->shape.jobs, k))
                return false;
        }
    }
    return true;
}

double sim_longest_silence(const struct sim *sim)
{
    double longest = 0;
    for (size_t i = 1; i < sim->shape.nodes; i++) {
        const struct node *node = &sim->nodes[i];
        if (node->alive && !node->cut)
            longest = fmax(longest, (double)(local_ns(node) -
                                             jm_tree_member_state(node->member).acknowledged_ns) /
                                        1e9);
    }
    return longest;
}

struct jm_topology *sim_topology(const struct sim *sim)
{
    return sim->topology;
}

size_t sim_depth(const struct sim *sim)
{
    size_t deepest = 0;
    for (size_t i = 0; i < jm_topology_count(sim->topology); i++) {
        size_t depth = 0;
        for (const struct jm_tree_node *node = jm_topology_at(sim->topology, i);
             node->up && node->parent; node = node->parent)
            depth++;
        deepest = depth > deepest ? depth : deepest;
    }
    return deepest;
}

struct sim_costs sim_take_costs(struct sim *sim)
{
    struct sim_costs costs = sim->costs;
    sim->costs = (struct sim_costs){0};
    return costs;
}
