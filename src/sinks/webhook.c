#include "sinks/webhook.h"

#define FORMAT 1

static struct json_object *compose(void *context)
{
    struct jm_webhook *webhook = context;
    const struct jm_problem *problem =
        jm_problems_after(webhook->problems, webhook->sent_event, &webhook->sending_event);
    if (!problem || webhook->sending_event > webhook->ready_event)
        return NULL;
    webhook->counts->dropped += webhook->sending_event - 1 - webhook->sent_event;
    webhook->sent_event = webhook->sending_event - 1;
    bool opened = webhook->sending_event == problem->opening;
    struct json_object *message = json_object_new_object();
    jm_json_put_number(message, "format", FORMAT);
    jm_json_put_number(message, "sequence", (double)webhook->sending_event);
    jm_json_put_text(message, "event", opened ? "opened" : "closed");
    jm_json_put(message, "problem",
                opened ? jm_problem_as_opened(problem) : json_object_get(problem->value));
    return message;
}

static void settle(void *context, enum jm_delivery outcome)
{
    struct jm_webhook *webhook = context;
    webhook->counts->failures += outcome != JM_DELIVERED;
    webhook->counts->dropped += outcome == JM_DELIVERY_REFUSED;
    if (outcome != JM_DELIVERY_FAILED)
        webhook->sent_event = webhook->sending_event;
}

int jm_webhook_point(struct jm_webhook *webhook, struct jm_loop *loop,
                     struct jm_http_client *client, const char *url)
{
    jm_courier_destroy(webhook->courier);
    webhook->courier = NULL;
    struct jm_courier_spec spec = {loop, client, url, "the webhook", compose, settle, webhook};
    return url ? jm_courier_create(&spec, &webhook->courier) : 0;
}

void jm_webhook_poll(struct jm_webhook *webhook)
{
    if (webhook->courier)
        jm_courier_poll(webhook->courier);
    else
        webhook->sent_event = webhook->problems->last_event;
}
