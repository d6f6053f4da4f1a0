#include "formats/host_list.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define DIGITS "0123456789"
#define MAX_DIGITS 9

struct expansion {
    char name[256];
    int count, max_hosts;
    struct jm_buffer *out;
};

static int expand(struct expansion *expansion, size_t size, const char *at, const char *end);

/* Returns the number's width, or 0. */
static int take_number(const char **at, long *number)
{
    size_t width = strspn(*at, DIGITS);
    *number = strtol(*at, NULL, 10);
    *at += width;
    return width <= MAX_DIGITS ? (int)width : 0;
}

/* `at` is at an opening bracket. Each step adds to the name, whose size bounds the depth. */
/* NOLINTNEXTLINE(misc-no-recursion) */
static int expand_ranges(struct expansion *expansion, size_t size, const char *at, const char *end)
{
    const char *close = memchr(at, ']', (size_t)(end - at));
    int rc = close ? 0 : -EBADMSG;
    while (rc == 0 && at != close) {
        long first, last;
        at++;
        int width = take_number(&at, &first);
        last = first;
        if (*at == '-' && (at++, !take_number(&at, &last)))
            return -EBADMSG;
        if (!width || last < first || (*at != ',' && at != close))
            return -EBADMSG;
        for (long number = first; number <= last && rc == 0; number++) {
            int added = snprintf(expansion->name + size, MAX_DIGITS + 1, "%0*ld", width, number);
            rc = expand(expansion, size + (size_t)added, close + 1, end);
        }
    }
    return rc;
}

/* NOLINTNEXTLINE(misc-no-recursion) */
static int expand(struct expansion *expansion, size_t size, const char *at, const char *end)
{
    for (; size + MAX_DIGITS < sizeof expansion->name; at++) {
        if (at == end) {
            jm_buffer_append(expansion->out, expansion->name, size);
            jm_buffer_add_char(expansion->out, '\0');
            return ++expansion->count > expansion->max_hosts ? -E2BIG : 0;
        }
        if (*at == '[')
            return expand_ranges(expansion, size, at, end);
        expansion->name[size++] = *at;
    }
    return -EBADMSG;
}

static const char *end_of_item(const char *at)
{
    for (bool inside = false; *at && (inside || (*at != ',' && *at != ' ')); at++)
        inside = *at == '[' || (inside && *at != ']');
    return at;
}

int jm_host_list_expand(const char *list, int max_hosts, struct jm_buffer *out)
{
    struct expansion expansion = {.max_hosts = max_hosts, .out = out};
    while (*(list += strspn(list, ", "))) {
        const char *end = end_of_item(list);
        int rc = expand(&expansion, 0, list, end);
        if (rc < 0)
            return rc;
        list = end;
    }
    return out->failed ? -ENOMEM : expansion.count;
}
