#include "support/gateways.h"

#include "support/pages.h"
#include "support/testing.h"

#include <endian.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

static int keep_record(void *context, const void *record, size_t size)
{
    struct rig *rig = context;
    uint32_t head = htole32((uint32_t)size);
    jm_buffer_append(&rig->log, &head, sizeof head);
    jm_buffer_append(&rig->log, record, size);
    rig->last_record_size = size;
    return 0;
}

static int log_record(void *context, const void *record, size_t size, struct jm_error *err)
{
    if (((struct rig *)context)->log_fails)
        return jm_fail(err, -ENOSPC, "the disk is full");
    return keep_record(context, record, size);
}

static void on_ended(void *context, struct jm_pushed_job *job)
{
    ((struct rig *)context)->ended = job;
}

static void on_forgotten(void *context, struct jm_pushed_job *job)
{
    struct rig *rig = context;
    if (rig->ended == job)
        rig->ended = NULL;
}

static void create(struct rig *rig)
{
    struct jm_gateway_hooks hooks = {
        .log = log_record, .ended = on_ended, .forgotten = on_forgotten, .context = rig};
    assert_int_equal(jm_gateway_create(hooks, &rig->gateway), 0);
    rig->ended = NULL;
}

void rig_open(struct rig *rig)
{
    *rig = (struct rig){0};
    create(rig);
}

void rig_close(struct rig *rig)
{
    jm_gateway_destroy(rig->gateway);
    jm_buffer_free(&rig->log);
    jm_buffer_free(&rig->text);
}

int rig_setup(void **state)
{
    static struct rig rig;
    rig_open(&rig);
    *state = &rig;
    return 0;
}

int rig_teardown(void **state)
{
    rig_close(*state);
    return 0;
}

int rig_push_as(struct rig *rig, enum jm_push_verb verb, const char *key,
                enum jm_wire_format format, const char *body, size_t size)
{
    char *copy = strdup(key), *rest = copy;
    struct jm_label labels[8];
    size_t count = 0;
    for (; rest; count++) {
        labels[count].name = strsep(&rest, "=");
        labels[count].value = strsep(&rest, ",");
    }
    struct jm_push push = {verb, labels, count, format, body, size, ++rig->time};
    int rc = jm_gateway_push(rig->gateway, &push, &rig->err);
    free(copy);
    return rc;
}

int rig_push(struct rig *rig, enum jm_push_verb verb, const char *key, const char *body)
{
    return rig_push_as(rig, verb, key, JM_WIRE_TEXT, body, strlen(body));
}

bool rig_next_record(const struct jm_buffer *log, size_t *offset, const char **record, size_t *size)
{
    uint32_t head;
    if (*offset >= log->size)
        return false;
    memcpy(&head, log->data + *offset, sizeof head);
    *record = log->data + *offset + sizeof head;
    *size = le32toh(head);
    *offset += sizeof head + *size;
    return true;
}

void rig_snapshot(struct rig *rig)
{
    jm_buffer_truncate(&rig->log, 0);
    assert_int_equal(jm_gateway_snapshot(rig->gateway, keep_record, rig), 0);
}

void rig_replay(struct rig *rig)
{
    jm_gateway_destroy(rig->gateway);
    create(rig);
    const char *record;
    for (size_t offset = 0, size; rig_next_record(&rig->log, &offset, &record, &size);)
        assert_int_equal(jm_gateway_replay(rig->gateway, record, size), 0);
}

const char *rig_scrape(struct rig *rig)
{
    const struct jm_pushed_family *const *families;
    size_t count;
    assert_int_equal(jm_gateway_families(rig->gateway, &families, &count), 0);
    jm_buffer_truncate(&rig->text, 0);
    for (size_t i = 0; i < count; i++) {
        jm_family_write_head(JM_WIRE_TEXT, families[i]->name, families[i]->help, families[i]->type,
                             &rig->text);
        jm_gateway_write_lines(rig->gateway, families[i], &rig->text);
    }
    return jm_buffer_text(&rig->text);
}

static int compare_series(const void *left, const void *right)
{
    const struct jm_series *a = *(struct jm_series *const *)left;
    const struct jm_series *b = *(struct jm_series *const *)right;
    return a->kind != b->kind ? (int)a->kind - (int)b->kind : strcmp(a->key, b->key);
}

static void add_series(struct jm_buffer *out, const struct jm_series *series)
{
    jm_buffer_add(out, series->key);
    if (series->kind == JM_COUNTER) {
        jm_buffer_printf(out, " %.17g", series->total);
    } else if (series->kind == JM_GAUGE) {
        const struct jm_gauge *gauge = &series->gauge;
        jm_buffer_printf(out, " %.17g [%g %g %g]", gauge->last, gauge->min,
                         gauge->sum / gauge->count, gauge->max);
    } else {
        jm_buffer_printf(out, " sum %.17g", series->histogram.sum);
        for (size_t i = 0; i < series->histogram.bucket_count; i++)
            jm_buffer_printf(out, " %g:%g", series->histogram.buckets[i].upper,
                             series->histogram.buckets[i].count);
    }
    jm_buffer_printf(out, "%s%s\n", *series->help ? " # " : "", series->help);
}

static void add_sum(struct rig *rig, const struct jm_pushed_job *job)
{
    struct jm_series_set set = {0};
    assert_int_equal(
        job ? jm_gateway_add_job_sum(job, &set) : jm_gateway_add_total(rig->gateway, &set), 0);
    if (set.count > 1)
        qsort(set.items, set.count, sizeof(void *), compare_series);
    for (size_t i = 0; i < set.count; i++)
        add_series(&rig->text, set.items[i]);
    jm_series_set_free(&set);
}

const char *rig_sum(struct rig *rig, const struct jm_pushed_job *job)
{
    jm_buffer_truncate(&rig->text, 0);
    add_sum(rig, job);
    return jm_buffer_text(&rig->text);
}

static void add_job(struct rig *rig, const struct jm_pushed_job *job)
{
    if (!job)
        return;
    jm_buffer_printf(&rig->text, "job %s %s %g %g\n", job->id, job->launch, job->start_time,
                     job->last_time);
    add_sum(rig, job);
}

static void add_group(void *context, const struct jm_label *key, size_t count, bool last_push_ok)
{
    struct rig *rig = context;
    jm_add_series_key(&rig->text, last_push_ok ? "good" : "failed", key, count);
    jm_buffer_add_char(&rig->text, '\n');
    for (size_t i = 0; i < count; i++)
        if (strcmp(key[i].name, "job") == 0)
            add_job(rig, jm_gateway_job(rig->gateway, key[i].value));
}

static void add_family(void *context, const struct jm_family *family, double time)
{
    struct rig *rig = context;
    jm_buffer_printf(&rig->text, "at %g\n", time);
    page_write_family(JM_WIRE_TEXT, family, &rig->text);
    for (size_t i = 0; i < family->metric_count; i++)
        if (family->metrics[i].native)
            jm_buffer_printf(&rig->text, "native of %zu bytes\n", family->metrics[i].native_size);
}

const char *rig_state(struct rig *rig)
{
    rig_scrape(rig);
    struct jm_group_visitor visitor = {add_group, add_family, rig};
    assert_int_equal(jm_gateway_each_group(rig->gateway, visitor), 0);
    add_job(rig, rig->ended);
    add_sum(rig, NULL);
    struct jm_gateway_size size = jm_gateway_size(rig->gateway);
    jm_buffer_printf(&rig->text, "%zu jobs, %zu groups, %zu series\n", size.jobs, size.groups,
                     size.series);
    return jm_buffer_text(&rig->text);
}
