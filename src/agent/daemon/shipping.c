/* The service that runs a shipper for each sink that is configured. */
#include <errno.h>
#include <stdlib.h>

#include "agent/daemon/shipping/settings.h"
#include "agent/daemon/shipping/shipper.h"
#include "agent/daemon/views.h"
#include "base/array.h"
#include "base/clock.h"

#define LEAVE_POLL_NS (5 * JM_NS_PER_MS)

struct jm_shipping {
    struct jm_loop *loop;
    struct jm_shipper **shippers;
    size_t count;
    struct jm_watch *leave_timer;
};

static void on_job_leaving(void *context, const char *job_id, double idle_seconds)
{
    const struct jm_shipping *shipping = ((struct jm_daemon *)context)->shipping;
    for (size_t i = 0; shipping && i < shipping->count; i++)
        jm_shipper_keep_job(shipping->shippers[i], job_id, idle_seconds);
}

static void on_leave_timer(void *context)
{
    const struct jm_shipping *shipping = context;
    bool busy = false;
    for (size_t i = 0; i < shipping->count; i++)
        busy |= jm_shipper_is_busy(shipping->shippers[i]);
    if (busy)
        jm_timer_set(shipping->leave_timer, LEAVE_POLL_NS);
    else
        jm_loop_stop(shipping->loop);
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_shipping *shipping = daemon->shipping = calloc(1, sizeof *shipping);
    if (!shipping)
        return jm_fail(err, -ENOMEM, "no memory");
    struct jm_sink_setup setup = jm_sink_setup_of(daemon);
    for (const struct jm_series_sink *const *sink = jm_all_sinks; *sink; sink++) {
        if (!jm_sink_text(&setup, (*sink)->settings[0].key))
            continue;
        struct jm_shipper **shipper = JM_ARRAY_PUSH(shipping->shippers, shipping->count);
        int rc = shipper ? jm_shipper_create(daemon, *sink, shipper, err)
                         : jm_fail(err, -ENOMEM, "no memory");
        if (rc < 0)
            return rc;
    }
    shipping->loop = daemon->loop;
    static struct jm_feed feed; /* The views outlast this service. */
    feed = (struct jm_feed){.job_leaving = on_job_leaving, .context = daemon};
    if (!(shipping->leave_timer = jm_watch_timer(daemon->loop, on_leave_timer, shipping)) ||
        jm_views_add_feed(daemon->views, &feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    return 0;
}

static void describe(struct jm_daemon *daemon, struct jm_series_set *into)
{
    for (size_t i = 0; daemon->shipping && i < daemon->shipping->count; i++)
        jm_shipper_describe(daemon->shipping->shippers[i], into);
}

/* It runs the loop a little longer, so it comes before every other service's flush. */
static void flush(struct jm_daemon *daemon)
{
    struct jm_shipping *shipping = daemon->shipping;
    if (shipping->count == 0)
        return;
    for (size_t i = 0; i < shipping->count; i++)
        jm_shipper_take_leave(shipping->shippers[i]);
    jm_timer_set(shipping->leave_timer, LEAVE_POLL_NS);
    jm_loop_run(daemon->loop);
    jm_timer_set(shipping->leave_timer, -1);
    for (size_t i = 0; i < shipping->count; i++)
        jm_shipper_halt(shipping->shippers[i]);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_shipping *shipping = daemon->shipping;
    if (!shipping)
        return true;
    for (; shipping->count > 0; shipping->count--)
        if (!jm_shipper_destroy(shipping->shippers[shipping->count - 1]))
            return false;
    jm_watch_destroy(shipping->leave_timer);
    free((void *)shipping->shippers);
    free(shipping);
    daemon->shipping = NULL;
    return true;
}

const struct jm_service jm_service_shipping = {
    .make_settings = jm_sink_settings,
    .start = start,
    .describe = describe,
    .flush = flush,
    .stop = stop,
};
