/* Finds steps, times and topics in a line of a log, by the words that programs commonly use. Lines
 * are in lower case unless said otherwise. */
#ifndef JM_FORMATS_LOGS_WORDING_H
#define JM_FORMATS_LOGS_WORDING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* "12" or "12/100". */
struct jm_count {
    bool found;
    uint64_t number;
    uint64_t total; /* 0 if there is none. */
    const char *end;
};

/* `to` has room for `size` bytes and a NUL. */
void jm_copy_lower(char *to, const char *from, size_t size);

/* Where the first of `words`, which ends with NULL, starts a word of the line; or NULL. */
const char *jm_find_stem(const char *line, const char *const *words);

bool jm_speaks_of_validation(const char *line);

/* Reads a count at `at`, after any spaces. It may have commas between its thousands. */
struct jm_count jm_scan_count(const char *at);

/* The step, and a hash of the words next to it. */
struct jm_count jm_find_step(const char *line, uint64_t *wording);
struct jm_count jm_find_epoch(const char *line);

/* Reads "1.5", "20ms", "1h5m", "0:32:48" or "9 days, 21:39:23" as seconds; else NAN. */
double jm_scan_seconds(const char *at);

/* Each gives seconds, or NAN: since the start; of one step; and a "time" that may be either. */
double jm_find_elapsed(const char *line);
double jm_find_step_seconds(const char *line);
double jm_find_bare_time(const char *line);

/* The first date in a line of any case, or NAN. One with no year, or whose day and month could be
 * either way round, gives only the time of day: a value below JM_DAY_SECONDS. */
double jm_find_date(const char *line);

#define JM_DAY_SECONDS 86400.0

#endif
