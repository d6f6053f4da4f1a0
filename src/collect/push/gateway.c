/* A gateway's life, and a push's way through it. state.h has the terms. */
#include "collect/push/gateway.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>

#include "base/array.h"
#include "base/hash.h"
#include "collect/push/body.h"
#include "collect/push/conflicts.h"
#include "collect/push/deltas.h"
#include "collect/push/expiry.h"
#include "collect/push/forms.h"
#include "collect/push/groups.h"
#include "collect/push/records.h"

/* Scratch memory that a large push made larger is given back. */
#define SCRATCH_BYTES_KEPT (1 << 20)

int jm_gateway_create(struct jm_gateway_hooks hooks, struct jm_gateway **out)
{
    struct jm_gateway *gateway = calloc(1, sizeof *gateway);
    if (!gateway)
        return -ENOMEM;
    gateway->hooks = hooks;
    gateway->limits = (struct jm_gateway_limits){SIZE_MAX, SIZE_MAX, SIZE_MAX};
    gateway->oldest = INFINITY;
    gateway->seed = jm_unique_bits();
    gateway->next_launch = jm_unique_bits();
    for (size_t i = 0; i < JM_COUNT(gateway->secrets); i++)
        gateway->secrets[i] = jm_unique_bits();
    *out = gateway;
    return 0;
}

static void trim_scratch(struct jm_gw_scratch *s, size_t most)
{
    struct jm_buffer *buffers[] = {&s->key,    &s->names,  &s->record, &s->definition, &s->labels,
                                   &s->bounds, &s->values, &s->merged, &s->natives,    &s->numbers,
                                   &s->places, &s->lines,  &s->steps};
    for (size_t i = 0; i < JM_COUNT(buffers); i++)
        if (buffers[i]->capacity > most)
            jm_buffer_free(buffers[i]);
}

void jm_gateway_destroy(struct jm_gateway *gateway)
{
    if (!gateway)
        return;
    gateway->hooks = (struct jm_gateway_hooks){0};
    for (struct jm_gw_job *job; (job = gateway->running.first);) {
        if (job->groups.first)
            jm_gw_group_remove(gateway, job->groups.first);
        else
            jm_gw_job_end(gateway, job);
    }
    while (gateway->ended.first)
        jm_gw_job_free(gateway, gateway->ended.first);
    struct jm_gw_table *tables[] = {&gateway->texts,  &gateway->families, &gateway->series,
                                    &gateway->shapes, &gateway->forms,    &gateway->groups,
                                    &gateway->jobs};
    for (size_t i = 0; i < JM_COUNT(tables); i++)
        jm_gw_table_free(tables[i]);
    trim_scratch(&gateway->scratch, 0);
    jm_buffer_free(&gateway->scratch.listing);
    free(gateway);
}

void jm_gateway_set_limits(struct jm_gateway *gateway, struct jm_gateway_limits limits)
{
    gateway->limits = limits;
}

struct jm_gateway_size jm_gateway_size(const struct jm_gateway *gateway)
{
    return gateway->size;
}

struct jm_pushed_job *jm_gateway_job(const struct jm_gateway *gateway, const char *id)
{
    struct jm_gw_job *job = jm_gw_job_find(gateway, id);
    return job && job->started ? &job->shown : NULL;
}

static int check(struct jm_gateway *gateway, const struct jm_gw_change *change,
                 struct jm_error *err)
{
    int rc = jm_gw_check_conflicts(gateway, change, err);
    return rc == 0 && change->verb == JM_PUSH_MERGE ? jm_gw_check_deltas(change, err) : rc;
}

/* As in the Pushgateway, a body that parses but is refused sets its group's failure time. */
static int parse_and_check(struct jm_gateway *gateway, const struct jm_push *push,
                           struct jm_gw_change *change, struct jm_error *err)
{
    struct jm_families families;
    int rc = jm_families_parse(push->format, push->body, push->body_size, &families, err);
    bool parses = rc == 0 || families.repeats;
    if (rc == 0 && (rc = jm_gw_read_families(gateway, push, &families, change, err)) == 0)
        rc = check(gateway, change, err);
    if (parses && rc == -EBADMSG) {
        jm_gw_change_release(gateway, change);
        jm_gw_change_fail(gateway, change);
    }
    jm_families_free(&families);
    return rc;
}

static int read_body(struct jm_gateway *gateway, const struct jm_push *push,
                     struct jm_gw_change *change, struct jm_error *err)
{
    struct jm_gw_scan scan;
    bool is_new_form = jm_gw_scan_body(gateway, push, &scan);
    if (is_new_form && jm_gw_form_recall(gateway, &scan, change)) {
        if (check(gateway, change, NULL) == 0)
            return 0;
        /* Only the parser knows the line. */
        jm_gw_change_release(gateway, change);
        is_new_form = false;
    }
    int rc = parse_and_check(gateway, push, change, err);
    if (rc == 0 && is_new_form)
        jm_gw_form_learn(gateway, &scan, (const uint32_t *)gateway->scratch.places.data, change);
    return rc;
}

static int change_group(struct jm_gateway *gateway, const struct jm_push *push,
                        struct jm_gw_change *change, struct jm_error *err)
{
    int rc = 0;
    if (!change->group) {
        change->launch = jm_hash(&gateway->next_launch, sizeof gateway->next_launch, 0);
        gateway->next_launch++;
        rc = jm_gw_check_key(gateway, change->key, err);
    }
    if (rc == 0)
        rc = read_body(gateway, push, change, err);
    if (rc == 0 && push->verb == JM_PUSH_MERGE)
        rc = jm_gw_add_deltas(gateway, change);
    if (rc == 0)
        rc = jm_gw_change_apply(gateway, change, err);
    jm_gw_change_release(gateway, change);
    return rc;
}

static int delete_group(struct jm_gateway *gateway, struct jm_gw_group *group, struct jm_error *err)
{
    if (!group)
        return 0;
    jm_gw_put_bytes(jm_gw_record_begin(gateway, JM_GW_DELETE), jm_gw_key(group));
    int rc = jm_gw_record_log(gateway, err);
    if (rc == 0)
        jm_gw_group_delete(gateway, group);
    return rc;
}

int jm_gateway_push(struct jm_gateway *gateway, const struct jm_push *push, struct jm_error *err)
{
    if (push->key_count > JM_LABELS_MAX)
        return jm_fail(err, -E2BIG, "the group has more labels than the limit of %d",
                       JM_LABELS_MAX);
    struct jm_buffer *key = &gateway->scratch.key;
    jm_buffer_truncate(key, 0);
    for (size_t i = 0; i < push->key_count; i++)
        jm_gw_pack_label(key, push->key[i]);
    struct jm_gw_change change = {
        .verb = push->verb, .key = jm_gw_bytes_of(key), .time = push->time};
    change.group = jm_gw_group_find(gateway, change.key);
    int rc = jm_buffer_status(key);
    if (rc == 0)
        rc = push->verb == JM_PUSH_DELETE ? delete_group(gateway, change.group, err)
                                          : change_group(gateway, push, &change, err);
    trim_scratch(&gateway->scratch, SCRATCH_BYTES_KEPT);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory for the push") : rc;
}
