#include "formats/signal_file.h"

#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/buffer.h"
#include "support/testing.h"

/* "name: time=value ...", or the error. It lasts until the next call. */
static const char *parsed(const char *text, const char *metric)
{
    static struct jm_buffer out;
    struct jm_signal signal = {0};
    struct jm_error err;
    char name[JM_SIGNAL_NAME_SIZE], *exact = strdup(text);
    int rc = jm_signal_parse(exact, strlen(exact), metric, &signal, name, &err);
    jm_buffer_truncate(&out, 0);
    jm_buffer_printf(&out, rc < 0 ? "%s" : "%s:", rc < 0 ? err.message : name);
    for (size_t i = 0; i < signal.count && rc == 0; i++)
        jm_buffer_printf(&out, " %.10g=%g", signal.points[i].time, signal.points[i].value);
    free(signal.points);
    free(exact);
    return jm_buffer_text(&out);
}

#define REQUESTS "{\"b_rank_avr\": [0.1, 2e0], \"t_rank_s\": [2, 1], \"t_rank_e\": [4, 3]}"
#define SUMMED "{\"t_overlap\": [1, 2], \"max\": NaN, \"b_overlap_avr\": [5, 0]}"
#define MODE(name, bandwidth) \
    "\t{\"" name "\": {\"a\": [{}, \"\\\"\"], \"bandwidth\": " bandwidth "}}\n"

static void test_tables(void **state)
{
    (void)state;
    assert_string_equal(parsed("t,v\n2,1\n1,3\n1,4\n", NULL), "v: 1=3 1=4 2=1");
    assert_string_equal(parsed("My run\nt;v\n0,5;1,25\n1,5;2\n", NULL), "v: 0.5=1.25 1.5=2");
    assert_string_equal(parsed("t,v\n-1.5e-1,2E+3\n1,1e-40\n2,0.12345678901234567890123\n", NULL),
                        "v: -0.15=2000 1=1e-40 2=0.123457");
    assert_string_equal(parsed("v,Time (s)\n5,0\n4,1\n", NULL), "v: 0=5 1=4");
    assert_string_equal(parsed(",time_s,value\n0,3,5\n1,6,4\n", NULL), "value: 3=5 6=4");
    assert_string_equal(parsed("step,time\n0,5\n1,4\n", NULL), "time: 0=5 1=4");
    assert_string_equal(parsed("at,time_in_io\n0,5\n1,4\n", NULL), "time_in_io: 0=5 1=4");
    assert_string_equal(parsed("0 1\n1 2\n", NULL), ": 0=1 1=2");
    assert_string_equal(parsed("t,a,b\n0,1,2\n1,3,4\n", "b"), "b: 0=2 1=4");
    assert_string_equal(parsed("t,value,min\n0,1,2\n1,3,4\n", NULL), "value: 0=1 1=3");
    assert_string_equal(parsed("t,v\n2026-01-01T00:00:00Z,1\n2026-01-01T00:00:02Z,2\n", NULL),
                        "v: 1767225600=1 1767225602=2");
}

static void test_ftio(void **state)
{
    (void)state;
    assert_string_equal(parsed("{\"bandwidth\": " REQUESTS "}", NULL), ": 1=2 2=2.1 3=0.1 4=0");
    const char *lines = MODE("read_sync", REQUESTS) MODE("write_sync", SUMMED) "{\"io_time\": {}}";
    assert_string_equal(parsed(lines, NULL), "write_sync: 1=5 2=0");
    assert_contains(parsed(lines, "read_sync"), "read_sync: 1=2");
    assert_contains(parsed(lines, "other"), "only for read_sync, write_sync");
    assert_string_equal(parsed(MODE("write_sync", "{}") MODE("r", SUMMED) MODE("r", SUMMED), NULL),
                        "r: 1=5 1=5 2=0 2=0");
}

static void test_refusals_name_the_place(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"t,v\n0,1\n1,\n2,1\n", "line 3"},
        {"t,v\n0,1\n1,2\n2,NaN\n", "line 4"},
        {"t,v\n0,1\n#DIV/0!,2\n2,1\n", "line 3"},
        {"t,v\n2026-01-01T00:00:00Z,n/a\n2026-01-01T00:00:02Z,2\n", "line 2, column 2"},
        {"t,v\n0,1\n", "line 2 is its only point"},
        {"t,v\n3,1\n3,2\n", "only time is 3"},
        {"t,a,b\n0,1,2\n1,3,4\n", "--metric: a, b"},
        {"v\n1\n2\n", "column"},
        {"{\"bandwidth\":\n{\"t_overlap\": [1, NaN]}}", "line 2, column 19: t_overlap"},
        {"{\"bandwidth\": {\"b_overlap_avr\": [1, 2], \"t_overlap\": [1]}}", "t_overlap has 1"},
        {"{\"bandwidth\": {\"b_rank_avr\": [1, 2]}}", "t_rank_s has 0"},
        {"{\"bandwidth\": {\"b_rank_avr\": [1, ", "cut short"},
        {"{\"a\": 1}", "no \"bandwidth\""},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++)
        assert_contains(parsed(cases[i][0], NULL), cases[i][1]);
}

static void test_damaged_json_is_read_or_refused(void **state)
{
    (void)state;
    static const char good[] = MODE("a", REQUESTS) MODE("a", SUMMED) MODE("a", REQUESTS);
    static const char marks[] = "{}[],:\"\\1 ";
    uint64_t seed = 7;
    for (int trial = 0; trial < 20000; trial++) {
        char text[sizeof good];
        memcpy(text, good, sizeof good);
        for (int i = 0; i < 2; i++)
            text[2 + random_below(&seed, sizeof good - 3)] =
                marks[random_below(&seed, sizeof marks)];
        assert_true(*parsed(text, NULL));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_tables),
        cmocka_unit_test(test_ftio),
        cmocka_unit_test(test_refusals_name_the_place),
        cmocka_unit_test(test_damaged_json_is_read_or_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
