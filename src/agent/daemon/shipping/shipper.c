#include "agent/daemon/shipping/shipper.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/page.h"
#include "agent/daemon/shipping/sender.h"
#include "agent/daemon/shipping/settings.h"
#include "agent/daemon/views.h"
#include "base/array.h"
#include "base/clock.h"
#include "loop/log.h"

#define FIRST_SAMPLE_NS JM_NS_PER_SECOND
#define TASKS_MAX 8
#define LEFT_SERIES_MAX 200000

struct jm_shipper {
    struct jm_daemon *daemon;
    const struct jm_series_sink *sink;
    void *state;
    bool has_state;
    struct jm_packer *packer; /* The thread's. */
    struct jm_queue *thread;
    struct jm_sink_queue *queue;
    struct jm_sender *sender;
    struct jm_sink_counts counts;
    struct jm_watch *timer;
    char *ca_file;
    int64_t period_ns, next_ns, sampled_ns;
    int64_t stop_wait_ns, deadline_ns; /* What is not sent by then waits on disk. */
    size_t packing;
    bool halted;
    /* Jobs that left memory since the last sample, in order. Their ids are allocated. */
    struct jm_exposed_set *left;
    size_t left_count, left_series;
};

struct sample {
    struct jm_shipper *shipper;
    struct jm_buffer page;
    int64_t time_ms;
    int64_t end_ms; /* When every series goes, or 0. */
    struct jm_packed packed;
};

static void free_left(struct jm_exposed_set *set)
{
    jm_series_set_free(&set->series);
    free((void *)set->job_id);
}

static void forget_left(struct jm_shipper *shipper)
{
    for (size_t i = 0; i < shipper->left_count; i++)
        free_left(&shipper->left[i]);
    free(shipper->left);
    shipper->left = NULL;
    shipper->left_count = shipper->left_series = 0;
}

void jm_shipper_keep_job(struct jm_shipper *shipper, const char *job_id, double idle_seconds)
{
    /* Its goodput may still have changed after it ended, so a sample must lie well after that. */
    if (2 * (double)(jm_monotonic_ns() - shipper->sampled_ns) / 1e9 < idle_seconds)
        return;
    struct jm_exposed_set set = {.job_id = strdup(job_id)}, *kept = NULL;
    int rc = jm_views_add_job(shipper->daemon->views, job_id, JM_SHARE_NOT_PUSHED, &set.series);
    size_t count = set.series.count;
    if (rc >= 0 && set.job_id && count > 0 && shipper->left_series + count <= LEFT_SERIES_MAX)
        kept = JM_ARRAY_PUSH(shipper->left, shipper->left_count);
    if (kept) {
        *kept = set;
        shipper->left_series += count;
    } else {
        shipper->counts.dropped[JM_DROP_OVERLOAD] += count;
        free_left(&set);
    }
}

/* A job that came back holds what it had when it left. */
static void pass_over_returned(struct jm_shipper *shipper)
{
    struct jm_map later = {0};
    for (size_t i = shipper->left_count; i-- > 0;) {
        struct jm_exposed_set *set = &shipper->left[i];
        size_t size = strlen(set->job_id);
        if (jm_views_job(shipper->daemon->views, set->job_id) ||
            jm_map_get(&later, set->job_id, size) || jm_map_put(&later, set->job_id, size, set) < 0)
            jm_series_set_free(&set->series);
    }
    jm_map_free(&later);
}

static void pack(void *context)
{
    struct sample *sample = context;
    jm_packer_pack(sample->shipper->packer, sample->page.data, sample->time_ms, &sample->packed);
    if (sample->end_ms)
        jm_packer_pack(sample->shipper->packer, NULL, sample->end_ms, &sample->packed);
    jm_buffer_free(&sample->page);
}

static void on_packed(void *context)
{
    struct sample *sample = context;
    struct jm_shipper *shipper = sample->shipper;
    const struct jm_packed *packed = &sample->packed;
    shipper->packing--;
    shipper->counts.dropped[JM_DROP_INVALID] += packed->invalid;
    shipper->counts.dropped[JM_DROP_OVERLOAD] += packed->lost;
    if (packed->invalid > 0)
        jm_log_rarely("%s: leaving out %zu series that the receiver could not take",
                      shipper->sink->name, packed->invalid);
    if (packed->lost > 0)
        jm_log_rarely("%s: lost samples: %s", shipper->sink->name, packed->error.message);
    jm_sink_queue_add(shipper->queue, &sample->packed);
    if (shipper->halted)
        jm_sink_queue_save(shipper->queue);
    jm_packed_free(&sample->packed);
    free(sample);
}

static int64_t stamp(struct jm_shipper *shipper)
{
    return jm_sink_queue_stamp(shipper->queue, (int64_t)(jm_unix_seconds() * 1e3),
                               llround(fmax(shipper->sink->min_period_seconds * 1e3, 1)));
}

static int take_sample(struct jm_shipper *shipper, bool last)
{
    struct sample *sample = calloc(1, sizeof *sample);
    if (!sample)
        return -ENOMEM;
    sample->shipper = shipper;
    sample->time_ms = stamp(shipper);
    if (last && shipper->sink->marks_gone)
        sample->end_ms = stamp(shipper);
    pass_over_returned(shipper);
    int rc = jm_daemon_write_page(shipper->daemon, shipper->left, shipper->left_count, JM_WIRE_TEXT,
                                  &sample->page);
    if (rc < 0 || (rc = jm_queue_submit(shipper->thread, pack, on_packed, sample)) < 0) {
        jm_buffer_free(&sample->page);
        free(sample);
        return rc;
    }
    shipper->packing++;
    shipper->sampled_ns = jm_monotonic_ns();
    forget_left(shipper);
    return 0;
}

static void on_timer(void *context)
{
    struct jm_shipper *shipper = context;
    if (shipper->packing > 0 || take_sample(shipper, false) < 0)
        shipper->counts.skipped_periods++;
    int64_t now_ns = jm_monotonic_ns();
    shipper->next_ns += shipper->period_ns;
    if (shipper->next_ns < now_ns)
        shipper->next_ns = now_ns + shipper->period_ns;
    jm_timer_set(shipper->timer, shipper->next_ns - now_ns);
}

void jm_shipper_take_leave(struct jm_shipper *shipper)
{
    jm_timer_set(shipper->timer, -1);
    take_sample(shipper, true);
    shipper->deadline_ns = jm_monotonic_ns() + shipper->stop_wait_ns;
    jm_sink_queue_save(shipper->queue);
    jm_sender_hurry(shipper->sender);
}

bool jm_shipper_is_busy(const struct jm_shipper *shipper)
{
    if (jm_monotonic_ns() >= shipper->deadline_ns)
        return false;
    return shipper->packing > 0 || (jm_sink_queue_size(shipper->queue).requests > 0 &&
                                    !jm_sender_is_pausing(shipper->sender));
}

void jm_shipper_halt(struct jm_shipper *shipper)
{
    shipper->halted = true;
    jm_sender_halt(shipper->sender);
    jm_sink_queue_save(shipper->queue);
}

void jm_shipper_describe(const struct jm_shipper *shipper, struct jm_series_set *into)
{
    static const char *const reasons[JM_DROP_REASONS] = {
        "queue_full", "disk", "refused", "poisoned", "too_old", "invalid", "overload"};
    const struct jm_sink_counts *counts = &shipper->counts;
    struct jm_sink_queue_size size = jm_sink_queue_size(shipper->queue);
    const struct {
        const char *name, *help;
        double value;
    } rows[] = {
        {"sent_samples_total", "Samples that the receiver took.", (double)counts->sent},
        {"failures_total", "Tries that failed, and will be repeated.", (double)counts->failures},
        {"disk_failures_total", "Failed reads and writes of the queue.",
         (double)counts->disk_failures},
        {"skipped_periods_total", "Periods with no sample, as the last was not yet encoded.",
         (double)counts->skipped_periods},
        {"queued_requests", "Requests that wait.", (double)size.requests},
        {"queued_bytes", "The size of the requests that wait.", (double)size.bytes},
        {"last_success_time_seconds", "When the receiver last took samples.", counts->success_time},
    };
    char key[160];
    const char *name = shipper->sink->name;
    for (size_t i = 0; i < JM_COUNT(rows); i++) {
        snprintf(key, sizeof key, "jobmeter_daemon_sink_%s{sink=\"%s\"}", rows[i].name, name);
        jm_describe(into, key, rows[i].help, rows[i].value);
    }
    for (size_t i = 0; i < JM_COUNT(reasons); i++) {
        snprintf(key, sizeof key,
                 "jobmeter_daemon_sink_dropped_samples_total{reason=\"%s\",sink=\"%s\"}",
                 reasons[i], name);
        jm_describe(into, key, "Samples that will never arrive.", (double)counts->dropped[i]);
    }
}

static void on_ready(void *context)
{
    struct jm_shipper *shipper = context;
    jm_sender_poll(shipper->sender);
}

static int connect_parts(struct jm_shipper *shipper, struct jm_sink_options options)
{
    struct jm_daemon *daemon = shipper->daemon;
    const struct jm_series_sink *sink = shipper->sink;
    struct jm_sink_queue_spec queue = {.loop = daemon->loop,
                                       .node_dir = daemon->node_dir,
                                       .name = sink->name,
                                       .max_bytes = options.queue_bytes,
                                       .counts = &shipper->counts,
                                       .ready = on_ready,
                                       .context = shipper};
    if ((options.ca_file && !(shipper->ca_file = strdup(options.ca_file))) ||
        !(shipper->timer = jm_watch_timer(daemon->loop, on_timer, shipper)) ||
        jm_packer_create(sink, shipper->state, &shipper->packer) < 0 ||
        jm_queue_create(daemon->loop, sink->name, TASKS_MAX, &shipper->thread) < 0 ||
        jm_sink_queue_create(&queue, &shipper->queue) < 0)
        return -ENOMEM;
    struct jm_sender_spec sender = {.loop = daemon->loop,
                                    .client = daemon->client,
                                    .sink = sink,
                                    .state = shipper->state,
                                    .thread = shipper->thread,
                                    .queue = shipper->queue,
                                    .counts = &shipper->counts,
                                    .ca_file = shipper->ca_file,
                                    .period_seconds = options.period_seconds};
    return jm_sender_create(&sender, &shipper->sender);
}

int jm_shipper_create(struct jm_daemon *daemon, const struct jm_series_sink *sink,
                      struct jm_shipper **out, struct jm_error *err)
{
    struct jm_shipper *shipper = *out = calloc(1, sizeof *shipper);
    if (!shipper)
        return jm_fail(err, -ENOMEM, "no memory");
    *shipper = (struct jm_shipper){.daemon = daemon, .sink = sink, .counts.success_time = NAN};
    struct jm_sink_setup setup = jm_sink_setup_of(daemon);
    int rc = sink->create(&setup, &shipper->state, err);
    if (rc < 0)
        return rc;
    shipper->has_state = true;
    struct jm_sink_options options = jm_sink_options_of(daemon->config, sink);
    if (connect_parts(shipper, options) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    shipper->period_ns = llround(options.period_seconds * 1e9);
    shipper->stop_wait_ns = llround(options.stop_wait_seconds * 1e9);
    int64_t delay_ns = shipper->period_ns < FIRST_SAMPLE_NS ? shipper->period_ns : FIRST_SAMPLE_NS;
    shipper->next_ns = jm_monotonic_ns() + delay_ns;
    jm_timer_set(shipper->timer, delay_ns);
    return 0;
}

bool jm_shipper_destroy(struct jm_shipper *shipper)
{
    if (!shipper)
        return true;
    if (!jm_queue_destroy(shipper->thread) || !jm_sink_queue_destroy(shipper->queue))
        return false;
    jm_sender_destroy(shipper->sender);
    jm_packer_destroy(shipper->packer);
    if (shipper->has_state)
        shipper->sink->destroy(shipper->state);
    jm_watch_destroy(shipper->timer);
    forget_left(shipper);
    free(shipper->ca_file);
    free(shipper);
    return true;
}
