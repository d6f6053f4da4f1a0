#include "collect/push/forms.h"

#include <stdlib.h>

#include "collect/push/shapes.h"

#define ABSENT UINT32_MAX

struct jm_gw_form {
    struct jm_gw_node node;
    uint64_t fingerprint[2];
    struct jm_gw_shape *shape;
    size_t number_count;
    uint32_t sources[]; /* For each of the shape's values, which of the body's numbers it is. */
};

static uint64_t fold(uint64_t a, uint64_t b)
{
#ifdef __SIZEOF_INT128__
    __extension__ unsigned __int128 product = (unsigned __int128)a * b;
    return (uint64_t)product ^ (uint64_t)(product >> 64);
#else
    return a * b ^ ((a >> 32) * (b >> 32) + ((a >> 32) * (uint32_t)b >> 32) +
                    ((uint32_t)a * (b >> 32) >> 32));
#endif
}

/* Keeping each text would double a series' memory. 128 bits do not collide by chance, and the
 * secrets, which never leave the process, keep a client from aiming at another's form. */
static void fingerprint(const uint64_t secrets[4], char *text, size_t size, uint64_t out[2])
{
    uint64_t words[2], a = secrets[2] + size, b = secrets[3] - size;
    memset(text + size, 0, sizeof words);
    for (size_t at = 0; at < size; at += sizeof words) {
        memcpy(words, text + at, sizeof words);
        a = fold(words[0] ^ secrets[0], words[1] ^ a);
        b = fold(words[1] ^ secrets[1], words[0] ^ b);
    }
    out[0] = a;
    out[1] = b;
}

static bool add_number(struct jm_buffer *numbers, const char *body, const char *at, const char *end)
{
    struct jm_body_number number = {.offset = (size_t)(at - body)};
    if (!jm_sample_scan(at, end, &number.value) ||
        (numbers->size + sizeof number >= numbers->capacity &&
         !jm_buffer_reserve(numbers, sizeof number)))
        return false;
    memcpy(numbers->data + numbers->size, &number, sizeof number);
    numbers->size += sizeof number;
    return true;
}

static bool split_text(const struct jm_push *push, struct jm_buffer *skeleton,
                       struct jm_buffer *numbers)
{
    char *room = jm_buffer_reserve(skeleton, push->body_size + 1), *to = room;
    if (!room)
        return false;
    const char *at = push->body, *body_end = at + push->body_size;
    if (push->body_size >= 3 && memcmp(at, "\xef\xbb\xbf", 3) == 0)
        at += 3;
    while (at < body_end) {
        const char *newline = memchr(at, '\n', (size_t)(body_end - at));
        const char *end = newline ? newline : body_end;
        end -= end > at && end[-1] == '\r';
        const char *text_end = end;
        if (end > at && *at != '#') {
            while (text_end > at && text_end[-1] != ' ' && text_end[-1] != '\t')
                text_end--;
            if (text_end == at || !add_number(numbers, push->body, text_end, end))
                return false;
        }
        to = mempcpy(to, at, (size_t)(text_end - at));
        *to++ = '\n';
        at = newline ? newline + 1 : body_end;
    }
    jm_buffer_commit(skeleton, (size_t)(to - room));
    return true;
}

bool jm_gw_scan_body(struct jm_gateway *gateway, const struct jm_push *push, struct jm_gw_scan *out)
{
    struct jm_buffer *skeleton = &gateway->scratch.definition, *numbers = &gateway->scratch.numbers;
    if (push->format == JM_WIRE_OPENMETRICS || push->body_size == 0)
        return false;
    jm_buffer_truncate(numbers, 0);
    jm_buffer_truncate(skeleton, 0);
    /* The key's names decide which of the body's labels are overridden. */
    for (size_t i = 0; i < push->key_count; i++)
        jm_buffer_append(skeleton, push->key[i].name, strlen(push->key[i].name) + 1);
    jm_buffer_add_char(skeleton, (char)push->format);
    bool is_split = push->format == JM_WIRE_TEXT
                        ? split_text(push, skeleton, numbers)
                        : jm_protobuf_split(push->body, push->body_size, skeleton, numbers);
    if (!is_split || !jm_buffer_reserve(skeleton, 2 * sizeof(uint64_t)))
        return false;
    fingerprint(gateway->secrets, skeleton->data, skeleton->size, out->fingerprint);
    out->numbers = (const struct jm_body_number *)numbers->data;
    out->count = numbers->size / sizeof *out->numbers;
    return out->count > 0;
}

bool jm_gw_form_recall(struct jm_gateway *gateway, const struct jm_gw_scan *scan,
                       struct jm_gw_change *change)
{
    struct jm_gw_form *form = NULL;
    while ((form = jm_gw_table_match(&gateway->forms, (uint32_t)scan->fingerprint[0], form)))
        if (memcmp(form->fingerprint, scan->fingerprint, sizeof form->fingerprint) == 0 &&
            form->number_count == scan->count)
            break;
    double *values;
    if (!form ||
        !(values = jm_gw_room(&gateway->scratch.values, form->shape->width, sizeof *values)))
        return false;
    for (size_t i = 0; i < form->shape->width; i++)
        values[i] = form->sources[i] == ABSENT ? 0 : scan->numbers[form->sources[i]].value;
    change->form = jm_gw_form_share(form);
    change->shape = form->shape;
    change->shape->node.refs++;
    change->values = values;
    return true;
}

static int compare_offset(const void *offset, const void *number)
{
    size_t a = *(const uint32_t *)offset, b = ((const struct jm_body_number *)number)->offset;
    return (a > b) - (a < b);
}

void jm_gw_form_learn(struct jm_gateway *gateway, const struct jm_gw_scan *scan,
                      const uint32_t *offsets, struct jm_gw_change *change)
{
    struct jm_gw_shape *shape = change->shape;
    struct jm_gw_form *form = shape ? malloc(sizeof *form + shape->width * sizeof(uint32_t)) : NULL;
    if (!form)
        return;
    *form = (struct jm_gw_form){.node.refs = 1, .shape = shape, .number_count = scan->count};
    for (size_t i = 0; i < shape->width; i++) {
        const struct jm_body_number *number =
            bsearch(&offsets[i], scan->numbers, scan->count, sizeof *number, compare_offset);
        if (!number && offsets[i]) {
            free(form);
            return;
        }
        form->sources[i] = number ? (uint32_t)(number - scan->numbers) : ABSENT;
    }
    /* A number that the parser did not take for a value may be part of a help text. */
    size_t taken = 0;
    for (size_t i = 0; i < shape->width; i++)
        taken += form->sources[i] != ABSENT;
    if (taken != scan->count) {
        free(form);
        return;
    }
    memcpy(form->fingerprint, scan->fingerprint, sizeof form->fingerprint);
    shape->node.refs++;
    jm_gw_table_add(&gateway->forms, &form->node, (uint32_t)scan->fingerprint[0]);
    change->form = form;
}

struct jm_gw_form *jm_gw_form_share(struct jm_gw_form *form)
{
    if (form)
        form->node.refs++;
    return form;
}

void jm_gw_form_release(struct jm_gateway *gateway, struct jm_gw_form *form)
{
    if (!form || --form->node.refs > 0)
        return;
    jm_gw_table_remove(&gateway->forms, &form->node);
    jm_gw_shape_release(gateway, form->shape);
    free(form);
}
