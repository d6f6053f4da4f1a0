#include "formats/cell_date.h"

#include <math.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "formats/timestamp.h"

#define SERIAL_OF_1970 25569

static double time_on(struct jm_day day, const char *at, const char *end)
{
    double seconds;
    return jm_scan_time_on(day, at + strspn(at, " ,T"), end, &seconds) == end ? seconds : NAN;
}

static struct jm_cell_date in_numbers(const char *text, const char *end)
{
    int first, second, third;
    const char *mark = jm_scan_digits(text, end, 1, 4, &first);
    const char *at = mark && *mark && strchr("/.-", *mark) ? mark + 1 : NULL;
    at = at ? jm_scan_digits(at, end, 1, 2, &second) : NULL;
    const char *last = at && *at == *mark ? at + 1 : NULL;
    at = last ? jm_scan_digits(last, end, 1, 4, &third) : NULL;
    if (at && mark - text == 4) {
        double seconds = time_on((struct jm_day){first, second, third}, at, end);
        return (struct jm_cell_date){seconds, seconds};
    }
    /* 24-05-14 may as well start with its year. */
    if (!at || (at - last != 4 && (at - last != 2 || *mark == '-')))
        return (struct jm_cell_date){NAN, NAN};
    int year = at - last == 2 ? 2000 + third : third;
    double day_first = time_on((struct jm_day){year, second, first}, at, end);
    /* Nobody who puts the month first writes dots. */
    return (struct jm_cell_date){
        day_first,
        *mark == '.' ? day_first : time_on((struct jm_day){year, first, second}, at, end)};
}

struct jm_cell_date jm_cell_date(const char *text)
{
    char timed[64];
    int length = snprintf(timed, sizeof timed, "%s%s", text, strchr(text, ':') ? "" : " 00:00");
    if (length < 0 || (size_t)length >= sizeof timed)
        return (struct jm_cell_date){NAN, NAN};
    const char *end = timed + length;
    double seconds;
    if (jm_scan_date(timed, end, &seconds) == end ||
        jm_scan_named_date(timed, end, &seconds) == end)
        return (struct jm_cell_date){seconds, seconds};
    return in_numbers(timed, end);
}

bool jm_cell_is_date(const char *text)
{
    struct jm_cell_date date = jm_cell_date(text);
    return !isnan(date.day_first) || !isnan(date.month_first);
}

double jm_cell_time_of_day(const char *text)
{
    double seconds;
    const char *end = text + strlen(text), *at = jm_scan_time_of_day(text, end, &seconds);
    bool is_whole = at && strchr(text, ':') != strrchr(text, ':');
    return is_whole && jm_scan_half_day(at, end, &seconds) == end ? seconds : NAN;
}

double jm_serial_date(double days)
{
    double clock = round((days - SERIAL_OF_1970) * 86400e3) / 1e3;
    time_t whole = (time_t)floor(clock);
    struct tm tm;
    gmtime_r(&whole, &tm);
    tm.tm_isdst = -1;
    return (double)mktime(&tm) + (clock - (double)whole);
}
