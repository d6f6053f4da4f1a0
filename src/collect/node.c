#include "collect/node.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/node/collector.h"
#include "collect/node/space.h"

#define SLOW_SECONDS 10.0
/* Hardware seldom turns up while a job runs. */
#define ABSENT_SECONDS 60.0

#define ADDRESS(name) &jm_collector_##name,
static const struct jm_collector *const collectors[] = {JM_COLLECTORS(ADDRESS)};

struct entry {
    void *state;
    struct jm_backoff backoff;
    bool working;
    bool has_worked;
    bool excluded;
    struct jm_trouble trouble;
};

struct jm_node {
    struct jm_sampling sampler;
    char *exclude;
    double slow_time; /* When the next slow sample is due. */
    struct entry entries[JM_COUNT(collectors)];
};

int jm_node_create(struct jm_roots roots, struct jm_series_set *into, struct jm_node **out)
{
    struct jm_node *node = calloc(1, sizeof *node);
    if (!node)
        return -ENOMEM;
    int rc = jm_set_text(&node->exclude, getenv(JM_EXCLUDE_VARIABLE));
    node->sampler = (struct jm_sampling){.roots = roots, .into = into, .exclude = node->exclude};
    for (size_t i = 0; i < JM_COUNT(collectors) && rc == 0; i++) {
        struct entry *entry = &node->entries[i];
        entry->excluded = jm_is_excluded(&node->sampler, collectors[i]->name);
        if (entry->excluded)
            entry->trouble = (struct jm_trouble){
                -ECANCELED, "excluded", {"it is named in " JM_EXCLUDE_VARIABLE}};
        else if (!(entry->state = calloc(1, collectors[i]->state_size)))
            rc = -ENOMEM;
    }
    if (rc < 0)
        jm_node_destroy(node);
    else
        *out = node;
    return rc;
}

void jm_node_destroy(struct jm_node *node)
{
    if (!node)
        return;
    for (size_t i = 0; i < JM_COUNT(collectors); i++) {
        if (node->entries[i].state)
            collectors[i]->close(node->entries[i].state);
        free(node->entries[i].state);
    }
    jm_buffer_free(&node->sampler.text);
    free(node->exclude);
    free(node);
}

static bool is_denial(int code)
{
    return code == -EACCES || code == -EPERM;
}

static const char *reason_for(int code)
{
    if (is_denial(code))
        return "no permission";
    if (code == -EBADMSG)
        return "a file is garbled";
    if (code == -ENOENT)
        return "a file is missing";
    return code == -ENXIO ? "out of sight from this namespace" : "a file cannot be read";
}

static void record_failure(struct entry *entry, const struct jm_collector *collector,
                           const struct jm_sampling *sampler, int code)
{
    entry->trouble = (struct jm_trouble){code, NULL, sampler->err};
    if (collector->absent && !entry->has_worked &&
        (code == -ENOENT || code == -ENODEV || code == -EOPNOTSUPP)) {
        entry->trouble.code = -ENODEV;
        entry->trouble.reason = collector->absent;
        if (entry->backoff.delay_seconds < ABSENT_SECONDS)
            entry->backoff = (struct jm_backoff){sampler->now + ABSENT_SECONDS, ABSENT_SECONDS};
    } else if (code == -ENODEV) {
        entry->trouble.code = -ENOENT; /* It was there, so its loss is worth telling. */
    } else if (is_denial(code)) {
        jm_error_set(&entry->trouble.detail, "%s; %s", sampler->err.message,
                     collector->remedy ? collector->remedy
                                       : "an administrator can make it readable");
    }
}

static void sample_one(struct entry *entry, const struct jm_collector *collector,
                       struct jm_sampling *sampler, bool slow)
{
    bool due =
        jm_backoff_is_due(&entry->backoff, sampler->now) || (sampler->last && entry->has_worked);
    sampler->slow = slow || !entry->working;
    if (entry->excluded || !due || (collector->slow_only && !sampler->slow))
        return;
    if (sampler->slow)
        entry->trouble.code = 0;
    sampler->trouble = &entry->trouble;
    int rc = collector->sample(entry->state, sampler);
    jm_backoff_update(&entry->backoff, sampler->now, rc < 0);
    entry->working = rc == 0;
    entry->has_worked |= entry->working;
    if (rc < 0)
        record_failure(entry, collector, sampler, rc);
}

void jm_node_sample(struct jm_node *node, double now, bool last)
{
    bool slow = last || now >= node->slow_time;
    if (slow)
        node->slow_time = now + SLOW_SECONDS;
    node->sampler.now = now;
    node->sampler.last = last;
    for (size_t i = 0; i < JM_COUNT(collectors); i++)
        sample_one(&node->entries[i], collectors[i], &node->sampler, slow);
}

bool jm_node_may_be_stuck(void)
{
    return jm_surveys_are_busy();
}

size_t jm_node_collector_count(void)
{
    return JM_COUNT(collectors);
}

struct jm_collector_status jm_node_status(const struct jm_node *node, size_t index)
{
    const struct entry *entry = &node->entries[index];
    const struct jm_trouble *trouble = &entry->trouble;
    struct jm_collector_status status = {.name = collectors[index]->name,
                                         .what = collectors[index]->what,
                                         .code = trouble->code,
                                         .detail = ""};
    if (trouble->code < 0) {
        status.reason = trouble->reason ? trouble->reason : reason_for(trouble->code);
        status.detail = trouble->detail.message;
        status.partial = entry->working;
    }
    return status;
}
