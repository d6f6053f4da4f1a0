/* The smaller parsers: values of flags, command lines, programs, and what schedulers answer. */
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collect/kube/object.h"
#include "collect/kube/pick.h"
#include "formats/base64.h"
#include "formats/command_line.h"
#include "formats/duration.h"
#include "formats/elf.h"
#include "formats/host_list.h"
#include "formats/loader_cache.h"
#include "formats/percent.h"
#include "formats/quantity.h"
#include "formats/snappy.h"
#include "formats/squeue.h"
#include "formats/timestamp.h"
#include "fuzz/targets.h"

static void parse_values(const char *text)
{
    double number;
    bool on;
    if (jm_duration_parse(text, &number, NULL) == 0)
        assert_true(number >= 0);
    jm_timestamp_parse(text, &number, NULL);
    jm_count_parse(text, &number, NULL);
    jm_size_parse(text, &number, NULL);
    jm_switch_parse(text, &on, NULL);
    jm_squeue_stop_reason(text, (struct jm_squeue_attempt){"7", 0, 1});
    struct jm_buffer hosts = {0};
    assert_true(jm_host_list_expand(text, 1000, &hosts) <= 1000);
    jm_buffer_free(&hosts);
}

static void split_command(char *text)
{
    char *words[128] = {0}, *env[] = {NULL};
    for (size_t i = 0; text && i + 1 < JM_COUNT(words); i++)
        words[i] = strsep(&text, " ");
    struct jm_command_line line;
    jm_command_line_split(words, &line);
    jm_command_line_ranks(&line, env);
    jm_command_line_may_leave(&line, env);
}

static void decode(const char *data, size_t size)
{
    char text[64];
    struct jm_buffer out = {0};
    jm_percent_decode(text, sizeof text, data, size);
    jm_base64_decode(data, size, &out);
    jm_snappy_expand(data, size, 1 << 16, &out, NULL);
    jm_buffer_free(&out);
}

static bool read_range(void *context, uint64_t offset, void *bytes, size_t size)
{
    const struct jm_buffer *file = context;
    if (offset > file->size || size > file->size - offset)
        return false;
    memcpy(bytes, file->data + offset, size);
    return true;
}

static void read_program(struct jm_buffer *file)
{
    struct jm_elf elf;
    struct jm_elf_source source = {read_range, file};
    jm_elf_read(source, &elf);
    jm_elf_free(&elf);
    jm_elf_defines(source, JM_ELF_ALL, "MPI_Init");
    for (size_t cursor = 0; jm_loader_cache_next(file, "libc.so.6", &cursor);)
        continue;
}

static void read_kube_object(const char *data, size_t size)
{
    static const struct jm_yaml nothing;
    static struct jm_kube_schema schema = {.pool_labels = &nothing};
    size_t line;
    if (!schema.resources.count)
        assert_int_equal(jm_kube_resources_make(&nothing, &schema.resources, &line, NULL), 0);
    struct jm_kube_object object;
    for (size_t i = 0; i < schema.resources.count; i++)
        jm_kube_object_read(&schema, &schema.resources.items[i], jm_pick_whole(data, size),
                            &object);
}

void fuzz_words(const char *data, size_t size)
{
    struct jm_buffer file = {fuzz_text(data, size), size, size + 1, false};
    decode(data, size);
    read_kube_object(data, size);
    read_program(&file);
    parse_values(file.data);
    split_command(file.data);
    jm_buffer_free(&file);
}
