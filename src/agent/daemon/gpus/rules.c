#include "agent/daemon/gpus.h"
#include "base/array.h"
#include "formats/json.h"
#include "metrics/profile.h"

enum rule_kind {
    HIGH,    /* On the means, as the extension for Dynatrace has it. */
    IDLE,    /* On a count of seconds. */
    LASTING, /* On a 0 or 1 that may flicker. */
    FAULT,   /* On a 0 or 1 that counts at once. */
};

static const struct {
    const char *name, *scope, *series, *summary;
    enum rule_kind kind;
} rules[] = {
    {"HighGpuUtilization", "node", "gpu_utilization",
     "The GPUs are very busy, which is usually good news", HIGH},
    {"HighGpuMemoryController", "node", "gpu_memory_controller_utilization",
     "The GPUs' memory controllers are very busy", HIGH},
    {"HighGpuMemory", "node", "gpu_mem_percentage_used", "The GPUs' memory is nearly full", HIGH},
    {"GpuIdle", "node", JM_SERIES_GPU "idle_seconds", "A process holds a GPU and does not use it",
     IDLE},
    {"GpuIdle", "job", JM_SERIES_JOB_GPU "unused_seconds",
     "The job was allotted a GPU and has no process on it", IDLE},
    {"GpuThrottled", "node", JM_SERIES_GPU "slowed",
     "Heat or the power brake is slowing a GPU; check its cooling and power supply", LASTING},
    {"GpuUncorrectableError", "node", JM_SERIES_GPU "memory_fault",
     "A GPU had an uncorrectable memory error; drain the node and reset it", FAULT},
    {"GpuXid", "node", JM_SERIES_GPU "xid_recent{serious=\"true\"}", "A GPU had a serious Xid",
     FAULT},
    {"GpuLost", "node", JM_SERIES_GPU "lost",
     "A GPU is off the bus or needs a reset; reset it, or reboot the node", FAULT},
    {"GpuDriverUnresponsive", "node", JM_SERIES_GPU "driver_down",
     "The GPU driver is unresponsive, or its library fails", FAULT},
};

static void put_condition(struct json_object *rule, enum rule_kind kind,
                          const struct jm_config *config)
{
    double interval = jm_config_number(config, "gpu-mean-interval");
    double above = kind == HIGH   ? jm_config_number(config, "gpu-high-percent")
                   : kind == IDLE ? jm_config_number(config, "gpu-idle-after")
                                  : 0;
    jm_json_put_number(rule, "above", above);
    jm_json_put_text(rule, "severity", kind == HIGH ? "info" : "warning");
    jm_json_put_number(rule, "interval",
                       kind == HIGH ? interval * jm_config_number(config, "gpu-mean-samples")
                                    : interval / 2);
    if (kind == HIGH || kind == LASTING) {
        jm_json_put_number(rule, "breaches", 3);
        jm_json_put_number(rule, "samples", 5);
    }
}

struct json_object *jm_gpus_alert_rules(const struct jm_daemon *daemon)
{
    struct json_object *list = json_object_new_array();
    for (size_t i = 0; i < JM_COUNT(rules) && jm_gpus_are_watched(daemon->gpus); i++) {
        struct json_object *rule = jm_json_put_object(list, NULL);
        jm_json_put_text(rule, "name", rules[i].name);
        jm_json_put_text(rule, "scope", rules[i].scope);
        jm_json_put_text(rule, "series", rules[i].series);
        jm_json_put_text(rule, "summary", rules[i].summary);
        put_condition(rule, rules[i].kind, daemon->config);
    }
    return list;
}
