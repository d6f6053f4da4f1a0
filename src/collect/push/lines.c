#include "collect/push/lines.h"

/* Writes the packed label at `*from`, and a comma, and moves past it. */
static inline char *put_label(char *to, const char **from)
{
    const char *at = *from;
    while (*at)
        *to++ = *at++;
    *to++ = '=';
    *to++ = '"';
    for (char c; (c = *++at); *to++ = c) {
        if (c == '"' || c == '\\' || c == '\n') {
            *to++ = '\\';
            c = (char)(c == '\n' ? 'n' : c);
        }
    }
    *to++ = '"';
    *to++ = ',';
    *from = at + 1;
    return to;
}

static inline int compare_names(const char *a, const char *b)
{
    return *a != *b ? *a - *b : strcmp(a, b);
}

/* As jm_gw_shown_labels() orders them. A key's last label is never below its `job`, so the empty
 * `instance` finds its place before the labels run out. */
static char *put_labels(char *to, struct jm_gw_bytes key, struct jm_gw_bytes own)
{
    const char *key_end = key.at + key.size, *own_end = own.at + own.size;
    bool past_instance = false;
    while (key.at < key_end || own.at < own_end) {
        bool is_own = key.at == key_end || (own.at < own_end && compare_names(own.at, key.at) < 0);
        const char **next = is_own ? &own.at : &key.at;
        if (!past_instance) {
            int order = compare_names(*next, "instance");
            past_instance = order >= 0;
            if (order > 0)
                to = mempcpy(to, "instance=\"\",", sizeof "instance=\"\"," - 1);
        }
        to = put_label(to, next);
    }
    return to;
}

void jm_gw_write_part(const struct jm_gw_part *part, struct jm_buffer *out)
{
    const struct jm_gw_block *block = part->block;
    struct jm_gw_bytes key = jm_gw_key(part->group);
    size_t name_size = strlen(block->family->name);
    if (part->next)
        __builtin_prefetch(part->next);
    for (size_t i = 0; i < block->count; i++) {
        struct jm_gw_bytes own = jm_gw_labels(block->series[i]);
        size_t most = name_size + 2 * (key.size + own.size) + JM_SAMPLE_BYTES_MAX + 32;
        char *room = jm_buffer_reserve(out, most);
        if (!room)
            return;
        char *to = mempcpy(room, block->family->name, name_size);
        *to++ = '{';
        to = put_labels(to, key, own);
        to[-1] = '}';
        *to++ = ' ';
        to = jm_sample_put(to, part->values[i]);
        *to++ = '\n';
        jm_buffer_commit(out, (size_t)(to - room));
    }
}
