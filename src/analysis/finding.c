#include "analysis/finding.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"

static void clear(struct jm_finding *finding)
{
    jm_buffer_free(&finding->host);
    jm_buffer_free(&finding->gpu);
    jm_buffer_free(&finding->process);
    jm_buffer_free(&finding->title);
    jm_buffer_free(&finding->evidence);
    jm_buffer_free(&finding->advice);
    json_object_put(finding->details);
    *finding = (struct jm_finding){0};
}

void jm_findings_remove(struct jm_findings *findings, size_t index)
{
    clear(findings->items[index]);
    free(findings->items[index]);
    findings->count--;
    for (size_t i = index; i < findings->count; i++)
        findings->items[i] = findings->items[i + 1];
}

void jm_findings_free(struct jm_findings *findings)
{
    while (findings->count > 0)
        jm_findings_remove(findings, findings->count - 1);
    for (size_t i = 0; i < findings->unchecked_count; i++) {
        jm_buffer_free(&findings->unchecked[i].what);
        jm_buffer_free(&findings->unchecked[i].why);
    }
    clear(&findings->spare);
    free(findings->items);
    free(findings->unchecked);
    *findings = (struct jm_findings){0};
}

int jm_findings_status(const struct jm_findings *findings)
{
    bool failed = findings->failed;
    for (size_t i = 0; i < findings->count; i++) {
        const struct jm_finding *finding = findings->items[i];
        failed |= finding->host.failed || finding->gpu.failed || finding->process.failed ||
                  finding->title.failed || finding->evidence.failed || finding->advice.failed;
    }
    for (size_t i = 0; i < findings->unchecked_count; i++)
        failed |= findings->unchecked[i].what.failed || findings->unchecked[i].why.failed;
    return failed ? -ENOMEM : 0;
}

struct jm_finding *jm_findings_add(struct jm_findings *findings, enum jm_cause cause,
                                   enum jm_scope scope, double lost_seconds)
{
    struct jm_finding *finding = malloc(sizeof *finding);
    struct jm_finding **slot = finding ? JM_ARRAY_PUSH(findings->items, findings->count) : NULL;
    if (slot) {
        *slot = finding;
    } else {
        free(finding);
        findings->failed = true;
        clear(finding = &findings->spare);
    }
    *finding = (struct jm_finding){.cause = cause,
                                   .scope = scope,
                                   .lost_seconds = lost_seconds,
                                   .gpu_index = -1,
                                   .rank = -1,
                                   .pid = -1,
                                   .start_time = NAN,
                                   .end_time = NAN};
    return finding;
}

void jm_findings_add_unchecked(struct jm_findings *findings, const char *what, const char *why)
{
    for (size_t i = 0; i < findings->unchecked_count; i++)
        if (strcmp(jm_buffer_text(&findings->unchecked[i].what), what) == 0)
            return;
    struct jm_unchecked *slot = JM_ARRAY_PUSH(findings->unchecked, findings->unchecked_count);
    if (!slot) {
        findings->failed = true;
        return;
    }
    jm_buffer_add(&slot->what, what);
    jm_buffer_add(&slot->why, why);
}

static void set_text(struct jm_buffer *field, const char *text)
{
    jm_buffer_truncate(field, 0);
    if (text)
        jm_buffer_add(field, text);
}

void jm_finding_set_host(struct jm_finding *finding, const char *host)
{
    set_text(&finding->host, host);
}

void jm_finding_set_gpu(struct jm_finding *finding, const char *uuid, int32_t index)
{
    set_text(&finding->gpu, uuid);
    finding->gpu_index = index;
}

void jm_finding_set_process(struct jm_finding *finding, int32_t pid, const char *name)
{
    finding->pid = pid;
    set_text(&finding->process, name);
}

void jm_finding_add_series(struct jm_finding *finding, const char *series)
{
    for (size_t i = 0; i < JM_FINDING_SERIES_MAX; i++) {
        if (!finding->series[i])
            finding->series[i] = series;
        if (strcmp(finding->series[i], series) == 0)
            return;
    }
}

const char *jm_cause_key(enum jm_cause cause)
{
    static const char *const keys[] = {
#define X(upper, lower) #lower,
        JM_CAUSES(X)
#undef X
    };
    return keys[cause];
}

static void put_text(struct json_object *value, const char *key, const struct jm_buffer *text)
{
    if (text->size > 0)
        jm_json_put_text(value, key, jm_buffer_text(text));
}

static void put_index(struct json_object *value, const char *key, int32_t index)
{
    if (index >= 0)
        jm_json_put_number(value, key, index);
}

static void put_finding(struct json_object *value, const struct jm_finding *finding)
{
    static const char *const scopes[] = {"unknown", "rank",    "gpu", "host",
                                         "stage",   "storage", "job"};
    jm_json_put_text(value, "cause", jm_cause_key(finding->cause));
    jm_json_put_text(value, "scope", scopes[finding->scope]);
    jm_json_put_seconds(value, "lost_seconds", finding->lost_seconds);
    put_text(value, "host", &finding->host);
    put_index(value, "rank", finding->rank);
    put_text(value, "gpu", &finding->gpu);
    put_index(value, "gpu_index", finding->gpu_index);
    struct json_object *process = jm_json_put_object(value, "process");
    put_index(process, "pid", finding->pid);
    put_text(process, "name", &finding->process);
    jm_json_drop_if_empty(value, "process");
    put_text(value, "title", &finding->title);
    put_text(value, "evidence", &finding->evidence);
    put_text(value, "advice", &finding->advice);
    jm_json_put_seconds(value, "start_time", finding->start_time);
    jm_json_put_seconds(value, "end_time", finding->end_time);
    struct json_object *series = jm_json_put_array(value, "series");
    for (size_t i = 0; i < JM_FINDING_SERIES_MAX; i++)
        jm_json_put_text(series, NULL, finding->series[i]);
    jm_json_drop_if_empty(value, "series");
    if (finding->decisive)
        jm_json_put(value, "decisive", json_object_new_boolean(true));
    for (jm_json_member at = jm_json_first(finding->details); at; at = at->next)
        jm_json_put(value, jm_json_key(at), json_object_get(jm_json_value(at)));
}

void jm_put_findings(struct json_object *array, const struct jm_findings *findings)
{
    for (size_t i = 0; i < findings->count; i++)
        put_finding(jm_json_put_object(array, NULL), findings->items[i]);
}

void jm_put_unchecked(struct json_object *array, const struct jm_findings *findings)
{
    for (size_t i = 0; i < findings->unchecked_count; i++) {
        struct json_object *value = jm_json_put_object(array, NULL);
        put_text(value, "what", &findings->unchecked[i].what);
        put_text(value, "why", &findings->unchecked[i].why);
    }
}
