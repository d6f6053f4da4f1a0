/* The report's `file_systems`. */
#include "analysis/io.h"
#include "report/value.h"

static void put_work(struct json_object *parent, const char *key, const struct jm_mount_io *system,
                     enum jm_io_work work)
{
    if (system->all[work].calls == 0)
        return;
    struct json_object *value = jm_json_put_object(parent, key);
    jm_json_put_number(value, "calls", system->all[work].calls);
    jm_json_put_seconds(value, "seconds", system->all[work].seconds);
    if (work != JM_IO_READING && work != JM_IO_WRITING)
        return;
    jm_json_put_number(value, "bytes", system->all[work].bytes);
    jm_json_put_number(value, "small_requests", system->small[work].calls);
    jm_json_put_seconds(value, "small_seconds", system->small[work].seconds);
}

void jm_put_file_systems(struct json_object *report, const struct jm_series_set *set)
{
    struct jm_file_systems systems;
    if (jm_file_systems_find(set, &systems) < 0) {
        jm_json_put(report, "file_systems", NULL);
    } else if (systems.count > 0) {
        struct json_object *all = jm_json_put_array(report, "file_systems");
        for (size_t i = 0; i < systems.count; i++) {
            const struct jm_mount_io *system = &systems.items[i];
            struct json_object *value = jm_json_put_object(all, NULL);
            jm_json_put_text(value, "mountpoint", system->mountpoint);
            jm_json_put_text(value, "type", system->type);
            jm_json_put_seconds(value, "seconds", system->seconds);
            put_work(value, "read", system, JM_IO_READING);
            put_work(value, "write", system, JM_IO_WRITING);
            put_work(value, "sync", system, JM_IO_SYNCING);
            put_work(value, "metadata", system, JM_IO_METADATA);
        }
    }
    jm_file_systems_free(&systems);
}
