#include "formats/timestamp.h"

#include <ctype.h>
#include <errno.h>
#include <math.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>
#include <time.h>

#include "formats/json_scan.h"

const char *jm_scan_digits(const char *at, const char *end, int least, int most, int *out)
{
    int count = 0;
    for (*out = 0; at < end && count < most && *at >= '0' && *at <= '9'; at++, count++)
        *out = *out * 10 + (*at - '0');
    return count >= least ? at : NULL;
}

/* Two digits after one of `marks`. Passes a NULL `at` on. */
static const char *scan_pair(const char *at, const char *end, const char *marks, int *out)
{
    if (!at || at == end || !*at || !strchr(marks, *at))
        return NULL;
    return jm_scan_digits(at + 1, end, 2, 2, out);
}

const char *jm_scan_time_of_day(const char *at, const char *end, double *seconds)
{
    int hour, minute, second, digit;
    at = scan_pair(jm_scan_digits(at, end, 1, 2, &hour), end, ":", &minute);
    if (!at || hour > 23 || minute > 59)
        return NULL;
    *seconds = hour * 3600 + minute * 60;
    const char *after = scan_pair(at, end, ":", &second);
    if (!after)
        return at;
    if (second > 60)
        return NULL;
    *seconds += second;
    if (after < end && (*after == '.' || *after == ',')) {
        double scale = 10;
        for (at = after + 1; (at = jm_scan_digits(at, end, 1, 1, &digit)); after = at) {
            *seconds += digit / scale;
            scale *= 10;
        }
    }
    return after;
}

/* Returns NULL if there is no zone. */
static const char *scan_zone(const char *at, const char *end, int *east_seconds)
{
    *east_seconds = 0;
    if (at < end && (*at == 'Z' || *at == 'z'))
        return at + 1;
    bool spaced = at < end && *at == ' ';
    at += spaced;
    bool named = end - at >= 3 && (memcmp(at, "UTC", 3) == 0 || memcmp(at, "GMT", 3) == 0);
    at += named ? 3 : 0;
    int hours, minutes = 0;
    const char *after = scan_pair(at, end, "+-", &hours);
    if (!after || hours > 23)
        return named ? at : NULL;
    const char *whole = jm_scan_digits(after + (after < end && *after == ':'), end, 2, 2, &minutes);
    if (whole ? minutes > 59 : spaced)
        return NULL;
    *east_seconds = (*at == '-' ? -60 : 60) * (hours * 60 + (whole ? minutes : 0));
    return whole ? whole : after;
}

const char *jm_scan_half_day(const char *at, const char *end, double *clock)
{
    const double half = 12 * 3600;
    if (end - at < 3 || (strncasecmp(at, " AM", 3) != 0 && strncasecmp(at, " PM", 3) != 0) ||
        (end - at > 3 && isalpha((unsigned char)at[3])))
        return at;
    *clock = fmod(*clock, half) + (toupper((unsigned char)at[1]) == 'P' ? half : 0);
    return at + 3;
}

const char *jm_scan_time_on(struct jm_day day, const char *at, const char *end, double *seconds)
{
    double clock;
    if (!(at = jm_scan_time_of_day(at, end, &clock)))
        return NULL;
    at = jm_scan_half_day(at, end, &clock);
    struct tm tm = {.tm_year = day.year - 1900, .tm_mon = day.month - 1, .tm_mday = day.day};
    time_t midnight = timegm(&tm);
    if (tm.tm_mon != day.month - 1 || tm.tm_mday != day.day)
        return NULL;
    int east_seconds;
    const char *after = scan_zone(at, end, &east_seconds);
    if (after) {
        *seconds = (double)(midnight - east_seconds) + clock;
        return after;
    }
    tm.tm_hour = (int)(clock / 3600);
    tm.tm_isdst = -1;
    double within_hour = clock - tm.tm_hour * 3600;
    *seconds = (double)mktime(&tm) + within_hour;
    return at;
}

const char *jm_scan_date(const char *at, const char *end, double *seconds)
{
    struct jm_day day;
    at = scan_pair(jm_scan_digits(at, end, 4, 4, &day.year), end, "-/.", &day.month);
    at = scan_pair(at, end, "-/.", &day.day);
    if (!at || at == end || !*at || !strchr("Tt _-:", *at))
        return NULL;
    return jm_scan_time_on(day, at + 1, end, seconds);
}

static const char *scan_month(const char *at, const char *end, int *month)
{
    static const char names[] = "janfebmaraprmayjunjulaugsepoctnovdec";
    if (end - at < 4)
        return NULL;
    for (*month = 1; strncasecmp(at, names + 3 * (ptrdiff_t)(*month - 1), 3) != 0; ++*month)
        if (*month == 12)
            return NULL;
    while (at < end && isalpha((unsigned char)*at))
        at++;
    return at;
}

static const char *scan_part(const char *at, const char *end, int least, int most, int *out)
{
    return at ? jm_scan_digits(at + strspn(at, " ,/-"), end, least, most, out) : NULL;
}

const char *jm_scan_named_date(const char *at, const char *end, double *date)
{
    struct jm_day day;
    if (isdigit((unsigned char)*at)) {
        at = jm_scan_digits(at, end, 1, 2, &day.day);
        at = scan_month(at + strspn(at, " /-"), end, &day.month);
    } else {
        at = scan_part(scan_month(at, end, &day.month), end, 1, 2, &day.day);
    }
    if (!at)
        return NULL;
    const char *clock = scan_part(at, end, 4, 4, &day.year);
    if (!clock) {
        clock = at;
        const char *after = jm_scan_time_of_day(at + strspn(at, " "), end, date);
        if (after)
            after += strspn(after, " ABCDEFGHIJKLMNOPQRSTUVWXYZ");
        if (!scan_part(after, end, 4, 4, &day.year) || day.year < 1970 || day.year > 2100)
            return NULL;
    }
    return jm_scan_time_on(day, clock + strspn(clock, " :,"), end, date);
}

/* A plus that was not escaped in a URL arrives as a space. */
static bool scan_with_lost_plus(const char *text, double *seconds)
{
    char mended[64];
    size_t length = strlen(text), zone = sizeof "+01:00" - 1;
    if (length <= zone || length >= sizeof mended || text[length - zone] != ' ' ||
        !strchr(text, 'T'))
        return false;
    memcpy(mended, text, length + 1);
    mended[length - zone] = '+';
    return jm_scan_date(mended, mended + length, seconds) == mended + length;
}

int jm_timestamp_parse(const char *text, double *seconds, struct jm_error *err)
{
    const char *end = text + strlen(text);
    if (jm_scan_date(text, end, seconds) == end || scan_with_lost_plus(text, seconds))
        return 0;
    if (jm_scan_json_number(text, end, seconds) == end && *seconds >= 0 && isfinite(*seconds))
        return 0;
    char midnight[sizeof "2024-05-01T00:00"];
    end = midnight + sizeof midnight - 1;
    if (snprintf(midnight, sizeof midnight, "%sT00:00", text) == end - midnight &&
        jm_scan_date(midnight, end, seconds) == end)
        return 0;
    return jm_fail(err, -EINVAL,
                   "'%s' is not a time; use RFC 3339, like 2024-05-01T12:00:00Z, or Unix seconds",
                   text);
}
