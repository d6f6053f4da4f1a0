#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/node/source.h"

#define MAX_SENSORS 32
#define SEARCH_SECONDS 300.0
/* Sensors that are not wired up give such values as -273 and 255. */
#define COLDEST_MILLIDEGREES 60000
#define HOTTEST_MILLIDEGREES 200000

static const struct jm_node_metric metrics[] = {
    {JM_GAUGE, "jobmeter_node_temperature_celsius", "A sensor's reading.", 1e-3},
};

struct sensor {
    char *dir;
    char *labels;
    char file[32];
    struct jm_slot slot;
    struct jm_backoff backoff;
    int failure;
};

struct temperature {
    struct sensor sensors[MAX_SENSORS];
    size_t count;
    bool too_many;
    double search_time;
    /* The chip whose sensors are being listed. */
    char chip[64];
    char chip_dir[PATH_MAX];
};

static void add_sensor(struct temperature *temperature, const char *file, const char *name)
{
    const char *dir = temperature->chip_dir;
    for (size_t i = 0; i < temperature->count; i++)
        if (strcmp(temperature->sensors[i].dir, dir) == 0 &&
            strcmp(temperature->sensors[i].file, file) == 0)
            return;
    if (temperature->count == MAX_SENSORS) {
        temperature->too_many = true;
        return;
    }
    struct jm_buffer labels = {0};
    jm_add_label(&labels, "chip", temperature->chip);
    jm_add_label(&labels, "device", jm_base_name(dir));
    jm_add_label(&labels, "sensor", name);
    struct sensor sensor = {.dir = strdup(dir), .labels = jm_buffer_take(&labels)};
    jm_copy_text(sensor.file, sizeof sensor.file, file);
    if (sensor.dir && sensor.labels) {
        temperature->sensors[temperature->count++] = sensor;
    } else {
        free(sensor.dir);
        free(sensor.labels);
    }
}

static void visit_input(void *state, struct jm_sampling *sampler, const char *path,
                        const char *file)
{
    (void)sampler, (void)path;
    struct temperature *temperature = state;
    char stem[32], label_file[48], label[64];
    if (!jm_ends_with(file, "_input") || strlen(file) >= sizeof stem)
        return;
    jm_copy_text(stem, strlen(file) - strlen("_input") + 1, file);
    jm_path(label_file, sizeof label_file, "%s_label", stem);
    bool labelled = jm_read_line(temperature->chip_dir, label_file, label, sizeof label);
    /* Reading a core's sensor interrupts the job on that core, and each of an NVMe drive's is a
     * command to it. The package and the drive have one sensor for the whole. */
    if (!jm_starts_with(label, "Core ") && !jm_starts_with(label, "Tccd") &&
        !jm_starts_with(label, "Sensor "))
        add_sensor(temperature, file, labelled ? label : stem);
}

static bool enter_chip(struct temperature *temperature, struct jm_sampling *sampler,
                       const char *dir, const char *name_file)
{
    jm_copy_text(temperature->chip_dir, sizeof temperature->chip_dir, dir);
    /* Asking drivetemp keeps a disk from spinning down, or waits for it to spin up. */
    return jm_read_line(dir, name_file, temperature->chip, sizeof temperature->chip) &&
           strcmp(temperature->chip, "drivetemp") != 0 &&
           !jm_is_excluded(sampler, temperature->chip) &&
           !jm_is_excluded(sampler, jm_base_name(dir));
}

static void visit_hwmon(void *state, struct jm_sampling *sampler, const char *path,
                        const char *name)
{
    (void)name;
    if (enter_chip(state, sampler, path, "name"))
        jm_list(sampler, path, "temp", visit_input, state);
}

static void visit_zone(void *state, struct jm_sampling *sampler, const char *path, const char *name)
{
    (void)name;
    if (enter_chip(state, sampler, path, "type"))
        add_sensor(state, "temp", "temp");
}

static int search(struct temperature *temperature, struct jm_sampling *sampler)
{
    char hwmon[PATH_MAX], thermal[PATH_MAX];
    jm_path(hwmon, sizeof hwmon, "%s/class/hwmon", sampler->roots.sys);
    jm_path(thermal, sizeof thermal, "%s/class/thermal", sampler->roots.sys);
    jm_list(sampler, thermal, "thermal_zone", visit_zone, temperature);
    int rc = jm_list(sampler, hwmon, "hwmon", visit_hwmon, temperature);
    if (temperature->count > 0) {
        temperature->search_time = sampler->now + SEARCH_SECONDS;
        return 0;
    }
    if (rc < 0 && rc != -ENOENT)
        return rc;
    return jm_fail(&sampler->err, -ENODEV, "no sensors in %s or %s", hwmon, thermal);
}

static int read_sensor(struct jm_sampling *sampler, struct sensor *sensor)
{
    int rc = jm_source_read(sampler, NULL, sensor->dir, sensor->file);
    if (rc < 0)
        return rc;
    bool negative = sampler->text.data[0] == '-';
    const char *at = sampler->text.data + negative;
    uint64_t millidegrees;
    if (!jm_take_number(&at, &millidegrees) ||
        millidegrees > (negative ? COLDEST_MILLIDEGREES : HOTTEST_MILLIDEGREES))
        return jm_garbled(sampler, sensor->dir, sensor->file);
    jm_emit(sampler, &sensor->slot, metrics, sensor->labels,
            negative ? -(double)millidegrees : (double)millidegrees);
    return 0;
}

static int temperature_sample(void *state, struct jm_sampling *sampler)
{
    struct temperature *temperature = state;
    int rc = sampler->now >= temperature->search_time ? search(temperature, sampler) : 0;
    if (rc < 0)
        return rc;
    if (temperature->too_many)
        jm_note_too_many(sampler, MAX_SENSORS, "sensors");
    bool measured = false;
    for (size_t i = 0; i < temperature->count; i++) {
        struct sensor *sensor = &temperature->sensors[i];
        if (jm_backoff_is_due(&sensor->backoff, sampler->now)) {
            sensor->failure = read_sensor(sampler, sensor);
            jm_backoff_update(&sensor->backoff, sampler->now, sensor->failure < 0);
        }
        measured |= sensor->failure == 0;
    }
    /* Most boards have a dead sensor or two, which is not worth a word. */
    if (measured)
        return 0;
    const struct sensor *first = &temperature->sensors[0];
    return jm_fail(&sampler->err, first->failure, "%s/%s: %s", first->dir, first->file,
                   strerror(-first->failure));
}

static void temperature_close(void *state)
{
    struct temperature *temperature = state;
    for (size_t i = 0; i < temperature->count; i++) {
        free(temperature->sensors[i].dir);
        free(temperature->sensors[i].labels);
    }
}

const struct jm_collector jm_collector_temperature = {
    .name = "temperature",
    .what = "temperatures",
    .absent = "this node has no sensors",
    .slow_only = true,
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct temperature),
    .sample = temperature_sample,
    .close = temperature_close,
};
