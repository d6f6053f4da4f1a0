#include "collect/push/records.h"

#include <errno.h>

#include "collect/push/conflicts.h"
#include "collect/push/expiry.h"
#include "collect/push/groups.h"
#include "collect/push/shapes.h"

struct jm_buffer *jm_gw_record_begin(struct jm_gateway *gateway, enum jm_gw_record kind)
{
    struct jm_buffer *record = &gateway->scratch.record;
    jm_buffer_truncate(record, 0);
    jm_gw_put_count(record, JM_GW_RECORD_VERSION);
    jm_gw_put_count(record, kind);
    return record;
}

int jm_gw_record_log(struct jm_gateway *gateway, struct jm_error *err)
{
    const struct jm_buffer *record = &gateway->scratch.record;
    if (record->failed || !gateway->hooks.log)
        return jm_buffer_status(record);
    struct jm_error unread;
    int rc =
        gateway->hooks.log(gateway->hooks.context, record->data, record->size, err ? err : &unread);
    return rc < 0 ? rc : 0;
}

int jm_gw_log_change(struct jm_gateway *gateway, enum jm_gw_record kind,
                     const struct jm_gw_change *change, struct jm_error *err)
{
    struct jm_buffer *record = jm_gw_record_begin(gateway, kind);
    jm_gw_put_bytes(record, change->key);
    jm_gw_put_word(record, change->group->job->launch);
    jm_gw_put_doubles(record, &change->time, 1);
    if (kind == JM_GW_PUSH) {
        const struct jm_gw_shape *shape = change->shape;
        jm_gw_put_count(record, change->verb);
        jm_gw_put_shape(record, shape, shape && !shape->stored);
        jm_gw_put_doubles(record, change->values, shape ? shape->width : 0);
        jm_gw_put_bytes(record, change->natives);
    }
    return jm_gw_record_log(gateway, err);
}

static int replay_push(struct jm_gateway *gateway, struct jm_gw_reader *in,
                       struct jm_gw_change *change)
{
    change->verb = (enum jm_push_verb)jm_gw_take_count(in, JM_PUSH_MERGE);
    int rc = jm_gw_take_shape(gateway, in, &change->shape);
    if (rc < 0)
        return rc;
    size_t width = change->shape ? change->shape->width : 0;
    double *values = jm_gw_room(&gateway->scratch.values, width, sizeof *values);
    if (!values)
        return -ENOMEM;
    jm_gw_take_doubles(in, values, width);
    change->values = values;
    change->natives = jm_gw_take_bytes(in);
    if (!jm_gw_took_all(in))
        return -EBADMSG;
    rc = jm_gw_check_conflicts(gateway, change, NULL);
    return rc < 0 ? rc : jm_gw_change_apply(gateway, change, NULL);
}

static int replay_change(struct jm_gateway *gateway, enum jm_gw_record kind,
                         struct jm_gw_reader *in)
{
    struct jm_gw_change change = {.key = jm_gw_take_bytes(in), .replayed = true};
    change.launch = jm_gw_take_word(in);
    change.time = jm_gw_take_time(in);
    change.group = jm_gw_group_find(gateway, change.key);
    int rc = change.group ? 0 : jm_gw_check_key(gateway, change.key, NULL);
    if (rc == 0 && kind == JM_GW_PUSH)
        rc = replay_push(gateway, in, &change);
    else if (rc == 0)
        rc = jm_gw_took_all(in) ? jm_gw_change_fail(gateway, &change) : -EBADMSG;
    jm_gw_change_release(gateway, &change);
    return rc;
}

static int replay_delete(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    struct jm_gw_group *group = jm_gw_group_find(gateway, jm_gw_take_bytes(in));
    if (!group || !jm_gw_took_all(in))
        return -EBADMSG;
    jm_gw_group_delete(gateway, group);
    return 0;
}

static int replay_expire(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    const char *id = jm_gw_take_text(in);
    double time = 0;
    jm_gw_take_doubles(in, &time, 1);
    struct jm_gw_job *job = id ? jm_gw_job_find(gateway, id) : NULL;
    if ((id && !job) || !jm_gw_took_all(in))
        return -EBADMSG;
    jm_gw_expire(gateway, job, time);
    return 0;
}

static int replay_forget(struct jm_gateway *gateway, struct jm_gw_reader *in)
{
    uint64_t launch = jm_gw_take_word(in);
    struct jm_gw_job *job = gateway->ended.first;
    while (job && job->launch != launch)
        job = job->next;
    if (!job || !jm_gw_took_all(in))
        return -EBADMSG;
    jm_gw_job_forget(gateway, job);
    return 0;
}

int jm_gateway_replay(struct jm_gateway *gateway, const void *record, size_t size)
{
    struct jm_gw_reader in = {.rest = {record, size}};
    if (jm_gw_take_count(&in, JM_GW_RECORD_VERSION) != JM_GW_RECORD_VERSION)
        return -EBADMSG;
    enum jm_gw_record kind = (enum jm_gw_record)jm_gw_take_count(&in, JM_GW_HELP);
    switch (kind) {
    case JM_GW_PUSH:
    case JM_GW_FAILURE:
        return replay_change(gateway, kind, &in);
    case JM_GW_DELETE:
        return replay_delete(gateway, &in);
    case JM_GW_EXPIRE:
        return replay_expire(gateway, &in);
    case JM_GW_FORGET:
        return replay_forget(gateway, &in);
    default:
        return jm_gw_restore(gateway, kind, &in);
    }
}
