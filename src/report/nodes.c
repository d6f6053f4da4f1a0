#include "report/nodes.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/map.h"
#include "formats/units.h"
#include "report/layout.h"

#define INDENT_MAX 24

struct row {
    struct json_object *node;
    const char *name;
    struct row *first_child, *next; /* By name. */
    bool drawn;
};

static bool is_up(struct json_object *node)
{
    return json_object_get_boolean(jm_json_get(node, "up"));
}

static void add_cells(struct jm_table *table, struct json_object *node, double now)
{
    double silence = now - jm_json_number(node, "last_seen");
    double size = jm_json_number(node, "memory_size_bytes");
    if (is_up(node))
        jm_table_add(table, "up");
    else if (isnan(silence))
        jm_table_add(table, "down");
    else
        jm_table_printf(table, "down, seen %s ago", jm_duration(fmax(silence, 0)).text);
    jm_table_add(table, jm_percent(jm_json_number(node, "cpu_busy_ratio")).text);
    jm_table_add(table, jm_percent(1 - jm_json_number(node, "memory_available_bytes") / size).text);
    jm_table_add(table, jm_rough(jm_json_number(node, "load1")).text);
    jm_table_add(table, jm_amount(jm_json_number(node, "running_jobs")).text);
}

static void add_row(struct jm_table *table, const struct row *row, size_t depth, double now)
{
    int indent = 2 * depth < INDENT_MAX ? 2 * (int)depth : INDENT_MAX;
    jm_table_printf(table, "%*s%s", indent, "", row->name);
    add_cells(table, row->node, now);
}

/* Depth first. `path` has room for every row, since a list may be a chain, or go round. */
static void add_subtree(struct jm_table *table, struct row *top, struct row **path, double now)
{
    size_t depth = 0;
    for (struct row *row = top; row || depth > 0;) {
        if (!row) {
            row = path[--depth];
            row = depth > 0 ? row->next : NULL;
        } else if (row->drawn) {
            row = depth > 0 ? row->next : NULL;
        } else {
            row->drawn = true;
            add_row(table, row, depth, now);
            path[depth++] = row;
            row = row->first_child;
        }
    }
}

static int by_name(const void *a, const void *b)
{
    return strverscmp(((const struct row *)a)->name, ((const struct row *)b)->name);
}

static struct row *parent_of(const struct jm_map *by_names, const struct row *row)
{
    const char *name = jm_json_text(row->node, "parent");
    return name ? jm_map_get(by_names, name, strlen(name)) : NULL;
}

static int add_rows(struct jm_table *table, struct row *rows, struct row **path, size_t count,
                    double now)
{
    struct jm_map names = {0};
    int rc = 0;
    qsort(rows, count, sizeof *rows, by_name);
    for (size_t i = 0; i < count && rc == 0; i++)
        rc = jm_map_put(&names, rows[i].name, strlen(rows[i].name), &rows[i]);
    for (size_t i = count; i-- > 0;) {
        struct row *parent = parent_of(&names, &rows[i]);
        if (parent) {
            rows[i].next = parent->first_child;
            parent->first_child = &rows[i];
        }
    }
    for (size_t i = 0; i < count; i++)
        if (!parent_of(&names, &rows[i]))
            add_subtree(table, &rows[i], path, now);
    /* Nodes that are down keep their last parents, which may make a ring. */
    for (size_t i = 0; i < count; i++)
        add_subtree(table, &rows[i], path, now);
    jm_map_free(&names);
    return rc;
}

static void add_summary(struct jm_buffer *out, struct json_object *list, size_t count, size_t up)
{
    struct jm_buffer text = {0};
    const char *root = jm_json_text(list, "root_url");
    const char *parent = jm_json_text(jm_json_at(jm_json_get(list, "nodes"), 0), "parent");
    if (root)
        jm_buffer_printf(&text, "This is a member, %s%s. Its root, %s, lists every node.",
                         parent ? "under " : "with no parent yet", parent ? parent : "", root);
    else
        jm_buffer_printf(&text, "%zu of %zu node%s up.%s", up, count, jm_plural((double)count),
                         up < count ? " A node that is down shows its last figures." : "");
    jm_add_wrapped(out, "", 0, &text, 0);
    jm_drop_scratch(out, &text);
}

void jm_nodes_text(struct json_object *list, double now, struct jm_buffer *out)
{
    static const char *const titles[] = {"NODE", "STATE", "CPU", "MEMORY", "LOAD", "JOBS", NULL};
    struct json_object *nodes = jm_json_get(list, "nodes");
    size_t count = jm_json_length(nodes), up = 0;
    if (count == 0) {
        jm_buffer_add(out, "No daemon has used this state folder. To ask one, give --url.\n");
        return;
    }
    struct row *rows = calloc(count, sizeof *rows), **path = calloc(count, sizeof(struct row *));
    struct jm_table table = {.align = "llrrrr", .cut = JM_CUT_MIDDLE};
    for (size_t i = 0; titles[i]; i++)
        jm_table_add(&table, titles[i]);
    for (size_t i = 0; rows && i < count; i++) {
        struct json_object *node = jm_json_at(nodes, i);
        rows[i] = (struct row){.node = node, .name = jm_json_text_or(node, "name", "?")};
        up += is_up(node);
    }
    out->failed |= !rows || !path || add_rows(&table, rows, path, count, now) < 0;
    jm_table_print(&table, out);
    add_summary(out, list, count, up);
    free(rows);
    free(path);
}
