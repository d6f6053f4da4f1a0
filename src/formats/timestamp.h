/* Dates, on the command line and in logs. One that names no zone is in this machine's. */
#ifndef JM_FORMATS_TIMESTAMP_H
#define JM_FORMATS_TIMESTAMP_H

#include "base/error.h"

/* Reads RFC 3339, a day alone, or Unix seconds. Returns 0 or -EINVAL. */
int jm_timestamp_parse(const char *text, double *seconds, struct jm_error *err);

/* Each reads from the start of [at, end), and returns where it stopped, or NULL. */

/* A day and its time, as 2024-05-01T12:00:00.5Z or with a space, slashes or a decimal comma. */
const char *jm_scan_date(const char *at, const char *end, double *seconds);
/* "1 May 2024 12:00:00", "01/May/2024:12:00:00", "May 1, 2024 12:00" or "May  1 12:00:00 2024".
 * A NUL must be at `end`. */
const char *jm_scan_named_date(const char *at, const char *end, double *date);
/* 12:00, 12:00:00 or 12:00:00.5, as seconds from midnight. */
const char *jm_scan_time_of_day(const char *at, const char *end, double *seconds);
/* Corrects a time of day by the AM or PM that may follow it. Never NULL. */
const char *jm_scan_half_day(const char *at, const char *end, double *clock);
/* A number of `least` to `most` digits. */
const char *jm_scan_digits(const char *at, const char *end, int least, int most, int *out);

struct jm_day {
    int year, month, day;
};

/* The time, and maybe the zone, that follow a day. Fails too if there is no such day. */
const char *jm_scan_time_on(struct jm_day day, const char *at, const char *end, double *seconds);

#endif
