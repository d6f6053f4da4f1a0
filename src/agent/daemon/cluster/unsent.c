#include "agent/daemon/cluster/unsent.h"

#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "agent/daemon/cluster/notes.h"
#include "base/file.h"
#include "base/text.h"
#include "store/relayed.h"

#define TITLE "jobmeter-unsent "
#define HEADER TITLE "1\n"
#define MAX_BYTES ((size_t)256 << 20)

void jm_unsent_add(struct jm_buffer *list, const char *job_id, const char *name)
{
    if (list->size == 0)
        jm_buffer_printf(list, HEADER);
    jm_wire_put_text(list, job_id);
    jm_wire_put_text(list, name);
}

static int find_path(const char *node_dir, char path[PATH_MAX], struct jm_error *err)
{
    int rc = jm_path(path, PATH_MAX, "%s/unsent", node_dir);
    return rc < 0 ? jm_fail(err, rc, "the state folder's path is too long") : 0;
}

int jm_unsent_save(const char *node_dir, const struct jm_buffer *list, struct jm_error *err)
{
    char path[PATH_MAX];
    int rc = list->failed ? jm_fail(err, -ENOMEM, "no memory") : find_path(node_dir, path, err);
    if (rc < 0)
        return rc;
    if (list->size > 0)
        return jm_replace_file(path, list->data, list->size, 0600, err);
    return unlink(path) < 0 && errno != ENOENT ? jm_fail_errno(err, "cannot remove %s", path) : 0;
}

static int read_list(const struct jm_buffer *list,
                     void (*visit)(void *context, const char *job_id, const char *name),
                     void *context)
{
    const char *text = jm_buffer_text(list);
    if (!jm_starts_with(text, HEADER))
        return jm_starts_with(text, TITLE) && strtol(text + sizeof TITLE - 1, NULL, 10) > 1
                   ? -ENOTSUP
                   : -EBADMSG;
    struct jm_wire wire = jm_wire_open(jm_span_of(list));
    for (wire.at += sizeof HEADER - 1; jm_wire_has_more(&wire);) {
        const char *job_id = jm_wire_text(&wire, JM_NOTE_JOB_ID_MAX);
        const char *name = jm_wire_text(&wire, NAME_MAX);
        if (!job_id[0] || !jm_is_relayable_name(name))
            return -EBADMSG;
        visit(context, job_id, name);
    }
    return 0;
}

int jm_unsent_load(const char *node_dir,
                   void (*visit)(void *context, const char *job_id, const char *name),
                   void *context, struct jm_error *err)
{
    char path[PATH_MAX];
    struct jm_buffer list = {0};
    int rc = find_path(node_dir, path, err);
    if (rc == 0 && (rc = jm_read_file(path, MAX_BYTES, &list, err)) >= 0 &&
        (rc = read_list(&list, visit, context)) < 0)
        jm_error_set(err, "%.400s %s", path,
                     rc == -ENOTSUP ? "is from a newer jobmeter" : "is damaged");
    jm_buffer_free(&list);
    return rc == -ENOENT ? 0 : rc;
}
