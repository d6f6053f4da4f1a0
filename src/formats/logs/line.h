/* What the readers of the several formats are given. */
#ifndef JM_FORMATS_LOGS_LINE_H
#define JM_FORMATS_LOGS_LINE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* A line without its end, or a JSON object that was spread over several. It has no final NUL. */
struct jm_log_line {
    const char *text;
    size_t size;
    uint64_t number;
    double arrival_time; /* NAN unless the log is followed live. */
    bool torn;           /* The log ends in it. */
};

struct jm_damage_sink {
    void (*skipped)(void *context, uint64_t line, const char *why);
    void *context;
};

#endif
