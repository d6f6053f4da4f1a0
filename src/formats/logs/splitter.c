#include "formats/logs/splitter.h"

#include <string.h>

#define TEXT_OF(number) #number
#define TOO_LONG(mib) "it is longer than " TEXT_OF(mib) " MiB"

void jm_splitter_free(struct jm_splitter *splitter)
{
    jm_buffer_free(&splitter->held);
}

uint64_t jm_splitter_line(const struct jm_splitter *splitter)
{
    return 1 + (splitter->line_feeds ? splitter->line_feeds : splitter->returns);
}

static void count_end(struct jm_splitter *splitter, char c)
{
    splitter->line_feeds += c == '\n';
    splitter->returns += c == '\r';
}

static void hold(struct jm_splitter *splitter, const char *text, size_t size)
{
    if (splitter->held.size + size > (size_t)JM_LOG_LINE_MAX_MIB << 20)
        splitter->too_long = true;
    if (!splitter->too_long)
        jm_buffer_append(&splitter->held, text, size);
}

static int pass_held(struct jm_splitter *splitter, uint64_t number, bool torn)
{
    struct jm_buffer *held = &splitter->held;
    struct jm_log_line line = {held->data, held->size, number, splitter->arrival_time, torn};
    int rc = jm_buffer_status(held);
    if (splitter->too_long)
        splitter->damage.skipped(splitter->damage.context, number, TOO_LONG(JM_LOG_LINE_MAX_MIB));
    else if (rc == 0 && line.size > 0)
        rc = splitter->take(splitter->context, &line);
    jm_buffer_truncate(held, 0);
    splitter->too_long = false;
    return rc;
}

static int end_line(struct jm_splitter *splitter, const char *text, size_t size)
{
    uint64_t number = jm_splitter_line(splitter);
    if (splitter->held.size > 0 || splitter->too_long || size > (size_t)JM_LOG_LINE_MAX_MIB << 20) {
        hold(splitter, text, size);
        return pass_held(splitter, number, false);
    }
    struct jm_log_line line = {text, size, number, splitter->arrival_time, false};
    return size > 0 ? splitter->take(splitter->context, &line) : 0;
}

static const char *find(const char *at, const char *end, char c)
{
    const char *found = memchr(at, c, (size_t)(end - at));
    return found ? found : end;
}

static int split_lines(struct jm_splitter *splitter, const char *at, const char *end)
{
    /* Each kind of end is sought again only once it is passed, so the rare ones cost little. */
    const char *feed = find(at, end, '\n'), *ret = find(at, end, '\r'), *nul = find(at, end, '\0');
    for (;;) {
        const char *stop = feed < ret ? feed : ret;
        stop = nul < stop ? nul : stop;
        if (stop == end)
            break;
        int rc = end_line(splitter, at, (size_t)(stop - at));
        if (rc < 0)
            return rc;
        count_end(splitter, *stop);
        at = stop + 1;
        if (stop == feed)
            feed = find(at, end, '\n');
        else if (stop == ret)
            ret = find(at, end, '\r');
        else
            nul = find(at, end, '\0');
    }
    hold(splitter, at, (size_t)(end - at));
    return 0;
}

static bool is_space(char c)
{
    return c == ' ' || c == '\t' || c == '\n' || c == '\r';
}

static void start_object(struct jm_splitter *splitter)
{
    jm_buffer_truncate(&splitter->held, 0);
    hold(splitter, "{", 1);
    splitter->depth = 1;
    splitter->first_line = jm_splitter_line(splitter);
    splitter->indent = splitter->column;
}

static int gather(struct jm_splitter *splitter, char c)
{
    if (splitter->depth == 0) {
        if (c == '{')
            start_object(splitter);
        else if (splitter->mode == JM_SPLIT_OBJECTS && !is_space(c))
            splitter->mode = JM_SPLIT_LINES;
        return 0;
    }
    /* A brace under the first one starts the next object: this one has lost its end. */
    if (c == '{' && !splitter->line_has_text && splitter->column == splitter->indent &&
        splitter->mode == JM_SPLIT_ARRAY) {
        int rc = pass_held(splitter, splitter->first_line, false);
        start_object(splitter);
        return rc;
    }
    hold(splitter, &c, 1);
    bool escaped = splitter->escaped;
    splitter->escaped = splitter->in_string && !escaped && c == '\\';
    if (c == '\n')
        splitter->in_string = false;
    else if (c == '"' && !escaped)
        splitter->in_string = !splitter->in_string;
    else if (c == '{' && !splitter->in_string)
        splitter->depth++;
    else if (c == '}' && !splitter->in_string && --splitter->depth == 0)
        return pass_held(splitter, splitter->first_line, false);
    return 0;
}

static void choose_mode(struct jm_splitter *splitter, char c)
{
    if (splitter->mode == JM_SPLIT_AFTER_BRACE && (c == '\n' || c == '\r')) {
        splitter->mode = JM_SPLIT_OBJECTS;
        start_object(splitter);
    } else if (splitter->mode == JM_SPLIT_AFTER_BRACKET && c == '{') {
        splitter->mode = JM_SPLIT_ARRAY;
        start_object(splitter);
    } else if (splitter->mode == JM_SPLIT_AT_START && (c == '{' || c == '[')) {
        splitter->mode = c == '{' ? JM_SPLIT_AFTER_BRACE : JM_SPLIT_AFTER_BRACKET;
        hold(splitter, &c, 1);
    } else if (!is_space(c)) {
        splitter->mode = JM_SPLIT_LINES;
    }
}

int jm_splitter_feed(struct jm_splitter *splitter, const char *text, size_t size,
                     double arrival_time)
{
    splitter->arrival_time = arrival_time;
    const char *end = text + size;
    for (; text < end && splitter->mode != JM_SPLIT_LINES; text++) {
        int rc = 0;
        if (splitter->mode >= JM_SPLIT_ARRAY)
            rc = gather(splitter, *text);
        else
            choose_mode(splitter, *text);
        if (rc < 0)
            return rc;
        if (splitter->mode == JM_SPLIT_LINES)
            break;
        count_end(splitter, *text);
        splitter->column = *text == '\n' ? 0 : splitter->column + 1;
        splitter->line_has_text = *text != '\n' && (splitter->line_has_text || !is_space(*text));
    }
    return text < end ? split_lines(splitter, text, end) : 0;
}

int jm_splitter_finish(struct jm_splitter *splitter)
{
    bool gathering = splitter->depth > 0;
    splitter->depth = 0;
    return pass_held(splitter, gathering ? splitter->first_line : jm_splitter_line(splitter), true);
}
