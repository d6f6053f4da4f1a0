#include "collect/push/packing.h"

#include <endian.h>
#include <math.h>

#include "base/text.h"
#include "base/varint.h"

void jm_gw_put_count(struct jm_buffer *out, uint64_t count)
{
    jm_varint_add(out, count);
}

void jm_gw_put_word(struct jm_buffer *out, uint64_t word)
{
    word = htole64(word);
    jm_buffer_append(out, &word, sizeof word);
}

/* To or from little-endian. */
static void copy_words(void *to, const void *from, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        uint64_t word;
        memcpy(&word, (const char *)from + 8 * i, 8);
        word = htole64(word);
        memcpy((char *)to + 8 * i, &word, 8);
    }
}

void jm_gw_put_doubles(struct jm_buffer *out, const double *values, size_t count)
{
    char *room = jm_buffer_reserve(out, 8 * count);
    if (!room)
        return;
    copy_words(room, values, count);
    jm_buffer_commit(out, 8 * count);
}

void jm_gw_put_bytes(struct jm_buffer *out, struct jm_gw_bytes bytes)
{
    jm_gw_put_count(out, bytes.size);
    jm_buffer_append(out, bytes.at, bytes.size);
}

void jm_gw_put_text(struct jm_buffer *out, const char *text)
{
    jm_gw_put_bytes(out, (struct jm_gw_bytes){text ? text : "", text ? strlen(text) + 1 : 0});
}

static const char *take(struct jm_gw_reader *in, size_t size)
{
    if (in->failed || size > in->rest.size) {
        in->failed = true;
        return NULL;
    }
    const char *at = in->rest.at;
    in->rest = (struct jm_gw_bytes){at + size, in->rest.size - size};
    return at;
}

uint64_t jm_gw_take_count(struct jm_gw_reader *in, uint64_t most)
{
    uint64_t count = 0;
    const char *byte;
    for (unsigned shift = 0; shift < 64 && (byte = take(in, 1)); shift += 7) {
        count |= (uint64_t)(*byte & 0x7f) << shift;
        if (count > most)
            break;
        if (!(*byte & 0x80))
            return count;
    }
    in->failed = true;
    return 0;
}

uint64_t jm_gw_take_word(struct jm_gw_reader *in)
{
    uint64_t word = 0;
    const char *at = take(in, 8);
    if (at)
        copy_words(&word, at, 1);
    return word;
}

void jm_gw_take_doubles(struct jm_gw_reader *in, double *values, size_t count)
{
    const char *at = take(in, 8 * count);
    if (at)
        copy_words(values, at, count);
    else
        memset(values, 0, 8 * count);
}

double jm_gw_take_time(struct jm_gw_reader *in)
{
    double time = 0;
    jm_gw_take_doubles(in, &time, 1);
    in->failed |= !isfinite(time);
    return time;
}

struct jm_gw_bytes jm_gw_take_bytes(struct jm_gw_reader *in)
{
    size_t size = jm_gw_take_count(in, in->rest.size);
    const char *at = take(in, size);
    return at ? (struct jm_gw_bytes){at, size} : (struct jm_gw_bytes){"", 0};
}

static bool is_utf8(const char *text)
{
    uint32_t code_point;
    for (size_t size; *text; text += size)
        if (!(size = (unsigned char)*text < 0x80 ? 1 : jm_utf8_decode(text, &code_point)))
            return false;
    return true;
}

const char *jm_gw_take_text(struct jm_gw_reader *in)
{
    struct jm_gw_bytes text = jm_gw_take_bytes(in);
    if (text.size == 0)
        return NULL;
    in->failed |= strnlen(text.at, text.size) != text.size - 1 || !is_utf8(text.at);
    return in->failed ? NULL : text.at;
}

bool jm_gw_took_all(const struct jm_gw_reader *in)
{
    return !in->failed && in->rest.size == 0;
}

void jm_gw_pack_label(struct jm_buffer *out, struct jm_label label)
{
    jm_buffer_append(out, label.name, strlen(label.name) + 1);
    jm_buffer_append(out, label.value, strlen(label.value) + 1);
}

bool jm_gw_next_label(struct jm_gw_bytes *labels, struct jm_label *out)
{
    size_t name_size = labels->size ? strlen(labels->at) + 1 : 0;
    if (name_size >= labels->size)
        return false;
    *out = (struct jm_label){labels->at, labels->at + name_size};
    size_t size = name_size + strlen(out->value) + 1;
    *labels = (struct jm_gw_bytes){labels->at + size, labels->size - size};
    return true;
}

const char *jm_gw_label_value(struct jm_gw_bytes labels, const char *name)
{
    for (struct jm_label label; jm_gw_next_label(&labels, &label);)
        if (strcmp(label.name, name) == 0)
            return label.value;
    return NULL;
}

bool jm_gw_are_labels(struct jm_gw_bytes labels)
{
    if (labels.size > 0 && labels.at[labels.size - 1] != '\0')
        return false;
    const char *previous = "";
    size_t count = 0;
    for (struct jm_label label; jm_gw_next_label(&labels, &label); previous = label.name)
        if (++count > JM_LABELS_MAX || strcmp(previous, label.name) >= 0 ||
            !jm_is_label_name(label.name) || !is_utf8(label.value))
            return false;
    return labels.size == 0;
}

static size_t insert_label(struct jm_label *labels, size_t count, struct jm_label label)
{
    size_t place = count;
    int order = -1;
    while (place > 0 && (order = strcmp(labels[place - 1].name, label.name)) > 0)
        place--;
    if (order == 0)
        return count;
    for (size_t i = count; i > place; i--)
        labels[i] = labels[i - 1];
    labels[place] = label;
    return count + 1;
}

size_t jm_gw_shown_labels(struct jm_gw_bytes key, struct jm_gw_bytes own, struct jm_label *out)
{
    size_t count = 0;
    struct jm_label label;
    while (jm_gw_next_label(&key, &label))
        out[count++] = label;
    while (jm_gw_next_label(&own, &label))
        count = insert_label(out, count, label);
    return insert_label(out, count, (struct jm_label){"instance", ""});
}
