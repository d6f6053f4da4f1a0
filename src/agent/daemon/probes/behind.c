#include "agent/daemon/probes/behind.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "agent/daemon/listener.h"
#include "base/text.h"
#include "job/env.h"

enum {
    /* A look is followed by a rest this many times as long as the CPU time that it took. */
    REST_FACTOR_WELL = 200,
    REST_FACTOR_TROUBLED = 10,
    REST_SECONDS_MAX = 60,
    /* Each of the first checks gets a look, since a call may last only as long as a request. */
    EAGER_CHECKS = 2 * JM_PROBE_LEARNING_CHECKS,
    FORGET_SECONDS = 3600,
    TALLY_LOOKS_MAX = 32, /* Older ones then count half, since the cause may move. */
    LOOK_BYTES_MAX = 1 << 20,
    LOOK_TIMEOUT_SECONDS = 3,
};

struct host {
    struct jm_behind *behind;
    struct host *next;
    char given[JM_NODE_NAME_SIZE], name[JM_NODE_NAME_SIZE];
    bool down;
    struct jm_error unseen; /* Empty if the last look worked. */
    struct jm_looks looks;
    uint64_t look_check; /* How many checks had ended when the last look began. */
    double look_time, cost_seconds, last_cost_seconds;
    struct jm_pending_look *pending;
    struct jm_call_in_flight *call;
};

struct place {
    struct host *host;
    int port, caller;
    const struct jm_check *check;
    double seen_time;           /* When it was last called; NAN for one that the config names. */
    struct jm_call_tally tally; /* Since the probe was last well. */
};

struct jm_behind {
    struct jm_directory *directory;
    struct jm_looker *looker;
    const struct jm_check *check;
    jm_callback *looked;
    void *context;
    struct jm_watch *timer;
    struct host *hosts;
    struct place places[JM_PROBE_PLACES_MAX];
    size_t count;
};

static struct host *get_host(struct jm_behind *behind, const char *given)
{
    const char *name = jm_directory_find(behind->directory, given).name;
    name = name ? name : given;
    struct host **link = &behind->hosts;
    while (*link && strcmp((*link)->name, name) != 0)
        link = &(*link)->next;
    if (!*link && (*link = calloc(1, sizeof **link))) {
        **link = (struct host){.behind = behind, .look_time = -INFINITY};
        jm_copy_text((*link)->given, sizeof(*link)->given, name);
        jm_copy_text((*link)->name, sizeof(*link)->name, name);
    }
    return *link;
}

static struct place *get_place(struct jm_behind *behind, struct place place)
{
    for (size_t i = 0; i < behind->count; i++)
        if (behind->places[i].host == place.host && behind->places[i].port == place.port)
            return &behind->places[i];
    if (!place.host || behind->count == JM_PROBE_PLACES_MAX)
        return NULL;
    behind->places[behind->count] = place;
    return &behind->places[behind->count++];
}

int jm_behind_add(struct jm_behind *behind, const struct jm_address *address, bool is_upstream,
                  const struct jm_check *check)
{
    struct place place = {.host = get_host(behind, address->host),
                          .port = address->port,
                          .caller = is_upstream ? 0 : -1,
                          .check = check,
                          .seen_time = NAN};
    return get_place(behind, place) ? 0 : -ENOMEM;
}

static void follow_calls(struct jm_behind *behind, size_t index, struct json_object *look)
{
    struct place from = behind->places[index];
    struct json_object *calls = jm_json_get(jm_look_service(look, from.port), "calls");
    for (size_t i = 0; i < jm_json_length(calls); i++) {
        const char *address = jm_json_text(jm_json_at(calls, i), "address");
        double port = jm_json_number(jm_json_at(calls, i), "port");
        /* A service that pushes to its node's daemon does not depend on it. */
        if (!(port >= 1 && port <= 65535) ||
            (!address && port == jm_json_number(look, "own_port")) ||
            (address && !jm_directory_find(behind->directory, address).name))
            continue;
        struct place *to = get_place(
            behind, (struct place){.host = address ? get_host(behind, address) : from.host,
                                   .port = (int)port,
                                   .caller = (int)index});
        if (to && !isnan(to->seen_time))
            to->seen_time = jm_probe_now();
    }
}

/* Only a look that began and ended within one request says where that was waiting. */
static void tally_calls(struct jm_behind *behind, const struct host *host)
{
    const struct jm_check *check = behind->check;
    if (!check->call || check->count != host->look_check || isnan(check->health.trouble_time))
        return;
    for (struct place *to = behind->places; to < behind->places + behind->count; to++) {
        if (isnan(to->seen_time) || behind->places[to->caller].host != host)
            continue;
        if (to->tally.looks == TALLY_LOOKS_MAX)
            to->tally = (struct jm_call_tally){to->tally.looks / 2, to->tally.calls / 2};
        to->tally.looks++;
        to->tally.calls += to->seen_time >= host->look_time;
    }
}

/* Those that were called long ago make room, from the last on, which is nobody's caller. */
static void forget_old_places(struct jm_behind *behind)
{
    while (behind->count > 0 &&
           jm_probe_now() - behind->places[behind->count - 1].seen_time > FORGET_SECONDS)
        behind->count--;
}

static void lose_sight(struct host *host, const char *why)
{
    jm_error_set(&host->unseen, "%s", why);
    jm_looks_forget_recent(&host->looks);
}

static void on_looked(void *context, struct json_object *look)
{
    struct host *host = context;
    struct jm_behind *behind = host->behind;
    host->pending = NULL;
    if (!look) {
        lose_sight(host, "its daemon's answer cannot be read");
        return;
    }
    host->unseen.message[0] = '\0';
    /* The lesser of two, since one look a minute searches every process. */
    double cost = fmax(jm_json_number(look, "cost_seconds"), 0);
    host->cost_seconds = fmin(cost, host->last_cost_seconds);
    host->last_cost_seconds = cost;
    jm_looks_add(&host->looks, look, jm_probe_now());
    for (size_t i = 0, count = behind->count; i < count; i++)
        if (behind->places[i].host == host)
            follow_calls(behind, i, look);
    tally_calls(behind, host);
    behind->looked(behind->context);
}

static void on_reply(void *context, struct jm_response *response)
{
    struct host *host = context;
    struct jm_error why;
    host->call = NULL;
    if (response->code == 0 && response->status == 200) {
        on_looked(host, json_tokener_parse(jm_buffer_text(&response->body)));
        return;
    }
    if (response->code < 0)
        jm_error_set(&why, "its daemon does not answer: %.400s", response->error.message);
    else
        jm_error_set(&why, "its daemon answers with status %d", response->status);
    lose_sight(host, why.message);
}

static void ask_daemon(struct host *host, const char *base, const struct jm_look_order *order)
{
    struct jm_daemon *daemon = host->behind->directory->daemon;
    struct jm_buffer url = {0};
    jm_buffer_printf(&url, "%s/api/v1/services?%sports=", base, order->rivals ? "rivals&" : "");
    for (size_t i = 0; i < order->port_count; i++)
        jm_buffer_printf(&url, "%s%d", i ? "," : "", order->ports[i]);
    const char *token = jm_listener_token(daemon->listener);
    struct jm_fetch fetch = {.url = jm_buffer_text(&url),
                             .token = token ? token : jm_env_text(environ, "JOBMETER_TOKEN"),
                             .ca_file = jm_config_text(daemon->config, "tls-ca"),
                             .timeout_ns = LOOK_TIMEOUT_SECONDS * JM_NS_PER_SECOND,
                             .max_bytes = LOOK_BYTES_MAX};
    host->call = jm_http_start(daemon->client, &fetch, on_reply, host);
    jm_buffer_free(&url);
}

static void look_at(struct host *host, bool troubled)
{
    struct jm_behind *behind = host->behind;
    struct jm_look_order order = {0};
    bool wanted = false;
    for (size_t i = 0; i < behind->count; i++) {
        const struct place *place = &behind->places[i];
        wanted |= place->host == host;
        if (place->host == host && place->port) {
            order.ports[order.port_count++] = place->port;
            order.rivals |= troubled && jm_service_is_starved(&host->looks, place->port);
        }
    }
    if (!wanted)
        return;
    struct jm_found_node node = jm_directory_find(behind->directory, host->given);
    host->look_time = jm_probe_now();
    host->look_check = behind->check->count;
    host->down = node.name && !node.up;
    if (node.name)
        jm_copy_text(host->name, sizeof host->name, node.name);
    if (node.here)
        host->pending = jm_look_start(behind->looker, &order, on_looked, host);
    else if (!node.name)
        lose_sight(host, "it is no node of this tree; run jobmeter serve --join there, or name "
                         "the nodes behind it in the probe's hosts or upstreams");
    else if (!node.up)
        lose_sight(host, "it is down");
    else if (!*node.url)
        lose_sight(host, "other nodes cannot reach its daemon; give it --listen or --advertise");
    else
        ask_daemon(host, node.url, &order);
}

static void on_timer(void *context)
{
    struct jm_behind *behind = context;
    const struct jm_check *check = behind->check;
    bool troubled = !isnan(check->health.trouble_time);
    double factor =
        troubled || check->count < EAGER_CHECKS ? REST_FACTOR_TROUBLED : REST_FACTOR_WELL;
    for (struct host *host = behind->hosts; host; host = host->next)
        if (!host->pending && !host->call &&
            jm_probe_now() - host->look_time >= fmin(factor * host->cost_seconds, REST_SECONDS_MAX))
            look_at(host, troubled);
}

void jm_behind_check_began(struct jm_behind *behind)
{
    /* At some time during the request, when the connections that it causes are open. Steps of the
     * golden ratio spread even a few looks evenly over it. */
    const struct jm_check *check = behind->check;
    double share = 0.1 + 0.7 * fmod(0.618034 * (double)check->count, 1);
    jm_timer_set(behind->timer, isnan(check->seconds) ? 0 : llround(share * check->seconds * 1e9));
}

void jm_behind_check_ended(struct jm_behind *behind)
{
    const struct jm_check *check = behind->check;
    bool well = check->good && check->health.state == JM_PROBE_OK;
    for (struct host *host = behind->hosts; host; host = host->next)
        jm_looks_judge(&host->looks, check->start, well);
    for (size_t i = 0; i < behind->count && isnan(check->health.trouble_time); i++)
        behind->places[i].tally = (struct jm_call_tally){0};
    if (well)
        forget_old_places(behind);
}

struct jm_behind *jm_behind_create(struct jm_directory *directory, struct jm_looker *looker,
                                   const struct jm_check *check, jm_callback *looked, void *context)
{
    struct jm_behind *behind = malloc(sizeof *behind);
    if (!behind)
        return NULL;
    *behind =
        (struct jm_behind){.directory = directory,
                           .looker = looker,
                           .check = check,
                           .looked = looked,
                           .context = context,
                           .timer = jm_watch_timer(directory->daemon->loop, on_timer, behind)};
    if (behind->timer)
        return behind;
    free(behind);
    return NULL;
}

void jm_behind_destroy(struct jm_behind *behind)
{
    if (!behind)
        return;
    for (struct host *host; (host = behind->hosts);) {
        behind->hosts = host->next;
        jm_look_cancel(host->pending);
        jm_http_cancel(host->call);
        jm_looks_free(&host->looks);
        free(host);
    }
    jm_watch_destroy(behind->timer);
    free(behind);
}

/* A quick health page says nothing about the work, so it clears nobody. */
static bool is_cleared(const struct jm_check *own, const struct jm_check *probe)
{
    return own && own->good && isnan(own->health.trouble_time) &&
           own->health.baseline_seconds >= 0.25 * probe->health.baseline_seconds;
}

struct json_object *jm_behind_diagnose(const struct jm_behind *behind,
                                       struct jm_probe_case *problem)
{
    struct jm_probe_place places[JM_PROBE_PLACES_MAX];
    struct jm_buffer remarks[JM_PROBE_PLACES_MAX] = {0};
    for (size_t i = 0; i < behind->count; i++) {
        const struct place *place = &behind->places[i];
        const struct host *host = place->host;
        if (place->check && place->check->count > 0) {
            jm_buffer_add(&remarks[i], "asked directly, it ");
            jm_check_describe(place->check, &remarks[i]);
            if (place->check->failed && place->check->shortage > problem->shortage)
                problem->shortage = place->check->shortage;
        }
        bool brief = (!problem->failing || problem->timed_out) && jm_calls_are_brief(place->tally);
        if (brief)
            jm_buffer_add(&remarks[i], "little of the time is spent there");
        places[i] = (struct jm_probe_place){
            .host = host->name,
            .port = place->port,
            .caller = place->caller,
            .looks = &host->looks,
            .down = host->down,
            .unseen = *host->unseen.message ? host->unseen.message : NULL,
            .cleared = brief || is_cleared(place->check, behind->check) ||
                       (place->caller >= 0 && places[place->caller].cleared),
            .remark = remarks[i].data};
    }
    problem->places = places;
    problem->place_count = behind->count;
    struct json_object *result = jm_probe_diagnose(problem);
    problem->places = NULL;
    for (size_t i = 0; i < behind->count; i++)
        jm_buffer_free(&remarks[i]);
    return result;
}

void jm_behind_list(const struct jm_behind *behind, struct json_object *into)
{
    for (size_t i = 0; i < behind->count; i++) {
        const struct place *place = &behind->places[i];
        const struct jm_look_list *recent = &place->host->looks.recent;
        struct json_object *service =
            recent->count ? jm_look_service(recent->items[0], place->port) : NULL;
        struct json_object *value = jm_json_put_object(into, NULL);
        jm_json_put_text(value, "host", place->host->name);
        jm_json_put_number(value, "port", place->port ? (double)place->port : NAN);
        jm_json_put_number(value, "pid", jm_json_number(service, "pid"));
        jm_json_put_text(value, "name", jm_json_text(service, "name"));
        jm_json_put_number(value, "caller", place->caller >= 0 ? (double)place->caller : NAN);
        jm_json_put_text(value, "state",
                         place->check ? jm_probe_health_name(&place->check->health) : NULL);
        jm_json_put_text(value, "trouble",
                         *place->host->unseen.message ? place->host->unseen.message
                                                      : jm_json_text(service, "trouble"));
    }
}
