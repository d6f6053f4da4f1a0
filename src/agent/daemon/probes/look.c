#include "agent/daemon/probes/look.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/gpus.h"
#include "agent/daemon/listener.h"
#include "agent/daemon/probes/check.h"
#include "collect/services.h"
#include "formats/xid.h"

struct jm_looker {
    struct jm_daemon *daemon;
    struct jm_queue *queue;
    struct jm_service_finder *finder; /* The worker's. */
};

struct jm_pending_look {
    struct jm_looker *looker;
    struct jm_look_order order;
    struct json_object *look;
    jm_looked *done;
    void *context;
};

struct jm_looker *jm_looker_create(struct jm_daemon *daemon)
{
    struct jm_looker *looker = calloc(1, sizeof *looker);
    if (looker && jm_queue_create(daemon->loop, "services", JM_PROBES_MAX, &looker->queue) == 0) {
        looker->daemon = daemon;
        return looker;
    }
    free(looker);
    return NULL;
}

bool jm_looker_destroy(struct jm_looker *looker)
{
    if (!looker)
        return true;
    if (!jm_queue_destroy(looker->queue))
        return false;
    jm_service_finder_destroy(looker->finder);
    free(looker);
    return true;
}

static void find_services(void *context)
{
    struct jm_pending_look *pending = context;
    struct jm_looker *looker = pending->looker;
    if (!looker->finder && !(looker->finder = jm_service_finder_create("/proc", "/sys")))
        return;
    double cpu_seconds = jm_thread_cpu_seconds();
    pending->look = json_object_new_object();
    jm_json_put_seconds(pending->look, "time", jm_unix_seconds());
    jm_services_find(looker->finder, pending->order.ports, pending->order.port_count,
                     pending->order.rivals, jm_probe_now(),
                     jm_json_put_array(pending->look, "services"));
    jm_json_put_seconds(pending->look, "cost_seconds", jm_thread_cpu_seconds() - cpu_seconds);
}

static void put_last_xid(struct json_object *value, const struct jm_gpu_board *board,
                         const char *uuid)
{
    for (size_t i = board->event_count; i-- > 0;) {
        const struct jm_gpu_event *event = &board->events[i];
        if (strcmp(event->uuid, uuid) == 0 && jm_xid_explain(event->code).serious &&
            jm_unix_seconds() - event->time < board->memory_seconds) {
            jm_xid_put(jm_json_put_object(value, "xid"), event->code, event->time);
            return;
        }
    }
}

static void put_gpus(struct json_object *look, struct jm_gpus *gpus)
{
    const struct jm_gpu_sample *sample = jm_gpus_sample(gpus);
    struct json_object *list = jm_json_put_array(look, "gpus");
    for (size_t i = 0; sample && i < sample->head.gpu_count; i++) {
        const struct jm_gpu *gpu = &sample->gpus[i], *whole = jm_gpu_whole(sample, gpu);
        struct json_object *value = jm_json_put_object(list, NULL);
        jm_gpus_put_gpu(gpus, sample, i, value);
        jm_json_put_number(value, "utilization_ratio", jm_gpu_busy(gpu));
        if (whole->throttles >= 0)
            jm_json_put_number(
                value, "slowed",
                (whole->throttles & (JM_GPU_THROTTLED_BY_HEAT | JM_GPU_THROTTLED_BY_BRAKE)) != 0);
        put_last_xid(value, jm_gpus_board(gpus), whole->uuid);
    }
    jm_json_put_text(look, "gpu_trouble", jm_gpus_trouble(gpus));
}

static void on_found(void *context)
{
    struct jm_pending_look *pending = context;
    struct jm_daemon *daemon = pending->looker->daemon;
    if (pending->done && pending->look) {
        jm_json_put_text(pending->look, "host", daemon->name);
        jm_json_put_number(pending->look, "own_port", jm_listener_address(daemon->listener)->port);
        put_gpus(pending->look, daemon->gpus);
    }
    if (pending->done)
        pending->done(pending->context, pending->look);
    else
        json_object_put(pending->look);
    free(pending);
}

struct jm_pending_look *jm_look_start(struct jm_looker *looker, const struct jm_look_order *order,
                                      jm_looked *done, void *context)
{
    struct jm_pending_look *pending = malloc(sizeof *pending);
    if (!pending)
        return NULL;
    *pending = (struct jm_pending_look){looker, *order, NULL, done, context};
    if (jm_queue_submit(looker->queue, find_services, on_found, pending) == 0)
        return pending;
    free(pending);
    return NULL;
}

void jm_look_cancel(struct jm_pending_look *pending)
{
    if (pending)
        pending->done = NULL;
}
