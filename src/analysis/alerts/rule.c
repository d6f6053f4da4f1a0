#include "analysis/alerts/rule.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "formats/quantity.h"
#include "metrics/series.h"

#define NAME_BYTES_MAX 256
#define TEXT_BYTES_MAX 1024
#define INTERVAL_SECONDS_MAX 86400

/* Each ends with NULL. */
static const char *const SCOPES[] = {"job", "main", "node", NULL};
static const char *const COMPARISONS[] = {"above", "below", "equals", NULL};
static const char *const SEVERITIES[] = {"info", "warning", "critical", NULL};
static const char *const KEYS[] = {
    "name",    "series", "scope",    "job",      "above",   "below", "equals", "rate", "breaches",
    "samples", "clean",  "interval", "severity", "summary", "alarm", "origin", NULL,
};

/* The first failure stays, and later readings then change nothing that matters. */
struct reader {
    struct json_object *value;
    int code;
    const char *bad_key;
    struct jm_error why;
};

#define REFUSE(reader, key, ...)                                            \
    do {                                                                    \
        if ((reader)->code == 0) {                                          \
            (reader)->code = jm_fail(&(reader)->why, -EINVAL, __VA_ARGS__); \
            (reader)->bad_key = (key);                                      \
        }                                                                   \
    } while (0)

static char *kept(struct reader *reader, char *text)
{
    if (!text && reader->code == 0)
        reader->code = jm_fail(&reader->why, -ENOMEM, "out of memory");
    return text;
}

/* Any scalar, as text. NULL if it is absent or refused. */
static const char *scalar(struct reader *reader, const char *key)
{
    struct json_object *member = jm_json_get(reader->value, key);
    if (json_object_is_type(member, json_type_object) ||
        json_object_is_type(member, json_type_array)) {
        REFUSE(reader, key, "%s must be a single value", key);
        return NULL;
    }
    const char *text = json_object_get_string(member);
    if (text && strlen(text) < (size_t)json_object_get_string_len(member))
        REFUSE(reader, key, "%s holds a NUL", key);
    return text;
}

static char *read_text(struct reader *reader, const char *key, size_t max_bytes)
{
    const char *text = scalar(reader, key);
    if (!text)
        return NULL;
    if (!*text || strlen(text) > max_bytes)
        REFUSE(reader, key, "%s must have 1 to %zu bytes", key, max_bytes);
    struct jm_buffer valid = {0};
    jm_add_utf8(&valid, text);
    if (!valid.failed && strcmp(jm_buffer_text(&valid), text) != 0)
        REFUSE(reader, key, "%s is not UTF-8", key);
    jm_buffer_free(&valid);
    return kept(reader, strdup(text));
}

static int read_choice(struct reader *reader, const char *key, const char *const *choices,
                       const char *expected, int fallback)
{
    const char *text = scalar(reader, key);
    for (int i = 0; text && choices[i]; i++)
        if (strcasecmp(text, choices[i]) == 0)
            return i;
    if (text)
        REFUSE(reader, key, "%s must be %s, not %.40s", key, expected, text);
    return fallback;
}

static bool read_switch(struct reader *reader, const char *key)
{
    const char *text = scalar(reader, key);
    bool on = false;
    if (text && jm_switch_parse(text, &on, NULL) < 0)
        REFUSE(reader, key, "%s must be true or false, not %.40s", key, text);
    return on;
}

static double as_number(const char *text)
{
    char *end;
    double number = strtod(text, &end);
    return end != text && !*end && isfinite(number) ? number : NAN;
}

static unsigned read_count(struct reader *reader, const char *key, unsigned max, unsigned fallback)
{
    const char *text = scalar(reader, key);
    double count = text ? as_number(text) : fallback;
    if (count >= 1 && count <= max && count == floor(count))
        return (unsigned)count;
    REFUSE(reader, key, "%s must be a whole number from 1 to %u, not %.40s", key, max,
           text ? text : "that");
    return 1;
}

static void check_keys(struct reader *reader)
{
    if (!json_object_is_type(reader->value, json_type_object))
        REFUSE(reader, NULL, "a rule is a map with a name, a series and a threshold");
    for (jm_json_member member = jm_json_first(reader->value); member; member = member->next) {
        const char *const *known = KEYS;
        while (*known && strcmp(*known, jm_json_key(member)) != 0)
            known++;
        if (!*known)
            REFUSE(
                reader, jm_json_key(member),
                "a rule has no key %.40s; it has name, series, scope, job, above, below, equals, "
                "rate, breaches, samples, clean, interval, severity and summary",
                jm_json_key(member));
    }
}

static void read_series(struct reader *reader, struct jm_rule *rule)
{
    rule->alarm = read_switch(reader, "alarm");
    rule->series = read_text(reader, "series", JM_SERIES_KEY_MAX);
    struct jm_error why;
    if (!rule->series)
        REFUSE(reader, NULL, "a rule needs a series");
    else if (!rule->alarm && jm_selector_parse(rule->series, &rule->selector, &why) < 0)
        REFUSE(reader, "series", "series: %.400s", why.message);
}

static void read_scope(struct reader *reader, struct jm_rule *rule)
{
    rule->job = read_text(reader, "job", TEXT_BYTES_MAX);
    bool is_main = rule->job && strcmp(rule->job, SCOPES[JM_ALERT_MAIN]) == 0;
    enum jm_alert_scope implied = is_main ? JM_ALERT_MAIN : JM_ALERT_JOB;
    bool is_nodes = !rule->job && rule->series && jm_starts_with(rule->series, "jobmeter_node_");
    rule->scope = read_choice(reader, "scope", SCOPES, "job, main or node",
                              is_nodes ? JM_ALERT_NODE : (int)implied);
    if (rule->job && rule->scope != implied)
        REFUSE(reader, "job", "that job does not go with the scope %s", SCOPES[rule->scope]);
    if (rule->job && (is_main || strcmp(rule->job, "*") == 0)) {
        free(rule->job);
        rule->job = NULL;
    }
}

static void read_threshold(struct reader *reader, struct jm_rule *rule)
{
    bool found = false;
    for (int i = 0; COMPARISONS[i]; i++) {
        const char *key = COMPARISONS[i], *text = scalar(reader, key);
        if (!text)
            continue;
        if (found)
            REFUSE(reader, key, "a rule has only one of above, below and equals");
        found = true;
        rule->comparison = i;
        rule->threshold = as_number(text);
        if (isnan(rule->threshold))
            REFUSE(reader, key, "%s must be a number, not %.40s", key, text);
    }
    if (!found)
        REFUSE(reader, NULL, "a rule needs a threshold: above, below or equals");
}

static void read_sampling(struct reader *reader, struct jm_rule *rule)
{
    rule->samples = read_count(reader, "samples", JM_RULE_SAMPLES_MAX,
                               read_count(reader, "breaches", JM_RULE_SAMPLES_MAX, 1));
    rule->breaches = read_count(reader, "breaches", rule->samples, rule->samples);
    rule->clean = read_count(reader, "clean", JM_RULE_SAMPLES_MAX, rule->samples);
    const char *text = scalar(reader, "interval");
    double seconds = 0;
    if (text && (jm_seconds_parse(text, &seconds, NULL) < 0 || seconds > INTERVAL_SECONDS_MAX))
        REFUSE(reader, "interval", "interval must be like 10s or 5m, and at most 1d, not %.40s",
               text);
    rule->interval_seconds = seconds;
}

static char *condition_of(const struct jm_rule *rule)
{
    char threshold[JM_NUMBER_SIZE];
    jm_format_number(threshold, rule->threshold);
    struct jm_buffer text = {0};
    jm_buffer_printf(&text, "%s%s%s %s %s", rule->rate ? "rate(" : "", rule->series,
                     rule->rate ? ")" : "", jm_comparison_sign(rule->comparison), threshold);
    return jm_buffer_take(&text);
}

static void read_rule(struct reader *reader, struct jm_rule *rule)
{
    check_keys(reader);
    if (!(rule->name = read_text(reader, "name", NAME_BYTES_MAX)))
        REFUSE(reader, NULL, "a rule needs a name");
    read_series(reader, rule);
    read_scope(reader, rule);
    rule->rate = read_switch(reader, "rate");
    read_threshold(reader, rule);
    read_sampling(reader, rule);
    rule->severity =
        SEVERITIES[read_choice(reader, "severity", SEVERITIES, "info, warning or critical", 1)];
    rule->summary = read_text(reader, "summary", TEXT_BYTES_MAX);
    if (reader->code == 0)
        rule->condition = kept(reader, condition_of(rule));
}

int jm_rule_parse(struct json_object *value, enum jm_rule_origin origin, struct jm_rule **out,
                  const char **bad_key, struct jm_error *err)
{
    struct reader reader = {.value = value};
    struct jm_rule *rule = calloc(1, sizeof *rule);
    if (rule)
        read_rule(&reader, rule);
    if (bad_key)
        *bad_key = reader.bad_key;
    if (!rule)
        return jm_fail(err, -ENOMEM, "out of memory");
    if (reader.code < 0) {
        jm_rule_destroy(rule);
        return jm_fail(err, reader.code, "%s", reader.why.message);
    }
    rule->origin = origin;
    *out = rule;
    return 0;
}

void jm_rule_destroy(struct jm_rule *rule)
{
    if (!rule)
        return;
    free(rule->name);
    free(rule->job);
    free(rule->series);
    free(rule->summary);
    free(rule->condition);
    jm_selector_free(&rule->selector);
    free(rule);
}

struct json_object *jm_rule_json(const struct jm_rule *rule)
{
    struct json_object *value = json_object_new_object();
    jm_json_put_text(value, "name", rule->name);
    jm_json_put_text(value, "series", rule->series);
    jm_json_put_text(value, "scope", SCOPES[rule->scope]);
    jm_json_put_text(value, "job", rule->job);
    jm_json_put(value, "rate", json_object_new_boolean(rule->rate));
    jm_json_put_number(value, COMPARISONS[rule->comparison], rule->threshold);
    jm_json_put_number(value, "breaches", rule->breaches);
    jm_json_put_number(value, "samples", rule->samples);
    jm_json_put_number(value, "clean", rule->clean);
    if (rule->interval_seconds > 0)
        jm_json_put_number(value, "interval", rule->interval_seconds);
    jm_json_put_text(value, "severity", rule->severity);
    jm_json_put_text(value, "summary", rule->summary);
    if (rule->alarm)
        jm_json_put(value, "alarm", json_object_new_boolean(true));
    jm_json_put_text(value, "origin",
                     rule->origin == JM_RULE_API      ? "api"
                     : rule->origin == JM_RULE_CONFIG ? "config"
                                                      : "built_in");
    return value;
}

const char *jm_alert_scope_name(enum jm_alert_scope scope)
{
    return SCOPES[scope];
}

const char *jm_comparison_sign(enum jm_comparison comparison)
{
    return comparison == JM_ABOVE ? ">" : comparison == JM_BELOW ? "<" : "=";
}

const char *jm_comparison_key(enum jm_comparison comparison)
{
    return COMPARISONS[comparison];
}

bool jm_rule_covers(const struct jm_rule *rule, enum jm_alert_scope scope, const char *job)
{
    return rule->scope == scope && (!rule->job || !job || strcmp(rule->job, job) == 0);
}

bool jm_rules_clash(const struct jm_rule *a, const struct jm_rule *b)
{
    return strcmp(a->name, b->name) == 0 && jm_rule_covers(a, b->scope, b->job);
}

bool jm_rules_equal(const struct jm_rule *a, const struct jm_rule *b)
{
    if (!jm_rules_clash(a, b))
        return false;
    struct json_object *first = jm_rule_json(a), *second = jm_rule_json(b);
    bool equal = first && json_object_equal(first, second);
    json_object_put(first);
    json_object_put(second);
    return equal;
}

bool jm_rule_is_breached(const struct jm_rule *rule, double value)
{
    return rule->comparison == JM_ABOVE   ? value > rule->threshold
           : rule->comparison == JM_BELOW ? value < rule->threshold
                                          : value == rule->threshold;
}
