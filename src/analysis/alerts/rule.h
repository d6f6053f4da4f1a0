/* An alert rule, to and from the JSON in which the config, the API and the database hold it. */
#ifndef JM_ANALYSIS_ALERTS_RULE_H
#define JM_ANALYSIS_ALERTS_RULE_H

#include <stdbool.h>

#include "analysis/alerts/selector.h"
#include "formats/json.h"

#define JM_RULES_MAX 1000
#define JM_RULE_SAMPLES_MAX 64

enum jm_alert_scope {
    JM_ALERT_JOB,
    JM_ALERT_MAIN,
    JM_ALERT_NODE,
};

enum jm_comparison {
    JM_ABOVE,
    JM_BELOW,
    JM_EQUALS,
};

enum jm_rule_origin {
    JM_RULE_CONFIG,
    JM_RULE_API,
    JM_RULE_BUILT_IN,
};

struct jm_rule {
    char *name;
    enum jm_rule_origin origin;
    enum jm_alert_scope scope;
    char *job; /* NULL for every job, and in the other scopes. */
    char *series;
    /* An alarm of the Metric Proxy: `series` is one whole key among that tool's names. */
    bool alarm;
    struct jm_selector selector; /* Empty in an alarm. */
    bool rate;
    enum jm_comparison comparison;
    double threshold;
    unsigned breaches, samples; /* So many of the last so many raise a problem. */
    unsigned clean;             /* So many in a row close it. */
    double interval_seconds;    /* 0 for every tick. */
    const char *severity;       /* A literal. */
    char *summary;              /* Or NULL. */
    char *condition;            /* For people: "rate(errors_total) > 5". */
};

/* Numbers and switches may be given as text. Fails with -EINVAL or -ENOMEM. `bad_key` may be NULL;
 * it is set to the member at fault, or to NULL if the fault is the whole rule's. */
int jm_rule_parse(struct json_object *value, enum jm_rule_origin origin, struct jm_rule **out,
                  const char **bad_key, struct jm_error *err);
void jm_rule_destroy(struct jm_rule *rule);

/* What jm_rule_parse() reads back as the same rule. */
struct json_object *jm_rule_json(const struct jm_rule *rule);

const char *jm_alert_scope_name(enum jm_alert_scope scope);
const char *jm_comparison_sign(enum jm_comparison comparison);
/* The member that holds the threshold: "above". */
const char *jm_comparison_key(enum jm_comparison comparison);

/* `job` is NULL outside JM_ALERT_JOB. */
bool jm_rule_covers(const struct jm_rule *rule, enum jm_alert_scope scope, const char *job);
/* Whether they have one name and a view in common, so that their problems would be confused. */
bool jm_rules_clash(const struct jm_rule *a, const struct jm_rule *b);
bool jm_rules_equal(const struct jm_rule *a, const struct jm_rule *b);

bool jm_rule_is_breached(const struct jm_rule *rule, double value);

#endif
