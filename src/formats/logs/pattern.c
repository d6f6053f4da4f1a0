#include "formats/logs/pattern.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define PCRE2_CODE_UNIT_WIDTH 8
#include <pcre2.h>

#include "base/array.h"
#include "formats/library.h"

#define FUNCTIONS(X)                          \
    X(pcre2_compile_8)                        \
    X(pcre2_code_free_8)                      \
    X(pcre2_get_error_message_8)              \
    X(pcre2_pattern_info_8)                   \
    X(pcre2_substring_number_from_name_8)     \
    X(pcre2_match_data_create_from_pattern_8) \
    X(pcre2_match_data_free_8)                \
    X(pcre2_get_ovector_pointer_8)            \
    X(pcre2_match_8)
JM_LIBRARY(pcre, JM_LIBRARY_PCRE2, FUNCTIONS)

/* Keeps a pattern that backtracks without end from stalling on every line. */
#define LIMITS "(*LIMIT_MATCH=1000000)(*LIMIT_HEAP=16384)"

static const struct {
    const char *name;
    enum jm_pattern_group group;
} NAMES[] = {
    {"step", JM_GROUP_STEP},         {"iteration", JM_GROUP_STEP},
    {"iter", JM_GROUP_STEP},         {"time", JM_GROUP_TIME},
    {"timestamp", JM_GROUP_TIME},    {"ts", JM_GROUP_TIME},
    {"elapsed", JM_GROUP_ELAPSED},   {"elapsed_ms", JM_GROUP_ELAPSED_MS},
    {"duration", JM_GROUP_DURATION}, {"duration_ms", JM_GROUP_DURATION_MS},
    {"total", JM_GROUP_TOTAL},       {"epoch", JM_GROUP_EPOCH},
    {"start", JM_GROUP_START},       {"time_ms", JM_GROUP_TIME_MS},
};

struct jm_pattern {
    pcre2_code *code;
    pcre2_match_data *data;
    size_t numbers[JM_GROUP_COUNT]; /* 0 for a group that it lacks. */
    size_t unnamed[2];              /* The first groups with no role, if none is the step. */
};

void jm_pattern_destroy(struct jm_pattern *pattern)
{
    if (!pattern)
        return;
    if (pattern->data)
        pcre.pcre2_match_data_free_8(pattern->data);
    if (pattern->code)
        pcre.pcre2_code_free_8(pattern->code);
    free(pattern);
}

static int compile(struct jm_pattern *pattern, const char *text, struct jm_error *err)
{
    size_t size = sizeof LIMITS + strlen(text);
    char *limited = malloc(size);
    if (!limited)
        return jm_fail(err, -ENOMEM, "no memory for the pattern");
    stpcpy(stpcpy(limited, LIMITS), text);
    int code;
    PCRE2_SIZE offset;
    pattern->code = pcre.pcre2_compile_8((PCRE2_SPTR)limited, size - 1, 0, &code, &offset, NULL);
    free(limited);
    if (!pattern->code) {
        PCRE2_UCHAR why[160];
        pcre.pcre2_get_error_message_8(code, why, sizeof why);
        return jm_fail(err, -EINVAL, "the pattern is wrong after %zu characters: %s",
                       offset > strlen(LIMITS) ? offset - strlen(LIMITS) : 0, (const char *)why);
    }
    pattern->data = pcre.pcre2_match_data_create_from_pattern_8(pattern->code, NULL);
    return pattern->data ? 0 : jm_fail(err, -ENOMEM, "no memory for the pattern");
}

static bool has_role(const struct jm_pattern *pattern, size_t number)
{
    for (size_t group = 0; group < JM_GROUP_COUNT; group++)
        if (pattern->numbers[group] == number)
            return true;
    return false;
}

static int find_groups(struct jm_pattern *pattern, struct jm_error *err)
{
    for (size_t i = JM_COUNT(NAMES); i-- > 0;) {
        int number =
            pcre.pcre2_substring_number_from_name_8(pattern->code, (PCRE2_SPTR)NAMES[i].name);
        if (number > 0)
            pattern->numbers[NAMES[i].group] = (size_t)number;
    }
    if (jm_pattern_has(pattern, JM_GROUP_STEP))
        return 0;
    uint32_t count = 0;
    pcre.pcre2_pattern_info_8(pattern->code, PCRE2_INFO_CAPTURECOUNT, &count);
    for (size_t number = 1, found = 0; number <= count && found < 2; number++)
        if (!has_role(pattern, number))
            pattern->unnamed[found++] = number;
    if (!pattern->unnamed[0])
        return jm_fail(
            err, -EINVAL,
            "the pattern has no group for the step; write one like 'step (?P<step>\\d+)'");
    return 0;
}

int jm_pattern_create(const char *text, struct jm_pattern **out, struct jm_error *err)
{
    struct jm_pattern *pattern = calloc(1, sizeof *pattern);
    int rc = pattern ? load_pcre(err) : jm_fail(err, -ENOMEM, "no memory for the pattern");
    if (rc == 0)
        rc = compile(pattern, text, err);
    if (rc == 0)
        rc = find_groups(pattern, err);
    if (rc < 0)
        jm_pattern_destroy(pattern);
    else
        *out = pattern;
    return rc;
}

bool jm_pattern_has(const struct jm_pattern *pattern, enum jm_pattern_group group)
{
    return pattern->numbers[group] > 0;
}

static struct jm_capture capture(const struct jm_pattern *pattern, size_t number)
{
    const PCRE2_SIZE *pair = pcre.pcre2_get_ovector_pointer_8(pattern->data) + 2 * number;
    if (number == 0 || pair[0] == PCRE2_UNSET || pair[1] < pair[0])
        return (struct jm_capture){0};
    return (struct jm_capture){true, pair[0], pair[1]};
}

/* A date, or Unix seconds. */
static bool is_time(const char *line, struct jm_capture capture)
{
    const char *text = line + capture.from;
    size_t size = capture.to - capture.from, digits = strspn(text, "0123456789");
    return memchr(text, ':', size) || (size >= 10 && digits >= 10 && *text != '0');
}

int jm_pattern_match(struct jm_pattern *pattern, const char *line, size_t size,
                     struct jm_captures *groups)
{
    int rc = pcre.pcre2_match_8(pattern->code, (PCRE2_SPTR)line, size, 0, 0, pattern->data, NULL);
    if (rc < 0)
        return rc == PCRE2_ERROR_NOMATCH ? 0 : -E2BIG;
    for (size_t group = 0; group < JM_GROUP_COUNT; group++)
        groups->group[group] = capture(pattern, pattern->numbers[group]);
    if (jm_pattern_has(pattern, JM_GROUP_STEP))
        return 1;
    struct jm_capture first = capture(pattern, pattern->unnamed[0]);
    struct jm_capture second = capture(pattern, pattern->unnamed[1]);
    bool swapped = second.found && is_time(line, first);
    struct jm_capture other = swapped ? first : second;
    groups->group[JM_GROUP_STEP] = swapped ? second : first;
    if (!jm_pattern_has(pattern, JM_GROUP_TIME) && other.found && is_time(line, other))
        groups->group[JM_GROUP_TIME] = other;
    return 1;
}
