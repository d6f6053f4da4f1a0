#include "formats/units.h"

#include <math.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <time.h>

#include "base/array.h"
#include "base/error.h"

#define RECENT_SECONDS (180 * 86400.0)

JM_PRINTF(1) static struct jm_figure figure(const char *format, ...)
{
    struct jm_figure result;
    va_list args;
    va_start(args, format);
    vsnprintf(result.text, sizeof result.text, format, args);
    va_end(args);
    return result;
}

struct jm_figure jm_duration(double seconds)
{
    if (!isfinite(seconds))
        return figure("-");
    if (seconds <= 0)
        return figure("0 s");
    if (seconds < 0.0005)
        return figure("<1 ms");
    if (seconds < 0.0995)
        return figure("%.0f ms", seconds * 1000);
    if (seconds < 99.95)
        return figure("%.*f s", seconds < 9.995 ? 2 : 1, seconds);
    double whole = round(seconds), minutes = round(seconds / 60);
    if (whole < 3600)
        return figure("%.0fm%02.0fs", floor(whole / 60), fmod(whole, 60));
    if (minutes < 60 * 10000.0)
        return figure("%.0fh%02.0fm", floor(minutes / 60), fmod(minutes, 60));
    return figure("%.4g days", seconds / 86400);
}

static struct jm_figure with_prefix(double value, const char *unit)
{
    static const char *const prefixes[] = {"", "k", "M", "G", "T", "P", "E"};
    if (!isfinite(value))
        return figure("-");
    size_t step = 0;
    for (; fabs(value) >= 999.5 && step + 1 < JM_COUNT(prefixes); step++)
        value /= 1000;
    if (fabs(value) >= 999.5)
        return figure("%.2g %s%s", value, prefixes[step], unit);
    return figure("%.*f %s%s", step > 0 && fabs(value) < 9.95, value, prefixes[step], unit);
}

struct jm_figure jm_bytes(double bytes)
{
    return with_prefix(bytes, "B");
}

struct jm_figure jm_energy(double joules)
{
    return joules < 999500 ? with_prefix(joules, "J") : with_prefix(joules / 3600, "Wh");
}

struct jm_figure jm_amount(double value)
{
    if (!isfinite(value))
        return figure("-");
    if (fabs(value) >= 1e13 || (fabs(value) < 999.95 && value != floor(value)))
        return figure("%.4g", value);
    struct jm_figure digits = figure("%.0f", fabs(value)), result = {""};
    size_t length = strlen(digits.text), at = 0;
    if (value < 0)
        result.text[at++] = '-';
    for (size_t i = 0; i < length; i++) {
        if (i > 0 && (length - i) % 3 == 0)
            result.text[at++] = ',';
        result.text[at++] = digits.text[i];
    }
    return result;
}

struct jm_figure jm_rough(double value)
{
    if (value == floor(value) || !(fabs(value) < 99.95))
        return jm_amount(round(value));
    return figure("%.*f", fabs(value) < 9.995 ? 2 : 1, value);
}

struct jm_figure jm_percent(double share)
{
    if (!isfinite(share))
        return figure("-");
    if (share > 0 && share < 0.005)
        return figure("<1%%");
    return figure("%.12s%%", jm_amount(round(share * 100)).text);
}

static struct jm_figure date(double unix_seconds, bool with_year, bool with_clock)
{
    struct jm_figure result = {"-"};
    if (!(unix_seconds >= 0 && unix_seconds < 1e11))
        return result;
    time_t time = (time_t)unix_seconds;
    struct tm local;
    if (localtime_r(&time, &local))
        strftime(result.text, sizeof result.text,
                 !with_year   ? "%b %d %H:%M"
                 : with_clock ? "%Y-%m-%d %H:%M"
                              : "%Y-%m-%d",
                 &local);
    return result;
}

struct jm_figure jm_date(double unix_seconds)
{
    return date(unix_seconds, true, true);
}

struct jm_figure jm_short_date(double unix_seconds, double now)
{
    bool recent = fabs(now - unix_seconds) < RECENT_SECONDS;
    return date(unix_seconds, !recent, recent);
}

const char *jm_plural(double count)
{
    return count == 1 ? "" : "s";
}
