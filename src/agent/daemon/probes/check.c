#include "agent/daemon/probes/check.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "agent/daemon/probes/command.h"
#include "base/text.h"
#include "formats/units.h"

enum {
    /* With no interval set, checks take at most this fraction of a service's time. */
    REST_FACTOR = 4,
    REST_SECONDS_MAX = 60,
    COMMAND_SECONDS = 60,
    REPLY_BYTES_MAX = 16 << 20,
    EXCERPT_BYTES = 160,
    SEARCHED_BYTES = 64 << 10,
};

double jm_check_interval(const struct jm_check *check)
{
    double given = check->spec->interval_seconds;
    if (isnan(given))
        given = jm_config_number(check->daemon->config, "probe-interval");
    if (!isnan(given))
        return given;
    if (check->spec->argv)
        return COMMAND_SECONDS;
    double usual = check->health.baseline_seconds;
    return fmax(check->daemon->period_seconds,
                isnan(usual) ? 0 : fmin(REST_FACTOR * usual, REST_SECONDS_MAX));
}

/* One line: the first of a reply, or the last of a command's output. */
static void add_excerpt(struct jm_buffer *out, const struct jm_buffer *text, bool last)
{
    const char *from = jm_buffer_text(text), *to = from + strlen(from);
    while (to > from && isspace((unsigned char)to[-1]))
        to--;
    const char *newline = last ? memrchr(from, '\n', (size_t)(to - from)) : NULL;
    from = newline ? newline : from;
    from += strspn(from, " \t\r\n");
    size_t length = strcspn(from, "\r\n");
    if (length == 0 || (!last && *from == '<'))
        return;
    char line[EXCERPT_BYTES + 1];
    jm_copy_text(line, length < sizeof line ? length + 1 : sizeof line, from);
    jm_buffer_add(out, ": ");
    jm_add_printable(out, line);
}

static bool has(const struct jm_buffer *text, const char *part)
{
    return memmem(jm_buffer_text(text), text->size, part, strlen(part)) != NULL;
}

/* `why` is empty unless it has failed already. */
static void finish(struct jm_check *check, struct jm_buffer *why, const struct jm_buffer *text,
                   bool timed_out)
{
    const struct jm_check_spec *spec = check->spec;
    const char *source = spec->argv ? "output" : "reply";
    double now = jm_probe_now();
    check->start = check->next_start;
    check->seconds = now - check->start;
    if (!why->size && spec->contains && !has(text, spec->contains))
        jm_buffer_printf(why, "the %s lacks \"%.100s\"", source, spec->contains);
    if (!why->size && spec->lacks && has(text, spec->lacks))
        jm_buffer_printf(why, "the %s has \"%.100s\"", source, spec->lacks);
    check->failed = why->size > 0;
    if (check->failed) {
        check->failures++;
        check->timed_out = timed_out;
        /* Its end, where a traceback has the error; all of a long one would hold up the loop. */
        size_t skipped = text->size > SEARCHED_BYTES ? text->size - SEARCHED_BYTES : 0;
        check->shortage = jm_shortage_in(jm_buffer_text(text) + skipped);
        jm_error_set(&check->error, "%s", jm_buffer_text(why));
    } else {
        check->last_success_time = jm_unix_seconds();
    }
    jm_buffer_free(why);
    check->history[check->count++ % JM_CHECK_HISTORY] = (struct jm_check_point){
        jm_unix_seconds() - check->seconds, check->failed ? NAN : check->seconds};
    check->health.relearn_seconds = jm_config_number(check->daemon->config, "probe-relearn");
    check->good = jm_probe_health_take(&check->health, check->start, check->seconds, check->failed);
    jm_timer_set(check->timer, llround(fmax(jm_check_interval(check) - check->seconds, 0) * 1e9));
    if (check->ended)
        check->ended(check->context);
}

static void on_reply(void *context, struct jm_response *response)
{
    struct jm_check *check = context;
    struct jm_buffer why = {0};
    check->call = NULL;
    check->status = response->status;
    if (response->code < 0) {
        jm_buffer_add(&why, response->error.message);
    } else if (!jm_check_accepts(check->spec, response->status)) {
        jm_buffer_printf(&why, "status %d", response->status);
        add_excerpt(&why, &response->body, false);
    }
    finish(check, &why, &response->body, response->code == -ETIMEDOUT || response->status == 504);
}

static void on_command_ended(void *context, int code, const char *how,
                             const struct jm_buffer *output)
{
    struct jm_buffer why = {0};
    if (code < 0) {
        jm_buffer_add(&why, how);
        add_excerpt(&why, output, true);
    }
    finish(context, &why, output, code == -ETIMEDOUT);
}

static void request(struct jm_check *check, double timeout_seconds)
{
    const struct jm_check_spec *spec = check->spec;
    size_t count = 0;
    while (spec->headers && spec->headers[count])
        count++;
    const char **headers = calloc(count + 3, sizeof *headers);
    if (headers) {
        for (size_t i = 0; i < count; i++)
            headers[i] = spec->headers[i];
        /* A new visitor has to connect, and a kept connection can tie up a worker. */
        headers[count] = "Connection";
        headers[count + 1] = "close";
        const char *usual_method = spec->body ? "POST" : "GET";
        struct jm_fetch fetch = {.url = spec->url,
                                 .method = spec->method ? spec->method : usual_method,
                                 .headers = headers,
                                 .ca_file = spec->ca_file,
                                 .body = spec->body,
                                 .body_size = spec->body ? strlen(spec->body) : 0,
                                 .timeout_ns = llround(timeout_seconds * 1e9),
                                 .max_bytes = REPLY_BYTES_MAX};
        check->call = jm_http_start(check->daemon->client, &fetch, on_reply, check);
    }
    free(headers);
    if (!check->call)
        on_reply(check, &(struct jm_response){.code = -ENOMEM, .error = {"out of memory"}});
}

static void on_timer(void *context)
{
    struct jm_check *check = context;
    double timeout = check->spec->timeout_seconds;
    if (isnan(timeout))
        timeout = jm_config_number(check->daemon->config, "probe-timeout");
    if (isnan(timeout))
        timeout = check->command ? COMMAND_SECONDS : 10;
    if (check->began)
        check->began(check->context);
    check->next_start = jm_probe_now();
    if (!check->command) {
        request(check, timeout);
        return;
    }
    struct jm_error err;
    int rc = jm_probe_command_start(check->command, check->spec->argv, timeout, &err);
    if (rc < 0)
        on_command_ended(check, rc, err.message, &(struct jm_buffer){0});
}

int jm_check_start(struct jm_check *check)
{
    struct jm_loop *loop = check->daemon->loop;
    jm_probe_health_init(&check->health);
    check->health.limit_seconds = check->spec->limit_seconds;
    check->seconds = check->last_success_time = NAN;
    if (!(check->timer = jm_watch_timer(loop, on_timer, check)) ||
        (check->spec->argv &&
         !(check->command = jm_probe_command_create(loop, on_command_ended, check))))
        return -ENOMEM;
    jm_timer_set(check->timer, 0);
    return 0;
}

void jm_check_stop(struct jm_check *check)
{
    jm_http_cancel(check->call);
    jm_probe_command_destroy(check->command);
    jm_watch_destroy(check->timer);
}

void jm_check_describe(const struct jm_check *check, struct jm_buffer *out)
{
    const struct jm_probe_health *health = &check->health;
    double seconds = health->state == JM_PROBE_SLOW ? health->slow_seconds : check->seconds;
    if (health->state == JM_PROBE_FAILING || (health->state == JM_PROBE_OK && check->failed)) {
        jm_buffer_printf(out, "fails: %s", check->error.message);
        return;
    }
    jm_buffer_printf(out, "takes %s", jm_duration(seconds).text);
    if (!isnan(health->baseline_seconds))
        jm_buffer_printf(out, ", and usually %s", jm_duration(health->baseline_seconds).text);
    else if (!isnan(health->limit_seconds))
        jm_buffer_printf(out, ", and may take %s", jm_duration(health->limit_seconds).text);
}
