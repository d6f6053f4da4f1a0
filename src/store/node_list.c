#include "store/node_list.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"
#include "formats/json.h"
#include "job/paths.h"
#include "store/archive_folder.h"

#define FILE_NAME "nodes.json"
#define VERSION 1
#define MAX_BYTES ((size_t)256 << 20)

void jm_node_list_encode(struct json_object *list, struct jm_buffer *out)
{
    jm_json_put_number(list, "format", VERSION);
    jm_json_write(list, out);
    json_object_put(list);
    out->failed |= jm_json_status() < 0;
}

int jm_node_list_write(const char *node_dir, const struct jm_buffer *text, struct jm_error *err)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/" FILE_NAME, node_dir) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    return jm_replace_file(path, text->data, text->size, 0600, err);
}

int jm_node_list_read(const char *node_dir, struct json_object **out, struct jm_error *err)
{
    char path[PATH_MAX];
    if (jm_path(path, sizeof path, "%s/" FILE_NAME, node_dir) < 0)
        return jm_fail(err, -ENAMETOOLONG, "the state folder's path is too long");
    struct jm_buffer text = {0};
    int rc = jm_read_file(path, MAX_BYTES, &text, err);
    struct json_object *list = rc < 0 ? NULL : json_tokener_parse(jm_buffer_text(&text));
    jm_buffer_free(&text);
    if (rc < 0)
        return rc;
    if (jm_json_number(list, "format") > VERSION)
        rc = jm_fail(err, -ENOTSUP, "a newer jobmeter wrote %s", path);
    else if (jm_json_length(jm_json_get(list, "nodes")) == 0)
        rc = jm_fail(err, -EBADMSG, "%s is damaged", path);
    if (rc < 0)
        json_object_put(list);
    else
        *out = list;
    return rc;
}

static bool is_running(const char *node_dir)
{
    char path[PATH_MAX];
    int fd = jm_path(path, sizeof path, "%s/lock", node_dir);
    if (fd < 0 || (fd = open(path, O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK)) < 0)
        return false;
    bool is_locked = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
    close(fd);
    return is_locked;
}

static void set_up(struct json_object *node, bool up)
{
    jm_json_put(node, "up", json_object_new_boolean(up));
    jm_json_put(node, "stale", json_object_new_boolean(!up));
}

struct gathering {
    struct json_object *nodes;
    struct json_object *listed; /* Its keys are the folders of those that are in `nodes`. */
};

static void add_tree(struct gathering *all, struct json_object *nodes, bool running)
{
    for (size_t i = 0; i < jm_json_length(nodes); i++) {
        struct json_object *node = jm_json_at(nodes, i);
        struct jm_buffer folder = {0};
        jm_add_file_name(&folder, jm_json_text_or(node, "name", ""), JM_FOLDER_NAME_MAX);
        if (jm_json_text(node, "name") && !jm_json_get(all->listed, jm_buffer_text(&folder))) {
            jm_json_put_number(all->listed, jm_buffer_text(&folder), 1);
            if (!running)
                set_up(node, false);
            jm_json_put(all->nodes, NULL, json_object_get(node));
        }
        jm_buffer_free(&folder);
    }
}

static void add_lone(struct gathering *all, const char *folder, bool running)
{
    struct jm_buffer name = {0};
    for (const char *at = folder; *at; at++) {
        bool escaped =
            at[0] == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2]);
        if (escaped)
            jm_buffer_add_char(&name, (char)strtol((char[]){at[1], at[2], 0}, NULL, 16));
        else
            jm_buffer_add_char(&name, *at);
        at += escaped ? 2 : 0;
    }
    struct json_object *node = jm_json_put_object(all->nodes, NULL);
    jm_json_put_text(node, "name", jm_buffer_text(&name));
    if (node)
        json_object_object_add(node, "parent", NULL);
    set_up(node, running);
    if (running)
        jm_json_put_seconds(node, "last_seen", jm_unix_seconds());
    jm_buffer_free(&name);
}

/* In this order, so that a node is listed as the root that knows best has it. */
enum pass {
    RUNNING_ROOTS,
    STOPPED_ROOTS,
    OTHERS,
};

static int visit(struct gathering *all, enum pass pass, const char *node_dir, struct jm_error *err)
{
    const char *folder = jm_base_name(node_dir);
    if (jm_json_get(all->listed, folder))
        return 0;
    bool running = is_running(node_dir);
    if (pass != OTHERS && running != (pass == RUNNING_ROOTS))
        return 0;
    struct json_object *list = NULL;
    int rc = jm_node_list_read(node_dir, &list, err);
    if (rc == 0)
        add_tree(all, jm_json_get(list, "nodes"), running);
    else if (rc == -ENOENT && pass == OTHERS)
        add_lone(all, folder, running);
    json_object_put(list);
    return rc == -ENOENT || rc == -ENOTDIR ? 0 : rc;
}

int jm_stored_nodes(const char *state_dir, struct json_object *nodes, struct jm_error *err)
{
    char folder[PATH_MAX], node_dir[PATH_MAX];
    struct jm_names names = {0};
    int fd = jm_path(folder, sizeof folder, "%s/nodes", state_dir);
    if (fd < 0 || (fd = jm_folder_read(AT_FDCWD, folder, 0, &names)) < 0)
        return fd == -ENOENT ? 0 : jm_fail(err, fd, "cannot read %s: %s", folder, strerror(-fd));
    close(fd);
    struct gathering all = {nodes, json_object_new_object()};
    int first = 0;
    for (enum pass pass = RUNNING_ROOTS; pass <= OTHERS; pass++) {
        for (size_t i = 0; i < names.count; i++) {
            if (jm_path(node_dir, sizeof node_dir, "%s/%s", folder, names.items[i]) < 0)
                continue;
            int rc = visit(&all, pass, node_dir, first < 0 ? NULL : err);
            first = first < 0 ? first : rc;
        }
    }
    json_object_put(all.listed);
    jm_names_free(&names);
    return first;
}
