#include <math.h>
#include <stdio.h>
#include <string.h>

#include "analysis/probes/rules.h"
#include "base/array.h"

struct jm_process_words jm_process_words(struct json_object *process)
{
    struct jm_process_words words;
    const char *name = jm_json_text(process, "name");
    snprintf(words.text, sizeof words.text, "pid %.0f%s%.64s%s", jm_json_number(process, "pid"),
             name ? " (" : "", name ? name : "", name ? ")" : "");
    return words;
}

static void put_buffer(struct json_object *parent, const char *key, struct jm_buffer *text)
{
    jm_json_put_text(parent, key, text->size > 0 ? text->data : NULL);
    jm_buffer_free(text);
}

static void put_link(struct json_object *chain, const char *kind, const char *host,
                     struct jm_buffer *text)
{
    if (!chain || text->size == 0) {
        jm_buffer_free(text);
        return;
    }
    struct json_object *link = jm_json_put_object(chain, NULL);
    jm_json_put_text(link, "kind", kind);
    jm_json_put_text(link, "host", host);
    put_buffer(link, "text", text);
}

static bool same_culprit(struct json_object *a, struct json_object *b)
{
    static const char *const keys[] = {"cause", "host", "gpu", "process"};
    for (size_t i = 0; i < JM_COUNT(keys); i++)
        if (!json_object_equal(jm_json_get(a, keys[i]), jm_json_get(b, keys[i])))
            return false;
    return true;
}

bool jm_probe_same_blame(struct json_object *findings, struct json_object *others)
{
    for (size_t i = 0; i < jm_json_length(findings); i++)
        if (!same_culprit(jm_json_at(findings, i), jm_json_at(others, i)))
            return false;
    return jm_json_length(findings) == jm_json_length(others);
}

void jm_probe_blame(struct jm_probe_inquiry *inquiry, struct jm_probe_blame *blame)
{
    const char *host = inquiry->place->host;
    bool first = inquiry->blamed < 0, known = false;
    struct json_object *finding = json_object_new_object();
    jm_json_put_text(finding, "cause", blame->cause);
    jm_json_put_text(finding, "scope", blame->scope);
    /* The seconds cannot be split between causes, and must not count twice. */
    jm_json_put_seconds(finding, "lost_seconds", first ? inquiry->problem->lost_seconds : 0);
    jm_json_put_text(finding, "host", host);
    jm_json_put_text(finding, "gpu", jm_json_text(blame->gpu, "uuid"));
    jm_json_put_number(finding, "gpu_index", jm_json_number(blame->gpu, "index"));
    struct json_object *process = blame->process ? jm_json_put_object(finding, "process") : NULL;
    jm_json_put_number(process, "pid", jm_json_number(blame->process, "pid"));
    jm_json_put_text(process, "name", jm_json_text(blame->process, "name"));
    put_buffer(finding, "title", &blame->title);
    put_buffer(finding, "evidence", &blame->evidence);
    put_buffer(finding, "advice", &blame->advice);
    jm_json_put_seconds(finding, "start_time", inquiry->problem->start_time);
    for (size_t i = 0; i < jm_json_length(inquiry->findings); i++)
        known |= same_culprit(finding, jm_json_at(inquiry->findings, i));
    if (known)
        json_object_put(finding);
    else
        jm_json_put(inquiry->findings, NULL, finding);
    put_link(first ? inquiry->links : NULL, blame->scope, host, &blame->state);
    put_link(first ? inquiry->links : NULL, "process", host, &blame->deed);
    if (first)
        inquiry->blamed = (int)(inquiry->place - inquiry->problem->places);
}

enum jm_shortage jm_shortage_in(const char *text)
{
    static const char *const lacks[] = {"out of memory", "out_of_memory",      "outofmemory",
                                        "alloc_failed",  "resource_exhausted", "memoryallocation"};
    static const char *const devices[] = {"cuda", "gpu", "cublas", "cudnn", "hiperror", "hip out"};
    bool lack = false, device = false;
    for (size_t i = 0; i < JM_COUNT(lacks); i++)
        lack |= strcasestr(text, lacks[i]) != NULL;
    for (size_t i = 0; lack && i < JM_COUNT(devices); i++)
        device |= strcasestr(text, devices[i]) != NULL;
    return device ? JM_SHORT_OF_GPU_MEMORY : lack ? JM_SHORT_OF_MEMORY : JM_SHORT_OF_NOTHING;
}

static void turn_to(struct jm_probe_inquiry *inquiry, size_t index)
{
    const struct jm_probe_place *place = inquiry->place = &inquiry->problem->places[index];
    inquiry->look = place->looks->recent.count > 0 ? place->looks->recent.items[0] : NULL;
    inquiry->service = jm_look_service(inquiry->look, place->port);
    if (jm_json_get(inquiry->service, "pid"))
        snprintf(inquiry->who, sizeof inquiry->who, "%s", jm_process_words(inquiry->service).text);
    else if (place->port)
        snprintf(inquiry->who, sizeof inquiry->who, "the service on port %d", place->port);
    else
        snprintf(inquiry->who, sizeof inquiry->who, "the service");
}

static bool is_deaf(const struct jm_probe_inquiry *inquiry)
{
    return jm_json_get(inquiry->service, "listening") &&
           !jm_look_says(inquiry->service, "listening");
}

static void judge_node(struct jm_probe_inquiry *inquiry)
{
    const char *host = inquiry->place->host;
    if (!inquiry->place->down || !inquiry->problem->failing || !inquiry->place->looks->usual.count)
        return;
    struct jm_probe_blame blame = {.cause = "node_lost", .scope = "host"};
    jm_buffer_printf(&blame.title, "%s is down", host);
    jm_buffer_printf(&blame.state, "%s no longer answers the tree", host);
    jm_buffer_printf(&blame.evidence, "%s is behind this probe, and its daemon has fallen silent.",
                     host);
    jm_buffer_printf(&blame.advice,
                     "Check the power and network of %s, or send requests elsewhere.", host);
    jm_probe_blame(inquiry, &blame);
}

static void note_gap(struct jm_probe_inquiry *inquiry, const char *what, const char *why)
{
    if (!why)
        return;
    struct jm_buffer text = {0};
    struct json_object *gap = json_object_new_object();
    jm_buffer_printf(&text, "%s%s", what, inquiry->place->host);
    put_buffer(gap, "what", &text);
    jm_json_put_text(gap, "why", why);
    jm_look_add_once(inquiry->unchecked, gap);
}

static void note_gaps(struct jm_probe_inquiry *inquiry)
{
    char what[64];
    snprintf(what, sizeof what, "the process on port %d of ", inquiry->place->port);
    note_gap(inquiry, "", inquiry->place->unseen);
    note_gap(inquiry, "the GPUs of ", jm_json_text(inquiry->look, "gpu_trouble"));
    note_gap(inquiry, what, jm_json_text(inquiry->service, "trouble"));
}

static void put_place(struct jm_probe_inquiry *inquiry, struct json_object *chain, size_t index)
{
    turn_to(inquiry, index);
    const struct jm_probe_place *place = inquiry->place;
    struct jm_buffer text = {0};
    if (!place->port)
        jm_buffer_printf(&text, "%s is behind it", place->host);
    else if (is_deaf(inquiry))
        jm_buffer_printf(&text, "nothing listens on port %d of %s", place->port, place->host);
    else if (!jm_json_get(inquiry->service, "pid"))
        jm_buffer_printf(&text, "it goes to port %d of %s", place->port, place->host);
    else
        jm_buffer_printf(&text, "%s %s on port %d of %s",
                         place->caller < 0 ? "it is served by" : "that calls", inquiry->who,
                         place->port, place->host);
    if (jm_look_says(inquiry->service, "stopped"))
        jm_buffer_add(&text, ", which is stopped");
    if (place->remark)
        jm_buffer_printf(&text, "; %s", place->remark);
    put_link(chain, place->port ? "service" : "host", place->host, &text);
}

static void put_path(struct jm_probe_inquiry *inquiry, struct json_object *chain, int index)
{
    size_t path[JM_PROBE_PLACES_MAX], length = 0;
    for (; index >= 0 && length < JM_COUNT(path); index = inquiry->problem->places[index].caller)
        path[length++] = (size_t)index;
    while (length > 0)
        put_place(inquiry, chain, path[--length]);
}

struct json_object *jm_probe_diagnose(const struct jm_probe_case *problem)
{
    struct json_object *result = json_object_new_object();
    struct jm_probe_inquiry inquiry = {.problem = problem,
                                       .findings = jm_json_put_array(result, "findings"),
                                       .blamed = -1,
                                       .links = json_object_new_array(),
                                       .unchecked = jm_json_put_array(result, "unchecked")};
    int broken = -1;
    for (size_t i = 0; i < problem->place_count; i++) {
        turn_to(&inquiry, i);
        note_gaps(&inquiry);
        if (broken < 0 && (is_deaf(&inquiry) || jm_look_says(inquiry.service, "stopped")))
            broken = (int)i;
    }
    /* The most specific first, since the first finding is the one that the chain leads to. */
    static void (*const rules[])(struct jm_probe_inquiry *) = {
        judge_node, jm_probe_judge_gpus, jm_probe_judge_other_gpus, jm_probe_judge_cpu};
    for (size_t rule = 0; rule < JM_COUNT(rules); rule++) {
        for (size_t i = 0; i < problem->place_count; i++) {
            turn_to(&inquiry, i);
            if (!inquiry.place->cleared)
                rules[rule](&inquiry);
        }
    }
    struct json_object *chain = jm_json_put_array(result, "chain");
    struct jm_buffer symptom = {0};
    jm_buffer_add(&symptom, problem->symptom);
    put_link(chain, "probe", NULL, &symptom);
    int end = inquiry.blamed >= 0 ? inquiry.blamed : problem->failing ? broken : -1;
    put_path(&inquiry, chain, end);
    for (size_t i = 0; end < 0 && i < problem->place_count; i++)
        put_place(&inquiry, chain, i);
    for (size_t i = 0; i < jm_json_length(inquiry.links); i++)
        jm_json_put(chain, NULL, json_object_get(jm_json_at(inquiry.links, i)));
    json_object_put(inquiry.links);
    return result;
}
