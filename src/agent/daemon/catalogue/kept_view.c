#include "agent/daemon/catalogue/kept_view.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/hash.h"
#include "store/archive.h"
#include "store/job_family.h"

#define SLOW_NS (50 * JM_NS_PER_MS)
#define FILE_BYTES_MAX ((size_t)4 << 20)

static int path_of(const char *node_dir, const char *job_id, char path[PATH_MAX])
{
    return jm_path(path, PATH_MAX, "%s/views/%016" PRIx64, node_dir, jm_hash_text(job_id, 0));
}

/* The file's first line. It stays empty for a job whose view depends on more than its own files. */
static void make_stamp(const struct jm_report_source *source, struct jm_buffer *stamp)
{
    struct jm_archive_entry *entry = NULL;
    struct jm_job_family family = {0};
    size_t count = 0;
    if (source->live_part_count == 0 &&
        jm_archive_find(source->state_dir, source->job_id, &entry, &count) == 0 && count > 0 &&
        jm_job_family_find(source->state_dir, source->job_id, &family) == 0 &&
        family.jobs.count <= 1)
        jm_buffer_printf(stamp, "jobmeter " JM_VERSION " %s %.17g %zu\n", entry->folder,
                         entry->written_time, entry->profile_count);
    jm_job_family_free(&family);
    jm_archive_list_free(entry, count);
}

/* A power cut may have left only its start, and then there is no last newline. */
static bool read_kept(const char *path, const struct jm_buffer *stamp, struct jm_buffer *out)
{
    struct jm_buffer file = {0};
    bool good = jm_read_file(path, FILE_BYTES_MAX, &file, NULL) == 0 && file.size > stamp->size &&
                memcmp(file.data, stamp->data, stamp->size) == 0 &&
                file.data[file.size - 1] == '\n';
    if (good)
        jm_buffer_append(out, file.data + stamp->size, file.size - stamp->size);
    jm_buffer_free(&file);
    return good;
}

static void keep(const char *node_dir, const char *path, struct jm_buffer *stamp, const char *json)
{
    char folder[PATH_MAX];
    jm_buffer_printf(stamp, "%s\n", json);
    if (!stamp->failed && jm_path(folder, sizeof folder, "%s/views", node_dir) == 0 &&
        jm_make_dirs(folder, 0700, NULL) == 0)
        jm_replace_file(path, stamp->data, stamp->size, 0600, NULL);
}

int jm_kept_view_get(const char *node_dir, const struct jm_report_source *source,
                     struct jm_buffer *out, struct jm_error *err)
{
    char path[PATH_MAX];
    struct jm_buffer stamp = {0};
    if (path_of(node_dir, source->job_id, path) == 0)
        make_stamp(source, &stamp);
    struct json_object *view = NULL;
    int64_t start_ns = jm_monotonic_ns();
    int rc = stamp.size > 0 && read_kept(path, &stamp, out)
                 ? 0
                 : jm_view_build(source, jm_unix_seconds(), &view, err);
    const char *json = view ? json_object_to_json_string_ext(view, JSON_C_TO_STRING_PLAIN) : NULL;
    if (json) {
        jm_buffer_printf(out, "%s\n", json);
        const char *state = jm_json_text_or(jm_json_get(view, "job"), "state", "running");
        if (stamp.size > 0 && strcmp(state, "running") != 0 &&
            jm_monotonic_ns() - start_ns >= SLOW_NS)
            keep(node_dir, path, &stamp, json);
    }
    if ((view && !json) || out->failed)
        rc = jm_fail(err, -ENOMEM, "no memory for the job's view");
    json_object_put(view);
    jm_buffer_free(&stamp);
    return rc;
}

void jm_kept_view_forget(const char *node_dir, const char *job_id)
{
    char path[PATH_MAX];
    if (path_of(node_dir, job_id, path) == 0)
        unlink(path);
}
