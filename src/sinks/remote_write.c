/* Prometheus remote write 1.0. */
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/hash.h"
#include "base/map.h"
#include "base/text.h"
#include "base/varint.h"
#include "formats/prometheus/arena.h"
#include "formats/prometheus/builder.h"
#include "formats/prometheus/label_list.h"
#include "formats/prometheus/protobuf.h"
#include "formats/snappy.h"
#include "sinks/sink.h"

#define STALE_BITS UINT64_C(0x7ff0000000000002)
#define OWN_LABELS_MAX 32

enum tag {
    REQUEST_SERIES = JM_PB_BYTES(1),
    SERIES_LABEL = JM_PB_BYTES(1),
    SERIES_SAMPLE = JM_PB_BYTES(2),
    SAMPLE_VALUE = JM_PB_DOUBLE(1),
    SAMPLE_TIME = JM_PB_VARINT(2),
};

struct remote_write {
    struct jm_buffer url;
    char *token_file;
    struct jm_arena *texts;
    struct jm_label_list own; /* For series that have none by these names. */
    struct jm_label_list labels;
    struct jm_buffer series;
    /* Hashes of the label sets at `time_ms`. Two series may become one by gaining labels, and
     * Prometheus refuses a whole request for that. */
    struct jm_map sent;
    struct jm_arena *hashes;
    int64_t time_ms;
};

static int check_label(const char *text, struct jm_error *err)
{
    size_t size = strcspn(text, "=");
    if (size == 0 || !text[size] || !text[size + 1] || jm_starts_with(text, "__") ||
        jm_skip_name(text, text + size, true) != text + size ||
        !jm_is_clean_text(text, strlen(text)))
        return jm_fail(err, -EINVAL, "\"%.100s\" is not a label, such as cluster=alpha", text);
    return 0;
}

static const struct jm_sink_setting settings[] = {
    {"remote-write", "URL", NULL, "ship the series to Prometheus or VictoriaMetrics",
     .check = jm_sink_check_url},
    {"remote-write-label", "NAME=VALUE", NULL, "add this label to shipped series that lack it",
     .list = true, .check = check_label},
    {"remote-write-token-file", "FILE", NULL, "a bearer token for remote write", .list = false},
    {0},
};

static bool offer_label(struct jm_label_list *list, struct jm_label label)
{
    return jm_label_list_get(list, label.name) || jm_label_list_put(list, label.name, label.value);
}

static int take_labels(struct remote_write *sink, const struct jm_sink_setup *setup,
                       struct jm_error *err)
{
    const char *text;
    for (size_t i = 0; (text = setup->get(setup->config, "remote-write-label", i)); i++) {
        if (i == OWN_LABELS_MAX)
            return jm_fail(err, -EINVAL, "remote-write-label: give at most %d", OWN_LABELS_MAX);
        size_t size = strcspn(text, "=");
        struct jm_label label = {
            jm_arena_copy(&sink->texts, text, size),
            jm_arena_copy(&sink->texts, text + size + 1, strlen(text + size + 1))};
        if (!label.name || !label.value)
            return -ENOMEM;
        if (jm_label_list_get(&sink->own, label.name))
            return jm_fail(err, -EINVAL, "remote-write-label: %s is given twice", label.name);
        offer_label(&sink->own, label);
    }
    jm_add_utf8(&sink->series, setup->node);
    const char *node =
        jm_arena_copy(&sink->texts, jm_buffer_text(&sink->series), sink->series.size);
    if (!node || sink->series.failed)
        return -ENOMEM;
    offer_label(&sink->own, (struct jm_label){"instance", node});
    offer_label(&sink->own, (struct jm_label){"job", "jobmeter"});
    return 0;
}

static void forget_sent(struct remote_write *sink)
{
    jm_map_free(&sink->sent);
    jm_arena_free(sink->hashes);
    sink->sent = (struct jm_map){0};
    sink->hashes = NULL;
}

static void destroy(void *state)
{
    struct remote_write *sink = state;
    forget_sent(sink);
    jm_buffer_free(&sink->url);
    jm_buffer_free(&sink->series);
    jm_arena_free(sink->texts);
    free(sink->token_file);
    free(sink);
}

static int address(void *state, struct jm_sink_call *call, struct jm_error *err)
{
    const struct remote_write *sink = state;
    jm_buffer_add(&call->url, jm_buffer_text(&sink->url));
    jm_sink_add_header(call, "Content-Type", "", "application/x-protobuf");
    jm_sink_add_header(call, "Content-Encoding", "", "snappy");
    jm_sink_add_header(call, "X-Prometheus-Remote-Write-Version", "", "0.1.0");
    if (!sink->token_file)
        return 0;
    struct jm_buffer token = {0};
    int rc = jm_sink_read_token(sink->token_file, &token, err);
    if (rc == 0)
        jm_sink_add_header(call, "Authorization", "Bearer ", token.data);
    jm_buffer_free(&token);
    return rc;
}

/* What would fail at every request ends the daemon now. */
static int rehearse(struct remote_write *sink, struct jm_error *err)
{
    struct jm_url url;
    if (sink->token_file && jm_url_parse(sink->url.data, &url, err) == 0 && url.userinfo)
        return jm_fail(err, -EINVAL, "remote-write: give a user in the URL or a token, not both");
    struct jm_buffer scratch = {0};
    int rc = jm_snappy_compress("", 0, &scratch, err);
    if (rc == 0 && sink->token_file)
        rc = jm_sink_read_token(sink->token_file, &scratch, err);
    jm_buffer_free(&scratch);
    return rc;
}

static int create(const struct jm_sink_setup *setup, void **state, struct jm_error *err)
{
    jm_error_set(err, "no memory for remote write");
    struct remote_write *sink = calloc(1, sizeof *sink);
    if (!sink)
        return -ENOMEM;
    int rc = jm_url_complete(jm_sink_text(setup, "remote-write"), "/api/v1/write", &sink->url, err);
    if (rc < 0 || (rc = jm_buffer_status(&sink->url)) < 0 ||
        (rc = jm_set_text(&sink->token_file, jm_sink_text(setup, "remote-write-token-file"))) < 0 ||
        (rc = take_labels(sink, setup, err)) < 0 || (rc = rehearse(sink, err)) < 0) {
        destroy(sink);
        return rc;
    }
    *state = sink;
    return 0;
}

static void add_bytes(struct jm_buffer *out, unsigned tag, const char *bytes, size_t size)
{
    jm_varint_add_field(out, tag, size);
    jm_buffer_append(out, bytes, size);
}

static void add_label(struct jm_buffer *out, struct jm_label label)
{
    size_t name = strlen(label.name), value = strlen(label.value);
    jm_varint_add_field(out, SERIES_LABEL,
                        2 + jm_varint_size(name) + name + jm_varint_size(value) + value);
    add_bytes(out, JM_PB_LABEL_NAME, label.name, name);
    add_bytes(out, JM_PB_LABEL_VALUE, label.value, value);
}

static void add_sample(struct jm_buffer *out, const struct jm_sink_series *series)
{
    uint64_t bits = STALE_BITS, time_ms = (uint64_t)series->time_ms;
    if (!series->gone)
        memcpy(&bits, &series->value, sizeof bits);
    uint8_t value[1 + sizeof bits] = {SAMPLE_VALUE};
    for (size_t i = 0; i < sizeof bits; i++)
        value[1 + i] = (uint8_t)(bits >> 8 * i);
    jm_varint_add_field(out, SERIES_SAMPLE, sizeof value + 1 + jm_varint_size(time_ms));
    jm_buffer_append(out, value, sizeof value);
    jm_varint_add_field(out, SAMPLE_TIME, time_ms);
}

/* -EEXIST if the labels in `sink->series` have a sample at that time. */
static int claim(struct remote_write *sink, int64_t time_ms)
{
    if (time_ms != sink->time_ms)
        forget_sent(sink);
    sink->time_ms = time_ms;
    uint64_t *hash = jm_arena_take(&sink->hashes, sizeof *hash);
    if (!hash)
        return -ENOMEM;
    *hash = jm_hash(sink->series.data, sink->series.size, 0);
    if (jm_map_get(&sink->sent, hash, sizeof *hash))
        return -EEXIST;
    return jm_map_put(&sink->sent, hash, sizeof *hash, hash);
}

static int add(void *state, const struct jm_sink_series *series, struct jm_buffer *points)
{
    struct remote_write *sink = state;
    struct jm_label_list *labels = &sink->labels;
    bool fits = jm_label_list_set(labels, series->labels, series->label_count) &&
                jm_label_list_put(labels, "__name__", series->name);
    for (size_t i = 0; fits && i < sink->own.count; i++)
        fits = offer_label(labels, sink->own.items[i]);
    if (!fits)
        return -EINVAL;
    jm_buffer_truncate(&sink->series, 0);
    for (size_t i = 0; i < labels->count; i++)
        add_label(&sink->series, labels->items[i]);
    int rc = claim(sink, series->time_ms);
    if (rc == -EEXIST)
        return series->gone ? 0 : -EINVAL;
    add_sample(&sink->series, series);
    add_bytes(points, REQUEST_SERIES, sink->series.data, sink->series.size);
    if (!sink->series.failed)
        return rc;
    jm_buffer_free(&sink->series);
    return -ENOMEM;
}

static int seal(void *state, const struct jm_buffer *points, struct jm_buffer *body,
                struct jm_error *err)
{
    (void)state;
    return jm_snappy_compress(points->data, points->size, body, err);
}

const struct jm_series_sink jm_sink_remote_write = {
    .name = "remote-write",
    .settings = settings,
    .period = "15s",
    .max_points = 2000,
    .max_bytes = 1000000,
    .marks_gone = true,
    .create = create,
    .destroy = destroy,
    .add = add,
    .seal = seal,
    .address = address,
};
