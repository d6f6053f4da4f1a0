/* The opcodes are those of Python's pickletools. */
#include "formats/pickle.h"

#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/json.h"

enum kind {
    NONE,
    BOOLEAN,
    INTEGER,
    REAL,
    TEXT,
    ESCAPED_TEXT, /* Protocol 0's: Latin-1, with \uXXXX for the rest. */
    LIST,
    DICT, /* Its items are keys and values in turn. */
};

/* Values refer to each other by index, so one that holds itself needs no care to free. */
struct value {
    enum kind kind;
    size_t count;
    union {
        int64_t integer;
        double real;
        const char *text;
        uint32_t *items;
    };
};

struct machine {
    const char *at, *end;
    struct value *values;
    uint32_t *stack, *marks, *memo; /* The memo holds indexes plus one. */
    size_t value_count, height, mark_count, memo_count;
    size_t held; /* Items, marks and memo slots, which count towards the limit too. */
    int rc;
};

static void fail(struct machine *m, int rc)
{
    m->rc = m->rc ? m->rc : rc;
}

static void append(struct machine *m, uint32_t **items, size_t *count, size_t item)
{
    uint32_t *slot =
        ++m->held <= 4 * JM_PICKLE_MAX_VALUES ? jm_array_push(items, count, sizeof *slot) : NULL;
    if (slot)
        *slot = (uint32_t)item;
    else
        fail(m, m->held > 4 * JM_PICKLE_MAX_VALUES ? -EFBIG : -ENOMEM);
}

static void push(struct machine *m, struct value value)
{
    if (m->value_count == JM_PICKLE_MAX_VALUES) {
        fail(m, -EFBIG);
    } else if (JM_ARRAY_PUSH(m->values, m->value_count)) {
        m->values[m->value_count - 1] = value;
        append(m, &m->stack, &m->height, m->value_count - 1);
    } else {
        fail(m, -ENOMEM);
    }
}

static const char *take(struct machine *m, uint64_t size)
{
    if (size > (uint64_t)(m->end - m->at)) {
        fail(m, -ENODATA);
        return NULL;
    }
    m->at += size;
    return m->at - size;
}

/* Little-endian, of at most eight bytes. */
static uint64_t take_unsigned(struct machine *m, size_t size)
{
    const char *bytes = take(m, size);
    uint64_t number = 0;
    while (bytes && size--)
        number = number << 8 | (unsigned char)bytes[size];
    return number;
}

static struct value take_signed(struct machine *m, uint64_t size)
{
    if (size > 8) {
        take(m, size);
        return (struct value){.kind = NONE};
    }
    uint64_t number = take_unsigned(m, size);
    if (size > 0 && size < 8 && number >> (8 * size - 1))
        number |= UINT64_MAX << 8 * size;
    return (struct value){.kind = INTEGER, .integer = (int64_t)number};
}

static struct value take_text(struct machine *m, size_t length_size)
{
    uint64_t size = take_unsigned(m, length_size);
    return (struct value){.kind = TEXT, .count = size, .text = take(m, size)};
}

static struct value take_line(struct machine *m)
{
    const char *newline = memchr(m->at, '\n', (size_t)(m->end - m->at));
    size_t size = (size_t)((newline ? newline : m->end) - m->at);
    return (struct value){.kind = ESCAPED_TEXT, .count = size, .text = take(m, size + 1)};
}

static struct value take_decimal(struct machine *m, enum kind kind)
{
    struct value line = take_line(m);
    char text[40] = "", *end = text;
    if (!line.text || line.count >= sizeof text)
        return (struct value){.kind = NONE};
    memcpy(text, line.text, line.count);
    struct value number = {.kind = kind};
    if (kind == REAL)
        number.real = strtod(text, &end);
    else
        number.integer = strtoll(text, &end, 10);
    if (end == text)
        fail(m, -EBADMSG);
    if (kind == INTEGER && (strcmp(text, "00") == 0 || strcmp(text, "01") == 0))
        number.kind = BOOLEAN;
    return number;
}

static struct value take_double(struct machine *m)
{
    uint64_t bits = __builtin_bswap64(take_unsigned(m, 8));
    struct value number = {.kind = REAL};
    memcpy(&number.real, &bits, sizeof bits);
    return number;
}

/* The stack's height below its top `count` values. */
static size_t below(struct machine *m, size_t count)
{
    if (count <= m->height)
        return m->height - count;
    fail(m, -EBADMSG);
    return 0;
}

static size_t pop_mark(struct machine *m)
{
    if (m->mark_count && m->marks[m->mark_count - 1] <= m->height)
        return m->marks[--m->mark_count];
    fail(m, -EBADMSG);
    return 0;
}

/* Moves the stack, from `base` up, into a container. */
static void pour(struct machine *m, size_t base, uint32_t container, enum kind kind)
{
    struct value *into = &m->values[container];
    if (into->kind != kind || (kind == DICT && (m->height - base) % 2))
        fail(m, -EBADMSG);
    for (size_t i = base; i < m->height && !m->rc; i++)
        append(m, &into->items, &into->count, m->stack[i]);
    m->height = base;
}

static void extend(struct machine *m, size_t base, enum kind kind)
{
    if (base == 0)
        fail(m, -EBADMSG);
    else
        pour(m, base, m->stack[base - 1], kind);
}

static void gather(struct machine *m, size_t base, enum kind kind)
{
    push(m, (struct value){.kind = kind});
    if (m->rc)
        return;
    uint32_t container = m->stack[--m->height];
    pour(m, base, container, kind);
    m->stack[m->height++] = container;
}

static void remember(struct machine *m, uint64_t slot)
{
    if (m->height == 0 || slot > JM_PICKLE_MAX_VALUES)
        fail(m, -EBADMSG);
    while (!m->rc && m->memo_count <= slot)
        append(m, &m->memo, &m->memo_count, 0);
    if (!m->rc && m->memo)
        m->memo[slot] = m->stack[m->height - 1] + 1;
}

static void recall(struct machine *m, uint64_t slot)
{
    if (m->memo && slot < m->memo_count && m->memo[slot])
        append(m, &m->stack, &m->height, m->memo[slot] - 1);
    else
        fail(m, -EBADMSG);
}

static bool read_scalar(struct machine *m, unsigned char opcode, struct value *out)
{
    /* clang-format off */
    switch (opcode) {
    case 'N': *out = (struct value){.kind = NONE}; break;
    case 0x88: case 0x89: *out = (struct value){.kind = BOOLEAN, .integer = opcode == 0x88}; break;
    case 'I': case 'L': *out = take_decimal(m, INTEGER); break;
    case 'F': *out = take_decimal(m, REAL); break;
    case 'G': *out = take_double(m); break;
    case 'J': *out = take_signed(m, 4); break;
    case 'K': case 'M':
        *out = (struct value){.kind = INTEGER,
                              .integer = (int64_t)take_unsigned(m, opcode == 'K' ? 1 : 2)};
        break;
    case 0x8a: *out = take_signed(m, take_unsigned(m, 1)); break;
    case 0x8b: *out = take_signed(m, take_unsigned(m, 4)); break;
    case 'U': case 'C': case 0x8c: *out = take_text(m, 1); break;
    case 'T': case 'B': case 'X': *out = take_text(m, 4); break;
    case 0x8d: case 0x8e: case 0x96: *out = take_text(m, 8); break;
    case 'V': *out = take_line(m); break;
    default: return false;
    }
    /* clang-format on */
    return true;
}

static void execute(struct machine *m, unsigned char opcode)
{
    struct value scalar;
    if (read_scalar(m, opcode, &scalar)) {
        push(m, scalar);
        return;
    }
    /* clang-format off */
    switch (opcode) {
    case 0x80: fail(m, take_unsigned(m, 1) > 5 ? -EBADMSG : 0); break;
    case 0x95: take(m, 8); break;
    case '(': append(m, &m->marks, &m->mark_count, m->height); break;
    case '0': m->height = below(m, 1); break;
    case '1': m->height = pop_mark(m); break;
    case ']': case ')': case 0x8f: gather(m, m->height, LIST); break;
    case '}': gather(m, m->height, DICT); break;
    case 'l': case 't': case 0x91: gather(m, pop_mark(m), LIST); break;
    case 'd': gather(m, pop_mark(m), DICT); break;
    case 0x85: case 0x86: case 0x87: gather(m, below(m, opcode - 0x84U), LIST); break;
    case 'a': extend(m, below(m, 1), LIST); break;
    case 'e': case 0x90: extend(m, pop_mark(m), LIST); break;
    case 's': extend(m, below(m, 2), DICT); break;
    case 'u': extend(m, pop_mark(m), DICT); break;
    case 'p': remember(m, (uint64_t)take_decimal(m, INTEGER).integer); break;
    case 'q': remember(m, take_unsigned(m, 1)); break;
    case 'r': remember(m, take_unsigned(m, 4)); break;
    case 0x94: remember(m, m->memo_count); break;
    case 'g': recall(m, (uint64_t)take_decimal(m, INTEGER).integer); break;
    case 'h': recall(m, take_unsigned(m, 1)); break;
    case 'j': recall(m, take_unsigned(m, 4)); break;
    case 'c': case 'i': case 'o': case 'b': case 'R': case 'P': case 'Q':
    case 0x81: case 0x82: case 0x83: case 0x84: case 0x92: case 0x93: fail(m, -EPERM); break;
    default: fail(m, -EBADMSG);
    }
    /* clang-format on */
}

static void write_text(const struct value *value, struct jm_buffer *out)
{
    bool escaped = value->kind == ESCAPED_TEXT;
    const char *start = value->text, *end = start + value->count;
    jm_buffer_add_char(out, '"');
    for (const char *at = start; at < end; at++) {
        unsigned char c = (unsigned char)*at;
        bool keeps_escape = escaped && end - at >= 6 && at[1] == 'u';
        if (c < ' ' || c == '"' || (c == '\\' && !keeps_escape) || (escaped && c >= 0x80)) {
            jm_buffer_append(out, start, (size_t)(at - start));
            jm_buffer_printf(out, "\\u%04x", c);
            start = at + 1;
        }
    }
    jm_buffer_append(out, start, (size_t)(end - start));
    jm_buffer_add_char(out, '"');
}

static void write_scalar(const struct value *value, bool is_key, struct jm_buffer *out)
{
    char number[JM_NUMBER_SIZE] = "null";
    if (value->kind == TEXT || value->kind == ESCAPED_TEXT) {
        write_text(value, out);
    } else if (value->kind == INTEGER) {
        jm_buffer_printf(out, is_key ? "\"%" PRId64 "\"" : "%" PRId64, value->integer);
    } else if (is_key) {
        jm_buffer_add(out, "\"\"");
    } else if (value->kind == BOOLEAN) {
        jm_buffer_add(out, value->integer ? "true" : "false");
    } else {
        if (value->kind == REAL && isfinite(value->real))
            jm_format_number(number, value->real);
        jm_buffer_add(out, number);
    }
}

static int write_value(const struct machine *m, uint32_t index, int depth, size_t max_bytes,
                       struct jm_buffer *out)
{
    const struct value *value = &m->values[index];
    if (depth > JM_PICKLE_MAX_DEPTH || out->size > max_bytes)
        return -EFBIG;
    if (value->kind < LIST) {
        write_scalar(value, false, out);
        return jm_buffer_status(out);
    }
    jm_buffer_add_char(out, value->kind == DICT ? '{' : '[');
    int rc = 0;
    for (size_t i = 0; i < value->count && rc == 0; i++) {
        if (i)
            jm_buffer_add_char(out, ',');
        if (value->kind == DICT) {
            write_scalar(&m->values[value->items[i++]], true, out);
            jm_buffer_add_char(out, ':');
        }
        rc = write_value(m, value->items[i], depth + 1, max_bytes, out);
    }
    jm_buffer_add_char(out, value->kind == DICT ? '}' : ']');
    return rc < 0 ? rc : jm_buffer_status(out);
}

static int explain(int rc, size_t offset, size_t max_bytes, struct jm_error *err)
{
    if (rc == -EPERM)
        return jm_fail(err, rc, "at byte %zu, the pickle asks to run Python code", offset);
    if (rc == -ENODATA)
        return jm_fail(err, -EBADMSG, "the pickle is cut short after byte %zu", offset);
    if (rc == -EFBIG)
        return jm_fail(err, rc, "the pickle holds over %zu values, %zu MB or %d levels",
                       JM_PICKLE_MAX_VALUES, max_bytes / 1000000, JM_PICKLE_MAX_DEPTH);
    if (rc == -EBADMSG)
        return jm_fail(err, rc, "the pickle is damaged at byte %zu", offset);
    return rc < 0 ? jm_fail(err, rc, "no memory to read the pickle") : 0;
}

int jm_pickle_to_json(const char *bytes, size_t size, size_t max_bytes, struct jm_buffer *out,
                      struct jm_error *err)
{
    struct machine m = {.at = bytes, .end = bytes + size};
    size_t offset = 0;
    while (!m.rc) {
        offset = (size_t)(m.at - bytes);
        const char *opcode = take(&m, 1);
        if (!opcode || *opcode == '.')
            break;
        execute(&m, (unsigned char)*opcode);
    }
    if (!m.rc)
        m.rc = m.height ? write_value(&m, m.stack[m.height - 1], 0, max_bytes, out) : -EBADMSG;
    for (size_t i = 0; i < m.value_count; i++)
        if (m.values[i].kind >= LIST)
            free(m.values[i].items);
    free(m.values);
    free(m.stack);
    free(m.marks);
    free(m.memo);
    return explain(m.rc, offset, max_bytes, err);
}
