#include "support/fake_daemon.h"

#include <math.h>
#include <stdlib.h>

#include "agent/daemon/views/table.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "support/testing.h"

#define PATIENCE_NS (60 * JM_NS_PER_SECOND)

static int add_total(void *fake, struct jm_series_set *into)
{
    return jm_series_set_merge(into, &((struct fake_daemon *)fake)->total);
}

static int add_node(void *fake, struct jm_series_set *into)
{
    return jm_series_set_merge(into, &((struct fake_daemon *)fake)->node);
}

#define COUNTER(name)                                        \
    static void count_##name(void *fake, const char *job_id) \
    {                                                        \
        assert_non_null(job_id);                             \
        ((struct fake_daemon *)fake)->name++;                \
    }
COUNTER(changes)
COUNTER(ends)
COUNTER(saves)

void fake_daemon_start(struct fake_daemon *fake, const char *dir, const char *key,
                       const char *value)
{
    static const struct jm_setting *lists[2];
    lists[0] = jm_service_views.settings;
    *fake = (struct fake_daemon){
        .daemon = {.name = "n1", .period_seconds = 0.5},
        .flag = {key, value},
        .source = {.lists = lists, .flags = &fake->flag, .flag_count = key != NULL},
        .feed = {.add_total = add_total,
                 .add_node = add_node,
                 .job_changed = count_changes,
                 .job_ended = count_ends,
                 .job_saved = count_saves,
                 .context = fake},
    };
    struct jm_daemon *daemon = &fake->daemon;
    jm_copy_text(daemon->state_dir, sizeof daemon->state_dir, dir);
    assert_int_equal(jm_path(daemon->node_dir, sizeof daemon->node_dir, "%s/nodes/n1", dir), 0);
    assert_int_equal(jm_config_load(&fake->source, NULL, &daemon->config, NULL), 0);
    assert_int_equal(jm_loop_create(&daemon->loop, NULL), 0);
    assert_int_equal(jm_service_views.start(daemon, NULL), 0);
    fake->views = daemon->views;
    assert_int_equal(jm_views_add_feed(fake->views, &fake->feed), 0);
}

void fake_daemon_stop(struct fake_daemon *fake)
{
    jm_service_views.flush(&fake->daemon);
    assert_true(jm_queue_drain_all(PATIENCE_NS));
    assert_true(jm_service_views.stop(&fake->daemon));
    jm_loop_destroy(fake->daemon.loop);
    jm_config_destroy(fake->daemon.config);
    jm_series_set_free(&fake->total);
    jm_series_set_free(&fake->node);
}

void fake_daemon_settle(struct fake_daemon *fake)
{
    do {
        jm_service_views.tick(&fake->daemon, jm_unix_seconds());
        assert_true(jm_queue_drain_all(PATIENCE_NS));
    } while (!TAILQ_EMPTY(&fake->views->unread) || !TAILQ_EMPTY(&fake->views->ending) ||
             !TAILQ_EMPTY(&fake->views->changed));
}

static int add_series(void *context, struct jm_series_set *into)
{
    struct fake_part *part = context;
    assert_false(part->released);
    part->readings++;
    return jm_series_set_merge(into, &part->profile.tally.series);
}

static int encode(void *context, struct jm_buffer *out)
{
    struct fake_part *part = context;
    assert_false(part->released);
    jm_profile_encode(&part->profile, out);
    return jm_buffer_status(out);
}

static void release(void *context)
{
    struct fake_part *part = context;
    part->released = true;
    jm_profile_free(&part->profile);
}

static void release_and_free(void *context)
{
    release(context);
    free(context);
}

void fake_part_open(struct fake_daemon *fake, struct fake_part *part, struct jm_part_spec spec)
{
    static const struct jm_part_source source = {add_series, encode, release};
    *part = (struct fake_part){0};
    jm_profile_init(&part->profile);
    part->profile.pushes_only = spec.pushed;
    part->profile.start_time = part->profile.beat_time = jm_unix_seconds();
    assert_int_equal(jm_set_text(&part->profile.identity.job_id, spec.job_id), 0);
    assert_int_equal(jm_set_text(&part->profile.identity.node, fake->daemon.name), 0);
    if (!spec.source)
        spec.source = &source;
    spec.context = part;
    assert_int_equal(jm_views_open_part(fake->views, &spec, &part->handle), 0);
}

void fake_part_set(struct fake_part *part, const char *key, double total)
{
    jm_series_get(&part->profile.tally.series, JM_COUNTER, key, NULL)->total = total;
    jm_views_touch_part(part->handle);
}

void fake_short_job(struct fake_daemon *fake, const char *job_id, const char *name, double total)
{
    static const struct jm_part_source source = {add_series, encode, release_and_free};
    struct fake_part *part = malloc(sizeof *part);
    assert_non_null(part);
    fake_part_open(fake, part,
                   (struct jm_part_spec){job_id, name, JM_NO_OWNER, true, .source = &source});
    fake_part_set(part, "x_total", total);
    jm_views_end_part(part->handle);
}

double total_in(const struct jm_series_set *set, const char *key)
{
    const struct jm_series *series = jm_series_find(set, JM_COUNTER, key);
    return series ? series->total : NAN;
}

double job_total(struct fake_daemon *fake, const char *job_id, enum jm_job_share share,
                 const char *key)
{
    struct jm_series_set set = {0};
    assert_int_equal(jm_views_add_job(fake->views, job_id, share, &set), 0);
    double total = total_in(&set, key);
    jm_series_set_free(&set);
    return total;
}

double archived_total(const struct fake_daemon *fake, const char *job_id, const char *key)
{
    struct jm_report_source source = {.state_dir = fake->daemon.state_dir, .job_id = job_id};
    struct json_object *report = NULL;
    jm_report_build(&source, JM_REPORT_WHOLE, jm_unix_seconds(), &report, NULL);
    double total = jm_json_number(jm_json_get(report, "counters"), key);
    json_object_put(report);
    return total;
}
