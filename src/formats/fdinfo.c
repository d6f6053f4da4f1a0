#include "formats/fdinfo.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"

struct reading {
    struct jm_drm_client *client;
    double resident_bytes, other_bytes;
    bool has_id;
};

static struct jm_drm_engine *engine_named(struct jm_drm_client *client, const char *name)
{
    for (size_t i = 0; i < client->engine_count; i++)
        if (strcmp(client->engines[i].name, name) == 0)
            return &client->engines[i];
    if (client->engine_count == JM_COUNT(client->engines) ||
        strlen(name) >= sizeof client->engines[0].name)
        return NULL;
    struct jm_drm_engine *engine = &client->engines[client->engine_count++];
    *engine = (struct jm_drm_engine){.busy = NAN, .total = NAN, .capacity = 1};
    jm_copy_text(engine->name, sizeof engine->name, name);
    return engine;
}

static const char *after(const char *text, const char *prefix)
{
    return jm_starts_with(text, prefix) ? text + strlen(prefix) : NULL;
}

static void add_memory(double *sum, const char *region, double number, const char *unit)
{
    unit += strspn(unit, " \t");
    if (jm_starts_with(region, "vram") || jm_starts_with(region, "local"))
        *sum = (isnan(*sum) ? 0 : *sum) + number * (*unit == 'M'                   ? 1048576
                                                    : *unit == 'K' || *unit == 'k' ? 1024
                                                                                   : 1);
}

static void take_pair(struct reading *reading, const char *key, const char *value)
{
    static const struct {
        const char *prefix;
        size_t offset;
    } counts[] = {
        {"drm-engine-capacity-", offsetof(struct jm_drm_engine, capacity)},
        {"drm-engine-", offsetof(struct jm_drm_engine, busy)},
        {"drm-cycles-", offsetof(struct jm_drm_engine, busy)},
        {"drm-total-cycles-", offsetof(struct jm_drm_engine, total)},
    };
    struct jm_drm_client *client = reading->client;
    char *unit;
    double number = strtod(value, &unit);
    const char *name;
    if (strcmp(key, "drm-pdev") == 0 || strcmp(key, "pdev") == 0)
        snprintf(client->pci, sizeof client->pci, "%.*s", (int)strcspn(value, " \r\n"), value);
    if (unit == value || !(number >= 0) || isinf(number))
        return;
    /* amdgpu before Linux 5.19 has keys of its own, and its `pasid` comes first in later ones. */
    if (strcmp(key, "drm-client-id") == 0 || (strcmp(key, "pasid") == 0 && !reading->has_id)) {
        client->id = strtoull(value, NULL, 10);
        reading->has_id = true;
    } else if ((name = after(key, "drm-resident-"))) {
        add_memory(&reading->resident_bytes, name, number, unit);
    } else if ((name = after(key, "drm-memory-")) ||
               (name = strcmp(key, "vram mem") == 0 ? key : NULL)) {
        add_memory(&reading->other_bytes, name, number, unit);
    }
    for (size_t i = 0; i < JM_COUNT(counts); i++) {
        if ((name = after(key, counts[i].prefix))) {
            struct jm_drm_engine *engine = engine_named(client, name);
            if (engine)
                memcpy((char *)engine + counts[i].offset, &number, sizeof number);
            return;
        }
    }
}

bool jm_drm_client_parse(const char *text, struct jm_drm_client *out)
{
    *out = (struct jm_drm_client){0};
    struct reading reading = {out, NAN, NAN, false};
    for (const char *line = text; *line; line += strspn(line, "\n")) {
        char key[64];
        size_t length = strcspn(line, ":\n");
        if (line[length] == ':' && length < sizeof key) {
            snprintf(key, sizeof key, "%.*s", (int)length, line);
            const char *value = line + length + 1 + strspn(line + length + 1, " \t");
            if (*value != '\n')
                take_pair(&reading, key, value);
        }
        line += strcspn(line, "\n");
    }
    out->memory_bytes =
        isnan(reading.resident_bytes) ? reading.other_bytes : reading.resident_bytes;
    return reading.has_id && *out->pci;
}

double jm_drm_client_use(struct jm_drm_client *now, const struct jm_drm_client *before,
                         double seconds)
{
    double most = NAN;
    for (size_t i = 0; i < now->engine_count; i++) {
        struct jm_drm_engine *engine = &now->engines[i];
        /* amdgpu leaves out an engine until it is first used. */
        struct jm_drm_engine old = {.busy = 0, .total = NAN};
        for (size_t k = 0; k < before->engine_count; k++)
            if (strcmp(before->engines[k].name, engine->name) == 0)
                old = before->engines[k];
        if (engine->busy < old.busy)
            engine->busy = old.busy;
        double span = isnan(engine->total) ? seconds * 1e9 : engine->total - old.total;
        if (span > 0 && engine->capacity > 0)
            most = fmax(most, (engine->busy - old.busy) / span / engine->capacity);
    }
    return most > 1 ? 1 : most;
}
