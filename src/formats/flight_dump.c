#include "formats/flight_dump.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/json_scan.h"
#include "formats/pickle.h"

#define MAX_GROUPS 4096

struct entry {
    struct jm_scanned group, pg_id, name, state, retired, is_p2p, frames, sizes, types, created;
    struct jm_scanned collective_seq, p2p_seq, seq; /* Before version 2, there was only the last. */
};

static struct jm_json_scan inside(struct jm_scanned value)
{
    return jm_json_scan_open(value.text ? value.text : "", value.size);
}

/* An object's member, or with "" an array's first item; a null if there is none. */
static struct jm_scanned member(struct jm_scanned object, const char *name)
{
    struct jm_scanned key, value;
    for (struct jm_json_scan scan = inside(object); jm_json_scan_next(&scan, &key, &value);)
        if (jm_scanned_is(&key, name))
            return value;
    return (struct jm_scanned){.text = ""};
}

/* -1 unless it is a number from 0 to `most`. */
static int64_t whole(struct jm_scanned value, double most)
{
    double number = jm_scanned_number(&value);
    return number >= 0 && number <= most ? (int64_t)number : -1;
}

static int find_group(struct jm_flight_dump *dump, struct jm_scanned name,
                      struct jm_flight_group **out)
{
    char text[sizeof dump->groups->name];
    jm_scanned_copy(&name, text, sizeof text);
    for (size_t i = 0; i < dump->group_count; i++) {
        *out = &dump->groups[i];
        if (strcmp((*out)->name, text) == 0)
            return 0;
    }
    if (dump->group_count == MAX_GROUPS)
        return -EFBIG;
    if (!(*out = JM_ARRAY_PUSH(dump->groups, dump->group_count)))
        return -ENOMEM;
    memcpy((*out)->name, text, sizeof text);
    return 0;
}

/* The ranks are a list, or a string that spells one. */
static int read_config(struct jm_flight_dump *dump, struct jm_scanned name,
                       struct jm_scanned config)
{
    struct jm_flight_group *group;
    int rc = find_group(dump, name, &group);
    if (rc < 0)
        return rc;
    struct jm_scanned key, value = member(config, "desc");
    jm_scanned_copy(&value, group->description, sizeof group->description);
    struct jm_json_scan scan = inside(member(config, "ranks"));
    while (jm_json_scan_next(&scan, &key, &value)) {
        int64_t rank = whole(value, JM_FLIGHT_MAX_RANKS - 1);
        if (rank < 0 || group->member_count == JM_FLIGHT_MAX_RANKS)
            return -EFBIG;
        if (!JM_ARRAY_PUSH(group->members, group->member_count))
            return -ENOMEM;
        group->members[group->member_count - 1] = (int32_t)rank;
    }
    return 0;
}

static struct entry split_entry(struct jm_scanned object)
{
    struct entry entry;
    const struct {
        const char *key;
        struct jm_scanned *value;
    } fields[] = {
        {"process_group", &entry.group},
        {"pg_id", &entry.pg_id},
        {"profiling_name", &entry.name},
        {"state", &entry.state},
        {"retired", &entry.retired},
        {"is_p2p", &entry.is_p2p},
        {"frames", &entry.frames},
        {"input_sizes", &entry.sizes},
        {"input_dtypes", &entry.types},
        {"time_created_ns", &entry.created},
        {"collective_seq_id", &entry.collective_seq},
        {"p2p_seq_id", &entry.p2p_seq},
        {"seq_id", &entry.seq},
    };
    for (size_t i = 0; i < JM_COUNT(fields); i++)
        *fields[i].value = (struct jm_scanned){.text = ""};
    struct jm_scanned key, value;
    for (struct jm_json_scan scan = inside(object); jm_json_scan_next(&scan, &key, &value);)
        for (size_t i = 0; i < JM_COUNT(fields); i++)
            if (jm_scanned_is(&key, fields[i].key))
                *fields[i].value = value;
    return entry;
}

static bool needs_equal_inputs(const char *name)
{
    static const char *const names[] = {"all_reduce", "reduce", "broadcast", "_all_gather_base",
                                        "_reduce_scatter_base"};
    for (size_t i = 0; i < JM_COUNT(names); i++)
        if (strcmp(name, names[i]) == 0)
            return true;
    return false;
}

/* By the count of elements, since ranks may view the same buffer in different shapes. */
static void describe_shape(const struct entry *entry, struct jm_flight_op *op)
{
    struct jm_scanned key, size, type = member(entry->types, "");
    struct jm_json_scan scan = inside(member(entry->sizes, ""));
    double elements = 1;
    while (jm_json_scan_next(&scan, &key, &size))
        elements *= size.number;
    char type_name[24];
    jm_scanned_copy(&type, type_name, sizeof type_name);
    if (!scan.failed && isfinite(elements))
        snprintf(op->shape, sizeof op->shape, "%.15g %s", elements,
                 type_name[0] ? type_name : "elements");
}

/* The innermost frame of Python that is not PyTorch's own. */
static void describe_caller(const struct entry *entry, struct jm_flight_op *op)
{
    struct jm_scanned key, frame;
    for (struct jm_json_scan scan = inside(entry->frames);
         jm_json_scan_next(&scan, &key, &frame);) {
        char path[1024];
        struct jm_scanned file = member(frame, "filename");
        jm_scanned_copy(&file, path, sizeof path);
        if (jm_ends_with(path, ".py") && !strstr(path, "-packages/torch/") &&
            !strstr(path, "/torch/distributed/")) {
            snprintf(op->caller, sizeof op->caller, "%.80s:%d", jm_base_name(path),
                     (int)whole(member(frame, "line"), 1e9));
            return;
        }
    }
}

/* Names are like "nccl:all_reduce", "nccl:send 0->1" and "nccl:recv 1<-0". */
static struct jm_flight_op outline_op(const struct entry *entry, size_t order)
{
    struct jm_flight_op op = {.order = order, .peer = -1};
    char title[80];
    jm_scanned_copy(&entry->name, title, sizeof title);
    char *name = strchr(title, ':'), *peer = strstr(title, "->");
    name = name ? name + 1 : title;
    if (peer || (peer = strstr(title, "<-")))
        op.peer =
            (int32_t)whole((struct jm_scanned){JM_SCANNED_STRING, peer + 2, strlen(peer + 2), NAN},
                           JM_FLIGHT_MAX_RANKS);
    name[strcspn(name, " ")] = '\0';
    jm_copy_text(op.name, sizeof op.name, name);
    op.is_transfer = peer || entry->is_p2p.type == JM_SCANNED_TRUE;
    op.sequence = whole(op.is_transfer ? entry->p2p_seq : entry->collective_seq, 9e15);
    if (op.sequence < 0)
        op.sequence = whole(entry->seq, 9e15);
    op.started = jm_scanned_is(&entry->state, "started");
    double ns = jm_scanned_number(&entry->created);
    op.time = ns > 0 ? ns / 1e9 : NAN;
    return op;
}

/* The operations of a batch are never marked finished; only the entry that closes it is. */
static void close_earlier(struct jm_flight_group *group, const struct jm_flight_op *done)
{
    bool closes_batch = strcmp(done->name, "coalesced") == 0;
    for (size_t order = done->order; group->open_count; order--) {
        const struct jm_flight_op *last = &group->open[group->open_count - 1];
        bool is_same = last->is_transfer == done->is_transfer && last->sequence == done->sequence;
        if (!is_same && !(closes_batch && last->order + 1 == order))
            return;
        group->open_count--;
    }
}

static int group_of(struct jm_flight_dump *dump, const struct entry *entry,
                    struct jm_flight_group **out)
{
    struct jm_scanned key, name = entry->group, description = {.text = ""};
    struct jm_json_scan scan = inside(entry->group);
    if (entry->group.type == JM_SCANNED_ARRAY && jm_json_scan_next(&scan, &key, &name))
        jm_json_scan_next(&scan, &key, &description);
    int rc = find_group(dump, name.size ? name : entry->pg_id, out);
    if (rc == 0 && !(*out)->description[0])
        jm_scanned_copy(&description, (*out)->description, sizeof(*out)->description);
    return rc;
}

static int read_entry(struct jm_flight_dump *dump, struct jm_scanned object, size_t order,
                      bool is_last)
{
    struct entry entry = split_entry(object);
    struct jm_flight_op op = outline_op(&entry, order);
    struct jm_flight_group *group;
    int rc = op.sequence < 0 ? -EBADMSG : group_of(dump, &entry, &group);
    if (rc < 0)
        return rc;
    if (!op.is_transfer && op.sequence > group->entered)
        group->entered = op.sequence;
    bool completed = jm_scanned_is(&entry.state, "completed");
    /* Gloo's entries stay "scheduled". NCCL's are retired unfinished when they time out. */
    bool left = !completed && entry.retired.type == JM_SCANNED_TRUE && entry.name.size > 4 &&
                memcmp(entry.name.text, "gloo", 4) == 0;
    if (completed)
        close_earlier(group, &op);
    if (completed || (left && !is_last))
        return 0;
    if (needs_equal_inputs(op.name))
        describe_shape(&entry, &op);
    describe_caller(&entry, &op);
    struct jm_flight_op *slot =
        left ? &group->doubtful : JM_ARRAY_PUSH(group->open, group->open_count);
    if (slot)
        *slot = op;
    return slot ? 0 : -ENOMEM;
}

static int read_entries(struct jm_flight_dump *dump, struct jm_scanned entries,
                        struct jm_error *err)
{
    struct jm_scanned key, entry, next;
    struct jm_json_scan scan = inside(entries);
    bool more = jm_json_scan_next(&scan, &key, &next);
    for (size_t order = 0; more; order++) {
        entry = next;
        more = jm_json_scan_next(&scan, &key, &next);
        int rc = read_entry(dump, entry, order, !more);
        if (rc == -EBADMSG)
            return jm_fail(err, rc, "entry %zu has no sequence number", order + 1);
        if (rc < 0)
            return rc;
    }
    return 0;
}

static int read_json(const char *text, size_t size, struct jm_flight_dump *dump,
                     struct jm_error *err)
{
    struct jm_scanned key, value, entries = {.text = ""}, config = entries;
    struct jm_json_scan scan = jm_json_scan_open(text, size);
    while (jm_json_scan_next(&scan, &key, &value)) {
        if (jm_scanned_is(&key, "entries"))
            entries = value;
        if (jm_scanned_is(&key, "pg_config"))
            config = value;
    }
    if (scan.failed && scan.closer) {
        size_t column, line = jm_line_at(text, (size_t)(scan.at - text), &column);
        return jm_fail(err, -EBADMSG, "the JSON is damaged or cut short, from line %zu, column %zu",
                       line, column);
    }
    /* PyTorch's JSON leaves out a list of entries that is empty. */
    if (entries.type != JM_SCANNED_ARRAY && config.type != JM_SCANNED_OBJECT)
        return jm_fail(err, -ENOMSG, "it has neither entries nor pg_config, so it is no dump");
    int rc = 0;
    for (scan = inside(config); rc == 0 && jm_json_scan_next(&scan, &key, &value);)
        if (key.size)
            rc = read_config(dump, key, value);
    if (rc == 0)
        rc = read_entries(dump, entries, err);
    if (rc == -EFBIG)
        return jm_fail(err, rc, "it has over %d groups, or a rank that is not from 0 to %d",
                       MAX_GROUPS, JM_FLIGHT_MAX_RANKS - 1);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory to read it") : rc;
}

int jm_flight_dump_read(const char *bytes, size_t size, struct jm_flight_dump *out,
                        struct jm_error *err)
{
    *out = (struct jm_flight_dump){0};
    size_t start = size >= 3 && memcmp(bytes, "\xef\xbb\xbf", 3) == 0 ? 3 : 0, first = start;
    while (first < size && isspace((unsigned char)bytes[first]))
        first++;
    if (first == size)
        return jm_fail(err, -EBADMSG, "it is empty");
    if (bytes[first] == '{')
        return read_json(bytes + start, size - start, out, err);
    if (!bytes[0] || !strchr("\x80}(c", bytes[0]))
        return jm_fail(err, -ENOMSG, "it is neither a JSON object in UTF-8 nor a pickle");
    struct jm_buffer json = {0};
    int rc = jm_pickle_to_json(bytes, size, JM_FLIGHT_MAX_BYTES, &json, err);
    if (rc == 0)
        rc = read_json(jm_buffer_text(&json), json.size, out, err);
    jm_buffer_free(&json);
    return rc;
}

void jm_flight_dump_free(struct jm_flight_dump *dump)
{
    for (size_t i = 0; i < dump->group_count; i++) {
        free(dump->groups[i].members);
        free(dump->groups[i].open);
    }
    free(dump->groups);
    *dump = (struct jm_flight_dump){0};
}

int32_t jm_flight_rank_of(const char *file_name)
{
    const char *end = file_name + strlen(file_name);
    while (end > file_name && !isdigit((unsigned char)end[-1])) {
        const char *dot = memrchr(file_name, '.', (size_t)(end - file_name));
        end = dot ? dot : file_name;
    }
    const char *start = end;
    while (start > file_name && isdigit((unsigned char)start[-1]))
        start--;
    long rank = start < end ? strtol(start, NULL, 10) : -1;
    return rank < JM_FLIGHT_MAX_RANKS ? (int32_t)rank : -1;
}
