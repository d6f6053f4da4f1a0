#include "report/words.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/command_line.h"

#define MAX_HOST_DIGITS 9

/* Where the number at the end of a host's name starts; its length if it has none. */
static size_t stem_length(const char *name)
{
    size_t length = strlen(name), stem = length;
    while (stem > 0 && length - stem < MAX_HOST_DIGITS && isdigit((unsigned char)name[stem - 1]))
        stem--;
    return stem;
}

static const char *host_at(struct json_object *hosts, size_t index)
{
    return jm_json_text_or(jm_json_at(hosts, index), NULL, "");
}

static bool is_numbered_like(const char *name, const char *first, size_t stem)
{
    return first[stem] && stem_length(name) == stem && name[stem] &&
           strncmp(name, first, stem) == 0;
}

static bool follows(const char *digits, const char *previous)
{
    char next[32];
    snprintf(next, sizeof next, "%0*ld", (int)strlen(previous), strtol(previous, NULL, 10) + 1);
    return strcmp(digits, next) == 0;
}

static void add_ranges(struct jm_buffer *out, struct json_object *hosts, size_t first, size_t end,
                       size_t stem)
{
    for (size_t i = first, last; i < end; i = last + 1) {
        last = i;
        while (last + 1 < end &&
               follows(host_at(hosts, last + 1) + stem, host_at(hosts, last) + stem))
            last++;
        jm_buffer_printf(out, "%s%s", i > first ? "," : "[", host_at(hosts, i) + stem);
        if (last > i)
            jm_buffer_printf(out, "-%s", host_at(hosts, last) + stem);
    }
    jm_buffer_add_char(out, ']');
}

void jm_add_hosts(struct jm_buffer *out, struct json_object *hosts, size_t width)
{
    struct jm_buffer list = {0}, safe = {0};
    size_t count = jm_json_length(hosts);
    for (size_t first = 0, end; first < count; first = end) {
        const char *name = host_at(hosts, first);
        size_t stem = stem_length(name);
        end = first + 1;
        while (end < count && is_numbered_like(host_at(hosts, end), name, stem))
            end++;
        jm_buffer_add(&list, first > 0 ? "," : "");
        jm_buffer_append(&list, name, end - first > 1 ? stem : strlen(name));
        if (end - first > 1)
            add_ranges(&list, hosts, first, end, stem);
    }
    jm_add_printable(&safe, jm_buffer_text(&list));
    if (count > 1 && jm_width(jm_buffer_text(&safe)) > width)
        jm_buffer_printf(out, "%s hosts", jm_amount((double)count).text);
    else
        jm_add_cut(out, jm_buffer_text(&safe), width, JM_CUT_END);
    jm_drop_scratch(out, &list);
    jm_drop_scratch(out, &safe);
}

/* Drops the folders of the words that are plain absolute paths. */
static void add_without_folders(struct jm_buffer *out, const char *command)
{
    bool quoted = false;
    for (const char *at = command; *at;) {
        size_t length = strcspn(at, " ");
        quoted = quoted || memchr(at, '\'', length);
        const char *slash = !quoted && *at == '/' ? memrchr(at, '/', length - 1) : NULL;
        const char *start = slash ? slash + 1 : at;
        at += length + (at[length] == ' ');
        jm_buffer_append(out, start, (size_t)(at - start));
    }
}

void jm_add_short_command(struct jm_buffer *out, const char *command, size_t width)
{
    struct jm_buffer safe = {0}, plain = {0};
    jm_add_printable(&safe, command);
    command = jm_buffer_text(&safe);
    if (jm_width(command) > width) {
        add_without_folders(&plain, command);
        command = jm_buffer_text(&plain);
    }
    if (jm_width(command) > width)
        command = jm_program_of(command);
    jm_add_cut(out, command, width, JM_CUT_END);
    jm_drop_scratch(out, &safe);
    jm_drop_scratch(out, &plain);
}

struct jm_figure jm_short_outcome(struct json_object *value)
{
    struct jm_figure result;
    /* Only `run --on-hang kill` leaves both. */
    if (jm_json_get(value, "signal") && jm_json_get(value, "exit_code"))
        return (struct jm_figure){"hung"};
    if (!isnan(jm_json_number(value, "signal")))
        return jm_signal_name(jm_json_number(value, "signal"));
    if (jm_says(value, "state", "failed"))
        snprintf(result.text, sizeof result.text, "exit %.20s",
                 jm_amount(jm_json_number(value, "exit_code")).text);
    else
        jm_copy_text(result.text, sizeof result.text,
                     jm_json_text_or(value, "end_reason", jm_json_text_or(value, "state", "")));
    return result;
}

bool jm_says(struct json_object *value, const char *key, const char *text)
{
    return strcmp(jm_json_text_or(value, key, ""), text) == 0;
}

struct json_object *jm_gap_about(struct json_object *report, const char *what)
{
    struct json_object *gaps = jm_json_get(report, "unchecked");
    for (size_t i = 0; i < jm_json_length(gaps); i++)
        if (jm_starts_with(jm_json_text_or(jm_json_at(gaps, i), "what", ""), what))
            return jm_json_at(gaps, i);
    return NULL;
}

struct json_object *jm_gap_with(struct json_object *report, const char *key)
{
    struct json_object *gaps = jm_json_get(report, "unchecked");
    for (size_t i = 0; i < jm_json_length(gaps); i++)
        if (jm_json_get(jm_json_at(gaps, i), key))
            return jm_json_at(gaps, i);
    return NULL;
}

struct jm_use_names jm_use_names(struct json_object *report, enum jm_use use)
{
    struct jm_use_names names = jm_uses[use];
    if (use == JM_USE_IDLE && jm_gap_about(report, JM_GAP_NETWORK_IO))
        names.row = names.phrase = "network I/O or idle";
    else if (use == JM_USE_IDLE && jm_says(report, "io_method", "none"))
        names.row = names.phrase = "I/O or idle";
    return names;
}

double jm_use_seconds(struct json_object *value, enum jm_use use)
{
    return fmax(jm_json_number(jm_json_get(value, "time"), jm_uses[use].key), 0);
}
