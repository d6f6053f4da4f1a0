#include "agent/daemon/scrapes.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/views.h"
#include "base/array.h"
#include "base/clock.h"
#include "base/text.h"
#include "collect/scraped.h"
#include "formats/prometheus/media.h"
#include "loop/log.h"

enum {
    TARGETS_MAX = 256,
    URL_BYTES_MAX = 1024,
    /* With no period set, a scrape is followed by a rest this many times as long, up to a limit: a
     * costly exporter would else take its CPU time from the jobs. */
    REST_FACTOR = 20,
    REST_SECONDS_MAX = 15,
};
#define PERIOD_SECONDS_MIN 0.01
#define PERIOD_SECONDS_MAX 86400

struct target {
    struct jm_scrapes *scrapes;
    struct target *next;
    char *url, *name; /* With and without a password. */
    bool configured;
    double added_period_seconds; /* NAN unless jm_scrapes_add() asked for it. */
    struct jm_scraped *series;
    struct jm_watch *timer;
    struct jm_call_in_flight *call;
    int64_t start_ns;
    double up, seconds, last_success_time; /* NAN at first. */
    double failures, too_long;
    struct jm_error error;
};

struct jm_scrapes {
    struct jm_daemon *daemon;
    struct jm_feed feed;
    struct jm_map keys;
    struct target *targets;
};

static double setting(const struct target *target, const char *key)
{
    return jm_config_number(target->scrapes->daemon->config, key);
}

static double period_of(const struct target *target)
{
    if (!isnan(target->added_period_seconds))
        return target->added_period_seconds;
    double period = setting(target, "scrape-period");
    if (!isnan(period))
        return period;
    double rest = target->up == 1 ? fmin(REST_FACTOR * target->seconds, REST_SECONDS_MAX) : 0;
    return fmax(target->scrapes->daemon->period_seconds, rest);
}

static void schedule(struct target *target)
{
    if (target->call)
        return;
    int64_t delay_ns = 0;
    if (!isnan(target->up))
        delay_ns = target->start_ns + (int64_t)(period_of(target) * 1e9) - jm_monotonic_ns();
    jm_timer_set(target->timer, delay_ns > 0 ? delay_ns : 0);
}

static int take_reply(struct target *target, const struct jm_response *response)
{
    if (response->code < 0)
        return jm_fail(&target->error, response->code, "%s", response->error.message);
    if (response->status != 200)
        return jm_fail(&target->error, -EPROTO, "it answers with status %d", response->status);
    size_t series_max = (size_t)setting(target, "max-scrape-series");
    struct jm_families families;
    struct jm_error err;
    int rc = jm_families_parse_within(jm_wire_from_content_type(response->content_type),
                                      response->body.data, response->body.size, series_max,
                                      &families, &err);
    if (rc < 0)
        jm_error_set(&target->error, "%s%s", err.message,
                     rc == -E2BIG && strstr(err.message, " series ") ? " (max-scrape-series)" : "");
    else if ((rc = jm_scraped_update(target->series, &families, jm_unix_seconds(), series_max)) < 0)
        jm_error_set(&target->error, "out of memory");
    else
        target->too_long = rc;
    jm_families_free(&families);
    return rc;
}

static void on_reply(void *context, struct jm_response *response)
{
    struct target *target = context;
    target->call = NULL;
    bool up = take_reply(target, response) >= 0;
    if (up) {
        target->last_success_time = jm_unix_seconds();
    } else {
        jm_scraped_fail(target->series);
        target->failures++;
    }
    if (!up && target->up != 0)
        jm_log("cannot scrape %s: %s", target->name, target->error.message);
    else if (up && target->up == 0)
        jm_log("scraping %s again", target->name);
    target->up = up;
    target->seconds = (double)(jm_monotonic_ns() - target->start_ns) / 1e9;
    schedule(target);
}

static void on_timer(void *context)
{
    /* The older form first: it has fewer rules for an exporter to break. */
    static const char *const headers[] = {
        "Accept", "text/plain;version=0.0.4,application/openmetrics-text;q=0.5,*/*;q=0.1", NULL};
    struct target *target = context;
    struct jm_fetch fetch = {.url = target->url,
                             .headers = headers,
                             .timeout_ns = (int64_t)(setting(target, "scrape-timeout") * 1e9),
                             .max_bytes = (size_t)setting(target, "max-scrape-size")};
    target->start_ns = jm_monotonic_ns();
    target->call = jm_http_start(target->scrapes->daemon->client, &fetch, on_reply, target);
    if (!target->call)
        on_reply(target, &(struct jm_response){.code = -ENOMEM, .error = {"out of memory"}});
}

static void destroy_target(struct target *target)
{
    jm_http_cancel(target->call);
    jm_watch_destroy(target->timer);
    jm_scraped_destroy(target->series);
    free(target->url);
    free(target->name);
    free(target);
}

static struct target *create_target(struct jm_scrapes *scrapes, const char *name)
{
    struct target *target = malloc(sizeof *target);
    if (!target)
        return NULL;
    *target = (struct target){.scrapes = scrapes,
                              .name = strdup(name),
                              .added_period_seconds = NAN,
                              .series = jm_scraped_create(&scrapes->keys, name),
                              .timer = jm_watch_timer(scrapes->daemon->loop, on_timer, target),
                              .up = NAN,
                              .seconds = NAN,
                              .last_success_time = NAN};
    if (target->name && target->series && target->timer)
        return target;
    destroy_target(target);
    return NULL;
}

/* Appends the whole URL, and the name by which the target is known. */
static int read_url(const char *text, struct jm_buffer *url, struct jm_buffer *name,
                    struct jm_error *err)
{
    if (strlen(text) > URL_BYTES_MAX)
        return jm_fail(err, -EINVAL, "the URL is longer than the limit of %d bytes", URL_BYTES_MAX);
    int rc = jm_url_complete(text, "/metrics", url, err);
    if (rc < 0)
        return rc;
    struct jm_buffer bare = {0};
    jm_add_public_url(&bare, jm_buffer_text(url));
    jm_add_utf8(name, jm_buffer_text(&bare));
    bool failed = url->failed || name->failed || bare.failed;
    jm_buffer_free(&bare);
    return failed ? jm_fail(err, -ENOMEM, "no memory for a URL") : 0;
}

static int place_target(struct jm_scrapes *scrapes, const char *url, const char *name,
                        size_t count_max, struct target **out, struct jm_error *err)
{
    struct target **link = &scrapes->targets;
    size_t count = 0;
    for (; *link && strcmp((*link)->name, name) != 0; link = &(*link)->next)
        count++;
    if (!*link && count >= count_max)
        return jm_fail(err, -EDQUOT, "more targets to scrape than the limit of %d", TARGETS_MAX);
    char *copy = strdup(url);
    if (!copy || (!*link && !(*link = create_target(scrapes, name)))) {
        free(copy);
        return jm_fail(err, -ENOMEM, "no memory to scrape %s", name);
    }
    *out = *link;
    free((*out)->url);
    (*out)->url = copy;
    return 0;
}

static int find_or_add(struct jm_scrapes *scrapes, const char *text, size_t count_max,
                       struct target **out, struct jm_error *err)
{
    struct jm_buffer url = {0}, name = {0};
    int rc = read_url(text, &url, &name, err);
    if (rc == 0)
        rc =
            place_target(scrapes, jm_buffer_text(&url), jm_buffer_text(&name), count_max, out, err);
    jm_buffer_free(&url);
    jm_buffer_free(&name);
    return rc;
}

int jm_scrapes_add(struct jm_scrapes *scrapes, const char *url, double period_seconds,
                   struct jm_error *err)
{
    if (isnan(period_seconds) || period_seconds <= 0)
        return jm_fail(err, -EINVAL, "the period must be above 0");
    struct target *target;
    int rc = find_or_add(scrapes, url, TARGETS_MAX, &target, err);
    if (rc < 0)
        return rc;
    target->added_period_seconds =
        fmin(fmax(period_seconds, PERIOD_SECONDS_MIN), PERIOD_SECONDS_MAX);
    schedule(target);
    return 0;
}

void jm_scrapes_each(const struct jm_scrapes *scrapes,
                     void (*visit)(void *context, const struct jm_scrape_state *state),
                     void *context)
{
    for (const struct target *target = scrapes->targets; target; target = target->next)
        visit(context,
              &(struct jm_scrape_state){target->name, period_of(target), target->last_success_time,
                                        target->up == 0 ? target->error.message : NULL});
}

static int add_health(const struct target *target, struct jm_series_set *into)
{
    const struct {
        const char *name, *help;
        double value;
    } rows[] = {
        {"up", "Whether the last scrape of an exporter succeeded.", target->up},
        {"last_success_time_seconds", "When an exporter was last scraped with success.",
         target->last_success_time},
        {"duration_seconds", "How long the last scrape of an exporter took.", target->seconds},
        {"failures_total", "Scrapes of an exporter that failed.", target->failures},
        {"series", "Series held from an exporter.", (double)jm_scraped_count(target->series)},
        {"skipped_series", "Series of an exporter that are too long to hold.", target->too_long},
    };
    struct jm_buffer key = {0};
    for (size_t i = 0; i < JM_COUNT(rows) && !key.failed; i++) {
        jm_buffer_truncate(&key, 0);
        jm_buffer_add(&key, "jobmeter_scrape_");
        jm_add_series_key(&key, rows[i].name, &(struct jm_label){JM_SCRAPE_LABEL, target->name}, 1);
        if (!key.failed)
            jm_describe(into, key.data, rows[i].help, rows[i].value);
    }
    int rc = jm_buffer_status(&key);
    jm_buffer_free(&key);
    return rc;
}

static int add_node(void *context, struct jm_series_set *into)
{
    const struct jm_scrapes *scrapes = context;
    int rc = 0;
    for (const struct target *target = scrapes->targets; rc == 0 && target; target = target->next)
        if ((rc = add_health(target, into)) == 0)
            rc = jm_scraped_add_series(target->series, into);
    return rc;
}

/* Targets that stay keep their totals. */
static int reload(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_scrapes *scrapes = daemon->scrapes;
    const struct jm_yaml *urls = jm_config_tree(daemon->config, "scrape");
    if (urls->count > TARGETS_MAX)
        return jm_fail(err, -EINVAL, "scrape has more targets than the limit of %d", TARGETS_MAX);
    struct target *target;
    for (target = scrapes->targets; target; target = target->next)
        target->configured = false;
    int rc = 0;
    for (size_t i = 0; rc == 0 && i < urls->count; i++)
        if ((rc = find_or_add(scrapes, urls->items[i].text, SIZE_MAX, &target, err)) == 0)
            target->configured = true;
    for (struct target **link = &scrapes->targets; (target = *link);) {
        if (rc == 0 && !target->configured && isnan(target->added_period_seconds)) {
            *link = target->next;
            destroy_target(target);
        } else {
            schedule(target);
            link = &target->next;
        }
    }
    return rc;
}

static int start(struct jm_daemon *daemon, struct jm_error *err)
{
    struct jm_scrapes *scrapes = daemon->scrapes = calloc(1, sizeof *scrapes);
    if (scrapes)
        *scrapes = (struct jm_scrapes){.daemon = daemon,
                                       .feed = {.add_node = add_node, .context = scrapes}};
    if (!scrapes || jm_views_add_feed(daemon->views, &scrapes->feed) < 0)
        return jm_fail(err, -ENOMEM, "no memory for scraping");
    return reload(daemon, err);
}

static bool stop(struct jm_daemon *daemon)
{
    struct jm_scrapes *scrapes = daemon->scrapes;
    if (!scrapes)
        return true;
    for (struct target *target; (target = scrapes->targets);) {
        scrapes->targets = target->next;
        destroy_target(target);
    }
    jm_map_free(&scrapes->keys);
    free(scrapes);
    return true;
}

static int check_url(const struct jm_yaml *value, size_t *line, struct jm_error *err)
{
    *line = value->line;
    struct jm_buffer url = {0}, name = {0};
    int rc = read_url(value->text, &url, &name, err);
    jm_buffer_free(&url);
    jm_buffer_free(&name);
    return rc;
}

static const struct jm_setting settings[] = {
    {"scrape", JM_SETTING_LIST, "URL", NULL, "an exporter to pull into this node's series",
     .check = check_url},
    {"scrape-period", JM_SETTING_DURATION, NULL, NULL,
     "how often to scrape (default: the period, or less often for a slow exporter)",
     .min = PERIOD_SECONDS_MIN, .max = PERIOD_SECONDS_MAX},
    {"scrape-timeout", JM_SETTING_DURATION, NULL, "10s", "how long an exporter may take",
     .min = 0.01, .max = 3600},
    {"max-scrape-size", JM_SETTING_BYTES, NULL, "32MB", "the most that an exporter may send",
     .min = 1, .max = 1e9},
    {"max-scrape-series", JM_SETTING_COUNT, NULL, "50000", "the most series of one exporter",
     .min = 1, .max = 1e7},
    {0},
};

const struct jm_service jm_service_scrapes = {
    .settings = settings, .start = start, .reload = reload, .stop = stop};
