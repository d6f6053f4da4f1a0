#include "store/node_list.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"
#include "formats/json.h"
#include "job/paths.h"

#define FILE_NAME "nodes.json"
#define VERSION 1
#define MAX_BYTES ((size_t)256 << 20)

void jm_node_list_encode(struct json_object *list, struct jm_buffer *out)
{
    jm_json_put_number(list, "version", VERSION);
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
    if (jm_json_number(list, "version") > VERSION)
        rc = jm_fail(err, -ENOTSUP, "a newer jobmeter wrote %s", path);
    else if (jm_json_length(jm_json_get(list, "nodes")) == 0)
        rc = jm_fail(err, -EBADMSG, "%s is damaged", path);
    if (rc < 0)
        json_object_put(list);
    else
        *out = list;
    return rc;
}
