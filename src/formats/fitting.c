#include "formats/fitting.h"

#include <inttypes.h>
#include <string.h>
#include <strings.h>

#include "base/hash.h"

#define SUFFIX_BYTES 17
#define LABEL_NAME_BYTES_MAX 100

static void add_hash(struct jm_buffer *out, uint64_t hash)
{
    jm_buffer_printf(out, "_%016" PRIx64, hash);
}

void jm_shorten(struct jm_buffer *text, size_t start, size_t max_bytes)
{
    if (text->failed || text->size - start <= max_bytes)
        return;
    uint64_t hash = jm_hash(text->data + start, text->size - start, 0);
    size_t end = start + max_bytes - SUFFIX_BYTES;
    while (end > start && (text->data[end] & 0xC0) == 0x80)
        end--;
    jm_buffer_truncate(text, end);
    add_hash(text, hash);
}

void jm_add_plain_name(struct jm_buffer *out, const char *name, const char *allowed)
{
    for (; *name; name++) {
        char c = *name;
        bool plain = (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || (c >= '0' && c <= '9');
        jm_buffer_append(out, plain || strchr(allowed, c) ? name : "_", 1);
    }
}

static void add_label_name(struct jm_buffer *out, const char *name)
{
    if (!(*name >= 'a' && *name <= 'z') && !(*name >= 'A' && *name <= 'Z'))
        jm_buffer_add(out, "key_");
    jm_add_plain_name(out, name, "");
    for (size_t i = 0; i < out->size; i++)
        if (out->data[i] >= 'A' && out->data[i] <= 'Z')
            out->data[i] += 'a' - 'A';
}

static bool is_taken(const struct jm_label *labels, size_t count, size_t index, const char *name)
{
    for (size_t i = 0; i < count; i++)
        if (i != index && strcasecmp(labels[i].name, name) == 0)
            return true;
    return false;
}

void jm_fit_label_name(const struct jm_label *labels, size_t count, size_t index,
                       struct jm_buffer *out)
{
    const char *name = labels[index].name;
    jm_buffer_truncate(out, 0);
    add_label_name(out, name);
    const char *fitted = jm_buffer_text(out);
    if (strcmp(fitted, name) != 0 &&
        (is_taken(labels, count, index, fitted) || is_taken(labels, count, index, name)))
        add_hash(out, jm_hash_text(name, 0));
    jm_shorten(out, 0, LABEL_NAME_BYTES_MAX);
}
