/* The daemon's settings, from flags and a YAML file. Each service declares its own. */
#ifndef JM_AGENT_DAEMON_CONFIG_H
#define JM_AGENT_DAEMON_CONFIG_H

#include <stdbool.h>
#include <stddef.h>

#include "base/error.h"
#include "formats/yaml_tree.h"

enum jm_setting_kind {
    JM_SETTING_TEXT,
    JM_SETTING_SWITCH,
    JM_SETTING_COUNT,
    JM_SETTING_BYTES,    /* 64MB, 1GiB or a plain number. */
    JM_SETTING_DURATION, /* 90s, 7d or plain seconds. */
    JM_SETTING_LIST,     /* Of texts. Its flag may be repeated. */
    JM_SETTING_TREE,     /* Any YAML. It alone has no flag. */
};

/* A list of settings ends with an empty one. */
struct jm_setting {
    const char *key; /* The flag without its dashes: "max-body-size". */
    enum jm_setting_kind kind;
    const char *value;    /* Its name in the help, where the kind's own will not do: "URL". */
    const char *fallback; /* As a user would write it, or NULL. */
    const char *help;
    double min, max; /* Of a number. A `max` of 0 is none. */
    bool fixed;      /* A reload does not change it. */
    /* Judges a text, each item of a list, or a tree. May set `*line` to that of a node inside. */
    int (*check)(const struct jm_yaml *value, size_t *line, struct jm_error *err);
    int (*check_text)(const char *text, struct jm_error *err); /* In place of that. */
};

struct jm_given_setting {
    const char *key;
    const char *text; /* "" for a switch. */
};

/* What a config is made from. It outlasts the config. */
struct jm_config_source {
    const struct jm_setting *const *lists; /* Ends with NULL. */
    const char *path;                      /* Or NULL. */
    const struct jm_given_setting *flags;  /* They win over the file. */
    size_t flag_count;
};

struct jm_config;

/* Fails with -EINVAL for a bad flag and -EBADMSG for a bad file, whose line it names. With
 * `running`, settings that are fixed keep its values, and a change to one is logged. */
int jm_config_load(const struct jm_config_source *source, const struct jm_config *running,
                   struct jm_config **out, struct jm_error *err);
void jm_config_destroy(struct jm_config *config);

/* The key must be declared. These search, so keep the result off hot paths; a text or a tree lasts
 * until the next reload. Without a value they give NULL, NAN, false and a null node. */
const char *jm_config_text(const struct jm_config *config, const char *key);
double jm_config_number(const struct jm_config *config, const char *key);
bool jm_config_switch(const struct jm_config *config, const char *key);
const struct jm_yaml *jm_config_tree(const struct jm_config *config, const char *key);

#endif
