#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/names.h"
#include "base/array.h"
#include "base/file.h"
#include "base/text.h"
#include "collect/node/source.h"

#define MAX_ZONES 40
/* Tells a counter that was reset from one that wrapped. No package draws this much. */
#define IMPOSSIBLE_WATTS 5000.0
/* AMD's zones have this name too. Those of "intel-rapl-mmio:" measure the same packages again. */
#define ZONE_PREFIX "intel-rapl:"

enum {
    TOTAL,
    BY_ZONE
};

static const struct jm_node_metric metrics[] = {
    [TOTAL] = {JM_COUNTER, JM_SERIES_ENERGY, "Energy of all CPU packages and their DRAM.", 1e-6},
    [BY_ZONE] = {JM_COUNTER, "jobmeter_node_zone_energy_joules_total", "Energy of a RAPL zone.",
                 1e-6},
};

struct zone {
    char *dir;
    char *labels;
    bool in_total;
    uint64_t range_uj; /* 0 if unknown. */
    struct jm_source source;
    struct jm_slot slot;
    double read_time;
};

struct energy {
    struct zone zones[MAX_ZONES];
    size_t count;
    char parent[32]; /* The name of the last top-level zone listed, which its subzones follow. */
    struct jm_slot total;
};

static bool has_zone(const struct energy *energy, const char *labels)
{
    for (size_t i = 0; i < energy->count; i++)
        if (strcmp(energy->zones[i].labels, labels) == 0)
            return true;
    return false;
}

static void visit_zone(void *state, struct jm_sampling *sampler, const char *path,
                       const char *entry)
{
    struct energy *energy = state;
    char name[sizeof energy->parent], full_name[2 * sizeof name];
    jm_read_line(path, "name", name, sizeof name);
    bool top = !strchr(entry + strlen(ZONE_PREFIX), ':');
    if (top)
        memcpy(energy->parent, name, sizeof name);
    /* "core" and "uncore" lie within their package, and all lie within "psys". DRAM does not lie
     * within the package under which it is listed. */
    bool in_total = jm_starts_with(name, "package") || strcmp(name, "dram") == 0;
    if (!in_total && strcmp(name, "psys") != 0)
        return;
    if (energy->count == MAX_ZONES) {
        jm_note_too_many(sampler, MAX_ZONES, "zones");
        return;
    }
    jm_path(full_name, sizeof full_name, "%s%s%s", energy->parent, top ? "" : "/", top ? "" : name);
    struct jm_buffer labels = {0};
    jm_add_label(&labels, "zone", full_name);
    struct zone zone = {
        .dir = strdup(path), .labels = jm_buffer_take(&labels), .in_total = in_total};
    if (jm_source_number(sampler, NULL, path, "max_energy_range_uj", &zone.range_uj) < 0)
        zone.range_uj = 0;
    if (zone.dir && zone.labels && !has_zone(energy, zone.labels)) {
        energy->zones[energy->count++] = zone;
    } else {
        free(zone.dir);
        free(zone.labels);
    }
}

static int list_zones(struct energy *energy, struct jm_sampling *sampler)
{
    char dir[PATH_MAX];
    jm_path(dir, sizeof dir, "%s/class/powercap", sampler->roots.sys);
    int rc = jm_list(sampler, dir, ZONE_PREFIX, visit_zone, energy);
    if (rc == 0 && energy->count == 0)
        return jm_fail(&sampler->err, -ENODEV, "%s: no RAPL zones", dir);
    return rc;
}

static double rise_uj(struct zone *zone, uint64_t reading, double now)
{
    uint64_t previous = zone->slot.known ? zone->slot.previous : reading, rise = 0;
    if (reading >= previous)
        rise = reading - previous;
    else if (zone->range_uj >= previous)
        rise = zone->range_uj - previous + reading;
    double most_uj = IMPOSSIBLE_WATTS * (now - zone->read_time + 1) * 1e6;
    zone->slot.previous = reading;
    zone->slot.known = true;
    zone->read_time = now;
    return (double)rise <= most_uj ? (double)rise : 0;
}

static int energy_sample(void *state, struct jm_sampling *sampler)
{
    struct energy *energy = state;
    int rc = energy->count == 0 ? list_zones(energy, sampler) : 0;
    if (rc < 0)
        return rc;
    /* All or nothing, since a total that lacks a package would pass for the node's. The counters
     * keep what is not taken now. */
    uint64_t readings[MAX_ZONES];
    bool readable[MAX_ZONES], has_total = false;
    size_t count = energy->count;
    for (size_t i = 0; i < count; i++) {
        struct zone *zone = &energy->zones[i];
        rc = jm_source_number(sampler, &zone->source, zone->dir, "energy_uj", &readings[i]);
        if (rc < 0 && (zone->in_total || count == 1))
            return rc;
        readable[i] = rc == 0;
        has_total |= zone->in_total;
    }
    for (size_t i = 0; i < count; i++) {
        struct zone *zone = &energy->zones[i];
        if (!readable[i])
            continue;
        double rise = rise_uj(zone, readings[i], sampler->now);
        jm_emit(sampler, &zone->slot, &metrics[BY_ZONE], zone->labels, rise);
        if (zone->in_total)
            jm_emit(sampler, &energy->total, &metrics[TOTAL], NULL, rise);
    }
    if (!has_total && sampler->slow) {
        jm_error_set(&sampler->err, "%s is the only RAPL zone", energy->zones[0].dir);
        jm_note(sampler, -ENODATA, "RAPL has no zone for the CPU package");
    }
    return 0;
}

static void energy_close(void *state)
{
    struct energy *energy = state;
    for (size_t i = 0; i < energy->count; i++) {
        jm_source_close(&energy->zones[i].source);
        free(energy->zones[i].dir);
        free(energy->zones[i].labels);
    }
}

const struct jm_collector jm_collector_energy = {
    .name = "energy",
    .what = "energy",
    .absent = "this node has no RAPL counters",
    .remedy = "since Linux 5.10 only root may read it, unless an administrator lets a group read "
              "energy_uj in each zone",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct energy),
    .sample = energy_sample,
    .close = energy_close,
};
