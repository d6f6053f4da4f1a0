#include "agent/daemon/config.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/quantity.h"
#include "loop/log.h"

#define FILE_BYTES_MAX ((size_t)4 << 20)

struct entry {
    const struct jm_setting *setting;
    struct jm_yaml value;
    double number; /* Of a switch too. */
    bool in_file, in_flags;
};

struct jm_config {
    struct entry *entries;
    size_t count;
};

static int fold(char c)
{
    return c == '_' ? '-' : tolower((unsigned char)c);
}

static size_t shared_start(const char *key, const char *written)
{
    size_t length = 0;
    while (key[length] && key[length] == fold(written[length]))
        length++;
    return length;
}

static struct entry *find(const struct jm_config *config, const char *written)
{
    for (size_t i = 0; i < config->count; i++) {
        const char *key = config->entries[i].setting->key;
        size_t length = shared_start(key, written);
        if (!key[length] && !written[length])
            return &config->entries[i];
    }
    return NULL;
}

/* A key that differs from the written one only in a stretch of two letters or fewer, or NULL. */
static const char *similar_key(const struct jm_config *config, const char *written)
{
    for (size_t i = 0; i < config->count; i++) {
        const char *key = config->entries[i].setting->key;
        size_t start = shared_start(key, written), ours = strlen(key), theirs = strlen(written);
        while (ours > start && theirs > start && key[ours - 1] == fold(written[theirs - 1]))
            ours--, theirs--;
        if (ours - start <= 2 && theirs - start <= 2)
            return key;
    }
    return NULL;
}

static int read_number(struct entry *entry, struct jm_error *err)
{
    const struct jm_setting *setting = entry->setting;
    const char *text = entry->value.text, *unit = "";
    bool on = false;
    int rc = 0;
    switch (setting->kind) {
    case JM_SETTING_SWITCH:
        rc = jm_switch_parse(text, &on, err);
        entry->number = on;
        return rc;
    case JM_SETTING_COUNT:
        rc = jm_count_parse(text, &entry->number, err);
        break;
    case JM_SETTING_BYTES:
        rc = jm_size_parse(text, &entry->number, err);
        unit = " bytes";
        break;
    case JM_SETTING_DURATION:
        rc = jm_seconds_parse(text, &entry->number, err);
        unit = " s";
        break;
    default:
        return 0;
    }
    /* Beyond this a count is no longer exact, nor a time in nanoseconds within 64 bits. */
    double max = setting->max > 0                       ? setting->max
                 : setting->kind == JM_SETTING_DURATION ? 4e9
                                                        : 9e15;
    if (rc == 0 && entry->number < setting->min)
        return jm_fail(err, -EINVAL, "%.64s is too little; the least is %.15g%s", text,
                       setting->min, unit);
    if (rc == 0 && entry->number > max)
        return jm_fail(err, -EINVAL, "%.64s is too much; the most is %.15g%s", text, max, unit);
    return rc;
}

static int check_one(const struct jm_setting *setting, const struct jm_yaml *value, size_t *line,
                     struct jm_error *err)
{
    *line = value->line;
    if (setting->kind != JM_SETTING_TREE && value->kind != JM_YAML_TEXT)
        return jm_fail(err, -EINVAL, "this takes %s",
                       setting->kind == JM_SETTING_LIST ? "a list of texts" : "a single value");
    if (setting->check_text)
        return setting->check_text(value->text, err);
    return setting->check ? setting->check(value, line, err) : 0;
}

static int check_entry(struct entry *entry, size_t *line, struct jm_error *err)
{
    const struct jm_yaml *value = &entry->value;
    if (value->kind == JM_YAML_NULL)
        return 0;
    bool list = entry->setting->kind == JM_SETTING_LIST && value->kind == JM_YAML_LIST;
    int rc = 0;
    for (size_t i = 0; i < (list ? value->count : 1) && rc == 0; i++)
        rc = check_one(entry->setting, list ? &value->items[i] : value, line, err);
    return rc < 0 ? rc : read_number(entry, err);
}

/* Adds to a list, and replaces anything else. */
static int give_text(struct entry *entry, const char *text, size_t line)
{
    struct jm_yaml *value = &entry->value;
    if (entry->setting->kind == JM_SETTING_LIST) {
        value->kind = JM_YAML_LIST;
        if (!(value = JM_ARRAY_PUSH(entry->value.items, entry->value.count)))
            return -ENOMEM;
    }
    value->kind = JM_YAML_TEXT;
    value->line = line;
    return jm_set_text(&value->text, text);
}

static int take_item(struct jm_config *config, const struct jm_yaml *item, struct jm_error *err)
{
    struct entry *entry = find(config, item->key);
    const char *meant = entry ? NULL : similar_key(config, item->key);
    if (!entry)
        return jm_fail(err, -EBADMSG, "line %zu: there is no setting %.100s; %s%s%s", item->line,
                       item->key, meant ? "did you mean " : "see jobmeter serve --help",
                       meant ? meant : "", meant ? "?" : "");
    if (entry->in_file)
        return jm_fail(err, -EBADMSG, "line %zu: %s is given twice", item->line, item->key);
    entry->in_file = true;
    if ((item->kind == JM_YAML_TEXT ? give_text(entry, item->text, item->line)
                                    : jm_yaml_copy(&entry->value, item)) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    size_t line = item->line;
    struct jm_error why;
    if (check_entry(entry, &line, &why) < 0)
        return jm_fail(err, -EBADMSG, "line %zu: %s: %s", line, item->key, why.message);
    return 0;
}

static int take_file(struct jm_config *config, const char *path, struct jm_error *err)
{
    struct jm_buffer text = {0};
    if (jm_read_file(path, FILE_BYTES_MAX, &text, err) < 0) {
        jm_buffer_free(&text);
        return -EBADMSG;
    }
    struct jm_yaml root;
    struct jm_error why;
    int rc = jm_yaml_parse(jm_buffer_text(&text), text.size, &root, &why);
    if (rc == 0 && root.kind != JM_YAML_MAP && root.kind != JM_YAML_NULL)
        rc = jm_fail(&why, -EBADMSG, "line %zu: expected settings, such as \"period: 0.5\"",
                     root.line);
    for (size_t i = 0; i < root.count && rc == 0; i++)
        rc = take_item(config, &root.items[i], &why);
    jm_yaml_free(&root);
    jm_buffer_free(&text);
    return rc < 0 ? jm_fail(err, rc, "%s: %s", path, why.message) : 0;
}

static int take_flag(struct entry *entry, const char *text, struct jm_error *err)
{
    if (!entry->in_flags)
        jm_yaml_free(&entry->value);
    entry->in_flags = true;
    if (give_text(entry, entry->setting->kind == JM_SETTING_SWITCH && !*text ? "on" : text, 0) < 0)
        return jm_fail(err, -ENOMEM, "no memory");
    size_t line = 0;
    struct jm_error why;
    if (check_entry(entry, &line, &why) < 0)
        return jm_fail(err, -EINVAL, "--%s: %s", entry->setting->key, why.message);
    return 0;
}

static int keep_running_value(struct entry *entry, const struct entry *running)
{
    if (jm_yaml_equal(&entry->value, &running->value))
        return 0;
    jm_log("%s keeps its value until the daemon is restarted", entry->setting->key);
    entry->number = running->number;
    jm_yaml_free(&entry->value);
    return jm_yaml_copy(&entry->value, &running->value);
}

static int fill(struct jm_config *config, const struct jm_config_source *source,
                const struct jm_config *running, struct jm_error *err)
{
    for (const struct jm_setting *const *list = source->lists; *list; list++) {
        for (const struct jm_setting *setting = *list; setting->key; setting++) {
            struct entry *entry = JM_ARRAY_PUSH(config->entries, config->count);
            if (!entry)
                return -ENOMEM;
            *entry = (struct entry){.setting = setting, .number = NAN};
        }
    }
    int rc = source->path ? take_file(config, source->path, err) : 0;
    for (size_t i = 0; i < source->flag_count && rc == 0; i++) {
        struct entry *entry = find(config, source->flags[i].key);
        rc = entry ? take_flag(entry, source->flags[i].text, err)
                   : jm_fail(err, -EINVAL, "unknown flag --%s", source->flags[i].key);
    }
    for (size_t i = 0; i < config->count && rc == 0; i++) {
        struct entry *entry = &config->entries[i];
        if (entry->value.kind == JM_YAML_NULL && entry->setting->fallback)
            rc = take_flag(entry, entry->setting->fallback, err);
        if (rc == 0 && running && entry->setting->fixed)
            rc = keep_running_value(entry, &running->entries[i]);
    }
    return rc;
}

int jm_config_load(const struct jm_config_source *source, const struct jm_config *running,
                   struct jm_config **out, struct jm_error *err)
{
    struct jm_config *config = calloc(1, sizeof *config);
    int rc = config ? fill(config, source, running, err) : -ENOMEM;
    if (rc < 0) {
        jm_config_destroy(config);
        return rc == -ENOMEM ? jm_fail(err, rc, "no memory for the settings") : rc;
    }
    *out = config;
    return 0;
}

void jm_config_destroy(struct jm_config *config)
{
    if (!config)
        return;
    for (size_t i = 0; i < config->count; i++)
        jm_yaml_free(&config->entries[i].value);
    free(config->entries);
    free(config);
}

static const struct entry *entry_of(const struct jm_config *config, const char *key)
{
    static const struct entry none = {.number = NAN};
    const struct entry *entry = find(config, key);
    return entry ? entry : &none;
}

const char *jm_config_text(const struct jm_config *config, const char *key)
{
    return entry_of(config, key)->value.text;
}

double jm_config_number(const struct jm_config *config, const char *key)
{
    return entry_of(config, key)->number;
}

bool jm_config_switch(const struct jm_config *config, const char *key)
{
    return entry_of(config, key)->number > 0;
}

const struct jm_yaml *jm_config_tree(const struct jm_config *config, const char *key)
{
    return &entry_of(config, key)->value;
}
