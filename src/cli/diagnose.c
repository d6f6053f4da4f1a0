#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "analysis/flight.h"
#include "base/array.h"
#include "base/file.h"
#include "cli/cli.h"
#include "formats/units.h"
#include "report/layout.h"

struct dump_file {
    const char *name;
    int32_t rank;
    time_t written;
};

struct reading {
    const char *dir;
    struct dump_file *files;
    struct jm_flight_dump *dumps;
    size_t file_count, dump_count;
    struct jm_findings findings;
};

static int by_rank_then_newest(const void *left, const void *right)
{
    const struct dump_file *a = left, *b = right;
    if (a->rank != b->rank)
        return a->rank < b->rank ? -1 : 1;
    return a->written != b->written ? (a->written > b->written ? -1 : 1) : strcmp(a->name, b->name);
}

static int add_file(struct reading *reading, const char *name)
{
    char path[PATH_MAX];
    struct stat status = {.st_mode = S_IFREG};
    int32_t rank = name[0] == '.' ? -1 : jm_flight_rank_of(name);
    if (rank < 0 || jm_path(path, sizeof path, "%s/%s", reading->dir, name) < 0 ||
        (stat(path, &status) == 0 && !S_ISREG(status.st_mode)))
        return 0;
    struct dump_file *file = JM_ARRAY_PUSH(reading->files, reading->file_count);
    if (file)
        *file = (struct dump_file){name, rank, status.st_mtime};
    return file ? 0 : -ENOMEM;
}

static int read_dump(struct reading *reading, const struct dump_file *file, struct jm_buffer *bytes,
                     struct jm_error *err)
{
    if (reading->dump_count && reading->dumps[reading->dump_count - 1].rank == file->rank)
        return jm_fail(err, -EEXIST, "another file, no older, is rank %d's dump", file->rank);
    char path[PATH_MAX];
    jm_path(path, sizeof path, "%s/%s", reading->dir, file->name);
    int rc = jm_read_file(path, JM_FLIGHT_MAX_BYTES, bytes, err);
    if (rc < 0)
        return rc;
    struct jm_flight_dump dump;
    rc = jm_flight_dump_read(jm_buffer_text(bytes), bytes->size, &dump, err);
    if (rc == 0 && !JM_ARRAY_PUSH(reading->dumps, reading->dump_count))
        rc = jm_fail(err, -ENOMEM, "no memory to read it");
    dump.rank = file->rank;
    if (rc == 0)
        reading->dumps[reading->dump_count - 1] = dump;
    else
        jm_flight_dump_free(&dump);
    return rc;
}

static void read_dumps(struct reading *reading)
{
    struct jm_buffer bytes = {0};
    if (reading->file_count)
        qsort(reading->files, reading->file_count, sizeof *reading->files, by_rank_then_newest);
    for (size_t i = 0; i < reading->file_count; i++) {
        struct jm_error err;
        if (read_dump(reading, &reading->files[i], &bytes, &err) < 0)
            jm_findings_add_unchecked(&reading->findings, reading->files[i].name, err.message);
    }
    jm_buffer_free(&bytes);
}

static void add_paragraph(struct jm_buffer *out, const char *label, size_t indent, const char *text)
{
    struct jm_buffer copy = {0};
    jm_buffer_add(&copy, text);
    jm_add_wrapped(out, label, indent, &copy, 0);
    jm_drop_scratch(out, &copy);
}

static void add_text(const struct reading *reading, struct jm_buffer *out)
{
    const struct jm_findings *findings = &reading->findings;
    jm_buffer_printf(out, "Read the dump%s of %zu rank%s.%s\n",
                     jm_plural((double)reading->dump_count), reading->dump_count,
                     jm_plural((double)reading->dump_count),
                     findings->count ? "" : " No hang: none of them is waiting for another.");
    for (size_t i = 0; i < findings->count; i++) {
        jm_buffer_add_char(out, '\n');
        add_paragraph(out, "Hang: ", 2, jm_buffer_text(&findings->items[i]->title));
        add_paragraph(out, "  ", 2, jm_buffer_text(&findings->items[i]->evidence));
        add_paragraph(out, "  ", 2, jm_buffer_text(&findings->items[i]->advice));
    }
    struct jm_buffer line = {0};
    for (size_t i = 0; i < findings->unchecked_count; i++) {
        jm_buffer_add(out, i ? "" : "\nNot checked\n");
        jm_buffer_printf(&line, "%s: %s", jm_buffer_text(&findings->unchecked[i].what),
                         jm_buffer_text(&findings->unchecked[i].why));
        jm_add_wrapped(out, "  ", 2, &line, 0);
    }
    jm_drop_scratch(out, &line);
}

static void add_json(const struct reading *reading, struct jm_buffer *out)
{
    struct json_object *root = json_object_new_object();
    jm_put_findings(jm_json_put_array(root, "findings"), &reading->findings);
    jm_put_unchecked(jm_json_put_array(root, "unchecked"), &reading->findings);
    jm_json_drop_if_empty(root, "unchecked");
    jm_json_write(root, out);
    out->failed |= jm_json_status() < 0;
    json_object_put(root);
}

static int conclude(const struct jm_args *args, struct reading *reading)
{
    const struct jm_findings *findings = &reading->findings;
    bool json = jm_flag(args, "json");
    for (size_t i = 0; i < findings->unchecked_count && (json || !reading->dump_count); i++)
        jm_cli_warn("%s: %s", jm_buffer_text(&findings->unchecked[i].what),
                    jm_buffer_text(&findings->unchecked[i].why));
    if (!reading->dump_count)
        return jm_cli_fail("%s holds no flight-recorder dump that can be read; a dump's name ends "
                           "with its rank, as in nccl_trace_rank_3 or rank03.json",
                           reading->dir);
    if (jm_flight_diagnose(reading->dumps, reading->dump_count, &reading->findings) < 0)
        return jm_cli_fail("no memory");
    struct jm_buffer out = {0};
    (json ? add_json : add_text)(reading, &out);
    return jm_cli_print(&out);
}

static int diagnose_main(const struct jm_args *args)
{
    struct reading reading = {.dir = args->operands[0]};
    struct dirent **entries;
    int count = scandir(reading.dir, &entries, NULL, NULL), rc = 0;
    if (count < 0)
        return jm_cli_fail("cannot read the folder %s: %s", reading.dir, strerror(errno));
    for (int i = 0; i < count && rc == 0; i++)
        rc = add_file(&reading, entries[i]->d_name);
    read_dumps(&reading);
    int status = rc < 0 ? jm_cli_fail("no memory") : conclude(args, &reading);
    for (size_t i = 0; i < reading.dump_count; i++)
        jm_flight_dump_free(&reading.dumps[i]);
    while (count > 0)
        free(entries[--count]);
    free(entries);
    free(reading.files);
    free(reading.dumps);
    jm_findings_free(&reading.findings);
    return status;
}

const struct jm_command jm_command_diagnose = {
    .name = "diagnose",
    .usage = "DIR [--json]",
    .summary = "Name the rank that hung a PyTorch job, from flight-recorder dumps",
    .details = "DIR holds one dump for each rank, as JSON or a pickle, with a name that ends in\n"
               "the rank. Nothing in a pickle is run.",
    .flags = (const struct jm_flag[]){{"json", 0, NULL, "print the findings as JSON"}, {0}},
    .min_operands = 1,
    .max_operands = 1,
    .main = diagnose_main,
};
