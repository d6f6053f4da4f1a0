#include "agent/daemon/shipping/settings.h"

#include <assert.h>
#include <math.h>
#include <stdio.h>

#include "base/array.h"

#define SETTINGS_PER_SINK_MAX 24
#define KEY_SIZE 64

const struct jm_series_sink *const jm_all_sinks[] = {
#define X(name) &jm_sink_##name,
    JM_SINKS(X)
#undef X
        NULL};

/* Their keys follow the sink's name. */
enum {
    PERIOD,
    QUEUE_SIZE,
    STOP_WAIT,
    CA_FILE
};
static const struct jm_setting common[] = {
    [PERIOD] = {"period", JM_SETTING_DURATION, .help = "how often to ship there", .max = 3600},
    [QUEUE_SIZE] = {"queue-size", JM_SETTING_BYTES, .fallback = "256MB",
                    .help = "the most to keep on disk while it is away", .min = 1000},
    [STOP_WAIT] = {"stop-wait", JM_SETTING_DURATION, .fallback = "3s",
                   .help = "how long to go on sending there at shutdown", .max = 3600},
    [CA_FILE] = {"ca-file", JM_SETTING_TEXT, "FILE", .help = "the authorities to trust for it"},
};

static const char *common_key(char *key, const struct jm_series_sink *sink, size_t which)
{
    snprintf(key, KEY_SIZE, "%s-%s", sink->name, common[which].key);
    return key;
}

/* Returns where the next sink's go. */
static struct jm_setting *declare(const struct jm_series_sink *sink, char (*keys)[KEY_SIZE],
                                  struct jm_setting *to)
{
    for (const struct jm_sink_setting *own = sink->settings; own->key; own++) {
        assert((size_t)(own - sink->settings) + JM_COUNT(common) < SETTINGS_PER_SINK_MAX);
        *to++ = (struct jm_setting){own->key,
                                    own->list ? JM_SETTING_LIST : JM_SETTING_TEXT,
                                    own->value,
                                    own->fallback,
                                    own->help,
                                    .fixed = true,
                                    .check_text = own->check};
    }
    for (size_t i = 0; i < JM_COUNT(common); i++) {
        to[i] = common[i];
        to[i].key = common_key(keys[i], sink, i);
        to[i].fixed = true;
    }
    to[PERIOD].fallback = sink->period;
    to[PERIOD].min = fmax(sink->min_period_seconds, 0.01);
    return to + JM_COUNT(common);
}

const struct jm_setting *jm_sink_settings(void)
{
    static struct jm_setting settings[(JM_COUNT(jm_all_sinks) - 1) * SETTINGS_PER_SINK_MAX + 1];
    static char keys[JM_COUNT(jm_all_sinks)][JM_COUNT(common)][KEY_SIZE];
    struct jm_setting *to = settings;
    for (size_t i = 0; jm_all_sinks[i]; i++)
        to = declare(jm_all_sinks[i], keys[i], to);
    return settings;
}

static const char *get(const void *config, const char *key, size_t index)
{
    const struct jm_yaml *value = jm_config_tree(config, key);
    if (value->kind == JM_YAML_LIST)
        return index < value->count ? value->items[index].text : NULL;
    return index == 0 ? jm_config_text(config, key) : NULL;
}

struct jm_sink_setup jm_sink_setup_of(const struct jm_daemon *daemon)
{
    return (struct jm_sink_setup){daemon->name, get, daemon->config};
}

struct jm_sink_options jm_sink_options_of(const struct jm_config *config,
                                          const struct jm_series_sink *sink)
{
    char key[KEY_SIZE];
    struct jm_sink_options options;
    options.period_seconds = jm_config_number(config, common_key(key, sink, PERIOD));
    options.queue_bytes =
        (size_t)fmin(jm_config_number(config, common_key(key, sink, QUEUE_SIZE)), 1e15);
    options.stop_wait_seconds = jm_config_number(config, common_key(key, sink, STOP_WAIT));
    options.ca_file = jm_config_text(config, common_key(key, sink, CA_FILE));
    return options;
}
