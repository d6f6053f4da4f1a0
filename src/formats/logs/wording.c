#include "formats/logs/wording.h"

#include <math.h>
#include <string.h>

#include "base/array.h"
#include "base/hash.h"
#include "base/text.h"
#include "formats/entry.h"
#include "formats/timestamp.h"

static const char LETTERS[] = "abcdefghijklmnopqrstuvwxyz";
/* What may stand between a name and its value. */
static const char JOINERS[] = " \t\"':=#[(";

static bool is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static bool is_letter(char c)
{
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

void jm_copy_lower(char *to, const char *from, size_t size)
{
    for (size_t i = 0; i < size; i++)
        to[i] = (char)(is_letter(from[i]) ? from[i] | 0x20 : from[i]);
    to[size] = '\0';
}

static const char *next_stem(const char *line, const char *from, const char *word)
{
    const char *at = strstr(from, word);
    while (at && at > line && is_letter(at[-1]))
        at = strstr(at + 1, word);
    return at;
}

const char *jm_find_stem(const char *line, const char *const *words)
{
    const char *at = NULL;
    for (; *words && !at; words++)
        at = next_stem(line, line, *words);
    return at;
}

bool jm_speaks_of_validation(const char *line)
{
    static const char *const words[] = {"val ",  "val_", "val:", "val/",
                                        "valid", "eval", "test", NULL};
    return jm_find_stem(line, words);
}

static const char *scan_whole(const char *at, uint64_t *number)
{
    at += strspn(at, " ");
    const char *start = at;
    for (*number = 0; is_digit(*at); at++) {
        *number = *number * 10 + (uint64_t)(*at - '0');
        if ((double)*number > JM_MAX_STEP)
            return NULL;
        bool group = at[1] == ',' && is_digit(at[2]) && is_digit(at[3]) && is_digit(at[4]) &&
                     !is_digit(at[5]) && at[5] != '.';
        at += group;
    }
    if (at > start && at[0] == '.' && at[1] == '0' && !is_digit(at[2]))
        return at + 2;
    return at == start || (*at == '.' && is_digit(at[1])) ? NULL : at;
}

struct jm_count jm_scan_count(const char *at)
{
    struct jm_count count = {0};
    count.end = scan_whole(at, &count.number);
    count.found = count.end;
    if (!count.found)
        return count;
    at = count.end + strspn(count.end, " ");
    const char *end = *at == '/'                  ? scan_whole(at + 1, &count.total)
                      : jm_starts_with(at, "of ") ? scan_whole(at + 3, &count.total)
                                                  : NULL;
    if (end)
        count.end = end;
    else
        count.total = 0;
    return count;
}

/* Where the value of the next `name` from `*from` on starts, or NULL. The name is a whole one:
 * "step" is not found in "warmup_step" or "step_time". */
static const char *next_value(const char *line, const char **from, const char *name)
{
    for (const char *at; (at = next_stem(line, *from, name));) {
        const char *after = *from = at + strlen(name);
        if ((at == line || at[-1] != '_') && strspn(after, JOINERS) > 0)
            return after + strspn(after, JOINERS);
    }
    return NULL;
}

static struct jm_count find_count(const char *line, const char *name)
{
    for (const char *from = line, *at; (at = next_value(line, &from, name));) {
        struct jm_count count = jm_scan_count(at);
        if (count.found && !is_letter(*count.end))
            return count;
    }
    return (struct jm_count){0};
}

/* "[3/30][150/1819]": the epoch, then the step in it. */
static struct jm_count find_bracketed(const char *line, struct jm_count *epoch)
{
    for (const char *at = line; (at = strchr(at, '[')); at++) {
        *epoch = jm_scan_count(at + 1);
        if (!epoch->found || *epoch->end != ']')
            continue;
        const char *next = epoch->end + 1 + strspn(epoch->end + 1, " ");
        struct jm_count step = jm_scan_count(*next == '[' ? next + 1 : "");
        if (step.total && *step.end == ']')
            return step;
    }
    return *epoch = (struct jm_count){0};
}

struct jm_count jm_find_step(const char *line, uint64_t *wording)
{
    static const char *const names[] = {
        "global_step", "train_step",  "current_step", "step",    "iteration", "iter",     "steps",
        "iters",       "num_updates", "update",       "updates", "batch",     "batch_idx"};
    struct jm_count epoch, step = find_bracketed(line, &epoch);
    size_t index = 0;
    while (!step.found && index < JM_COUNT(names))
        step = find_count(line, names[index++]);
    if (step.found) {
        const char *word = step.end + strcspn(step.end, LETTERS);
        *wording = jm_hash(word, strspn(word, LETTERS), index);
    }
    return step;
}

struct jm_count jm_find_epoch(const char *line)
{
    struct jm_count epoch;
    return find_bracketed(line, &epoch).found ? epoch : find_count(line, "epoch");
}

/* The seconds in the unit at `*at`, which it passes; or NAN. */
static double scan_unit(const char **at)
{
    static const struct {
        const char *name;
        double seconds;
    } units[] = {{"us", 1e-6},   {"ms", 1e-3},    {"s", 1},     {"sec", 1},     {"secs", 1},
                 {"seconds", 1}, {"m", 60},       {"min", 60},  {"mins", 60},   {"minutes", 60},
                 {"h", 3600},    {"hours", 3600}, {"d", 86400}, {"day", 86400}, {"days", 86400}};
    const char *word = *at + (**at == ' ');
    size_t size = strspn(word, LETTERS);
    for (size_t i = 0; i < JM_COUNT(units); i++) {
        if (strlen(units[i].name) == size && memcmp(word, units[i].name, size) == 0) {
            *at = word + size;
            return units[i].seconds;
        }
    }
    return NAN;
}

double jm_scan_seconds(const char *at)
{
    const char *end = at + strnlen(at, 64);
    double total = NAN, number, part;
    while (at < end && is_digit(*at) && (at = jm_scan_json_number(at, end, &number))) {
        while (*at == ':' && is_digit(at[1]) && at + 1 < end) {
            at = jm_scan_json_number(at + 1, end, &part);
            number = number * 60 + part;
        }
        double unit = scan_unit(&at);
        total = fmax(total, 0) + number * (isnan(unit) ? 1 : unit);
        if (!(unit >= 60))
            break;
        at += strspn(at, ", ");
    }
    return total < JM_MAX_TIME ? total : NAN;
}

static double find_seconds(const char *line, const char *const *names)
{
    for (; *names; names++) {
        for (const char *from = line, *at; (at = next_value(line, &from, *names));) {
            /* The unit may be in the name: "time (ms): 12". */
            bool in_ms = jm_starts_with(at, "ms)") || jm_ends_with(*names, "_ms");
            if (jm_starts_with(at, "ms)") || jm_starts_with(at, "s)"))
                at = strchr(at, ')') + 1;
            double seconds = jm_scan_seconds(at + strspn(at, JOINERS));
            if (!isnan(seconds))
                return in_ms ? seconds / 1000 : seconds;
        }
    }
    return NAN;
}

double jm_find_elapsed(const char *line)
{
    static const char *const names[] = {"train_time", "elapsed_time", "elapsed time", "elapsed",
                                        "elapsed_ms", "total_time",   "total time",   "wall_time",
                                        "wall",       "runtime",      "_runtime",     NULL};
    return find_seconds(line, names);
}

double jm_find_step_seconds(const char *line)
{
    static const char *const names[] = {
        "step_time", "step time", "step_time_ms", "iter_time", "iter time", "batch_time", "s/step",
        "sec/step",  "dt",        "seconds",      "took",      "duration",  NULL};
    return find_seconds(line, names);
}

double jm_find_bare_time(const char *line)
{
    static const char *const names[] = {"time", "time_ms", "t", "timestamp", "ts", NULL};
    return find_seconds(line, names);
}

/* A line's own time, unlike a duration or a count, comes before its words. */
static bool is_prefix(const char *line, const char *at)
{
    static const char *const words[] = {"step", "iter", "epoch", "elapsed", "eta", "loss", NULL};
    char before[64];
    if ((size_t)(at - line) >= sizeof before)
        return false;
    jm_copy_lower(before, line, (size_t)(at - line));
    return !jm_find_stem(before, words);
}

static double scan_any_date(const char *line, const char *at, const char *end)
{
    double date;
    if (jm_scan_date(at, end, &date) || jm_scan_named_date(at, end, &date))
        return date;
    if (!is_digit(*at) || !is_prefix(line, at))
        return NAN;
    const char *after = jm_scan_time_of_day(at, end, &date);
    if (after && after - at >= (ptrdiff_t)strlen("12:00:00"))
        return fmin(date, JM_DAY_SECONDS - 1e-6);
    if (at > line + strspn(line, " [(") || !jm_scan_json_number(at, end, &date))
        return NAN;
    date /= date > 1e12 ? 1000 : 1;
    return date > 1e9 && date < 4e9 ? date : NAN;
}

double jm_find_date(const char *line)
{
    const char *end = line + strlen(line);
    for (const char *at = line; at < end; at++) {
        bool starts = is_digit(*at) ? at == line || !is_digit(at[-1])
                                    : is_letter(*at) && (at == line || !is_letter(at[-1]));
        double date = starts ? scan_any_date(line, at, end) : NAN;
        if (!(date >= 0))
            continue;
        /* A date of completion is a forecast. */
        char before[8];
        size_t size = at - line < 6 ? (size_t)(at - line) : 6;
        jm_copy_lower(before, at - size, size);
        return next_stem(before, before, "eta") ? NAN : date;
    }
    return NAN;
}
