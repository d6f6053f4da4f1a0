/* Cuts text into lines, at LF, CR or NUL. Text that starts as a JSON array of objects, or as an
 * indented object, is cut into those objects instead. */
#ifndef JM_FORMATS_LOGS_SPLITTER_H
#define JM_FORMATS_LOGS_SPLITTER_H

#include "base/buffer.h"
#include "formats/logs/line.h"

#define JM_LOG_LINE_MAX_MIB 64

enum jm_split_mode {
    JM_SPLIT_AT_START,
    JM_SPLIT_AFTER_BRACKET,
    JM_SPLIT_AFTER_BRACE,
    JM_SPLIT_ARRAY,
    JM_SPLIT_OBJECTS,
    JM_SPLIT_LINES,
};

/* Set the first three members, or `mode` too for lines alone, and zero the rest. */
struct jm_splitter {
    int (*take)(void *context, const struct jm_log_line *line);
    void *context;
    struct jm_damage_sink damage;
    enum jm_split_mode mode;

    struct jm_buffer held;
    bool too_long;
    double arrival_time;
    uint64_t line_feeds;
    uint64_t returns; /* They number the lines until there is a line feed. */

    /* The object that is being gathered. */
    uint64_t first_line;
    size_t depth;
    size_t indent;
    size_t column;
    bool line_has_text;
    bool in_string;
    bool escaped;
};

void jm_splitter_free(struct jm_splitter *splitter);
int jm_splitter_feed(struct jm_splitter *splitter, const char *text, size_t size,
                     double arrival_time);
int jm_splitter_finish(struct jm_splitter *splitter);

/* The number of the line that is being read. */
uint64_t jm_splitter_line(const struct jm_splitter *splitter);

#endif
