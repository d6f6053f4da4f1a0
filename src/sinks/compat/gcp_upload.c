#include "sinks/compat/gcp_upload.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/clock.h"
#include "base/text.h"
#include "formats/google_monitoring.h"
#include "formats/prometheus/label_list.h"
#include "sinks/compat/guest_sink.h"

#define SPACING_MS ((int64_t)(JM_GOOGLE_SPACING_SECONDS * 1000) + 10)
#define AHEAD_MS_MAX 60000

enum text {
    PROJECT,
    LOCATION,
    KEY_FILE,
    TOKEN_FILE,
    ENDPOINT,
    REPLICA,
    ACCELERATOR,
    CLUSTER,
    JOB
};

struct jm_gcp_upload {
    char *texts[JOB + 1];
    bool wanted[JM_GCP_PART_COUNT];
    int64_t last_ms[JM_GCP_PART_COUNT]; /* The time on each part's last points. */
    struct jm_guest_sink *sink;
    struct jm_label_list labels;
};

static const char *setting(const void *config, const char *key, size_t index)
{
    static const char *const keys[] = {
        [PROJECT] = "google-project",   [LOCATION] = "google-location",
        [KEY_FILE] = "google-key-file", [TOKEN_FILE] = "google-token-file",
        [ENDPOINT] = "google-endpoint",
    };
    const struct jm_gcp_upload *upload = config;
    for (enum text i = 0; i <= ENDPOINT && index == 0; i++)
        if (strcmp(key, keys[i]) == 0 && upload->texts[i])
            return upload->texts[i];
    for (const struct jm_sink_setting *known = jm_sink_google.settings; known->key; known++)
        if (strcmp(key, known->key) == 0 && index == 0)
            return known->fallback;
    return NULL;
}

int jm_gcp_upload_create(const char *job_name, const struct jm_gcp_options *options,
                         struct jm_gcp_upload **out)
{
    const char *texts[] = {options->project,     options->location, options->key_file,
                           options->token_file,  options->endpoint, options->replica,
                           options->accelerator, options->cluster,  job_name};
    struct jm_gcp_upload *upload = calloc(1, sizeof *upload);
    int rc = upload ? 0 : -ENOMEM;
    for (enum text i = 0; rc == 0 && i <= JOB; i++)
        rc = jm_set_text(&upload->texts[i], texts[i]);
    if (rc == 0)
        rc = jm_guest_sink_create(&jm_sink_google,
                                  (struct jm_sink_setup){upload->texts[REPLICA], setting, upload},
                                  &upload->sink);
    if (rc < 0) {
        jm_gcp_upload_destroy(upload);
        return rc;
    }
    upload->wanted[JM_GCP_TOTALS] = upload->wanted[JM_GCP_WINDOWS] = options->goodput;
    upload->wanted[JM_GCP_DEVIATION] = options->deviation;
    *out = upload;
    return 0;
}

void jm_gcp_upload_destroy(struct jm_gcp_upload *upload)
{
    if (!upload)
        return;
    jm_guest_sink_destroy(upload->sink);
    for (enum text i = 0; i <= JOB; i++)
        free(upload->texts[i]);
    free(upload);
}

/* Last points that come too soon are dated ahead, which Google allows, so a stop need not wait. */
static unsigned date_parts(struct jm_gcp_upload *upload, unsigned parts, bool last)
{
    int64_t now_ms = llround(jm_unix_seconds() * 1000);
    unsigned due = 0;
    for (enum jm_gcp_part part = 0; part < JM_GCP_PART_COUNT; part++) {
        int64_t earliest_ms = upload->last_ms[part] + SPACING_MS;
        if (parts >> part & 1 && upload->wanted[part] &&
            earliest_ms <= now_ms + (last ? AHEAD_MS_MAX : 0)) {
            upload->last_ms[part] = earliest_ms > now_ms ? earliest_ms : now_ms;
            due |= 1U << part;
        }
    }
    return due;
}

static enum jm_gcp_part part_of(const char *name)
{
    if (strcmp(name, "step_time_deviation") == 0)
        return JM_GCP_DEVIATION;
    return jm_starts_with(name, "interval_") ? JM_GCP_WINDOWS : JM_GCP_TOTALS;
}

static int send_series(struct jm_gcp_upload *upload, const struct jm_series *from, unsigned parts,
                       struct jm_error *err)
{
    struct jm_label_list *labels = &upload->labels;
    struct jm_sink_series series = {.labels = labels->items};
    if (from->kind != JM_GAUGE || !jm_label_list_read(labels, from->key, &series.name) ||
        !(parts >> part_of(series.name) & 1))
        return 0;
    /* As in Google's library, the one series with no labels has no cluster either. */
    if (upload->texts[CLUSTER] && labels->count > 0)
        jm_label_list_put(labels, "cluster_name", upload->texts[CLUSTER]);
    jm_label_list_put(labels, "jobid", upload->texts[JOB]);
    series.label_count = labels->count;
    series.value = from->gauge.last;
    series.time_ms = upload->last_ms[part_of(series.name)];
    return jm_guest_sink_add(upload->sink, &series, err);
}

int jm_gcp_upload_send(struct jm_gcp_upload *upload, struct jm_ledger *ledger,
                       struct jm_goodput_export what, unsigned parts, bool last,
                       struct jm_error *err)
{
    if (!jm_guest_sink_begin(upload->sink, last) || !(parts = date_parts(upload, parts, last)))
        return 0;
    what.accelerator_type = upload->texts[ACCELERATOR];
    struct jm_series_set set = {0};
    int rc = jm_goodput_series(ledger, &what, &set);
    if (rc < 0)
        jm_error_set(err, "%s", strerror(-rc));
    for (size_t i = 0; rc == 0 && i < set.count; i++)
        rc = send_series(upload, set.items[i], parts, err);
    jm_series_set_free(&set);
    return rc < 0 ? rc : jm_guest_sink_flush(upload->sink, err);
}
