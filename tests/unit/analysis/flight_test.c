#include "analysis/flight.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "formats/pickle.h"
#include "support/testing.h"

#define MOST_RANKS 8
#define GROUPS                                                                 \
    "{\"0\": {\"desc\": \"default_pg\", \"ranks\": \"[0, 1, 2, 3]\"}, \"1\": " \
    "{\"ranks\": \"[0, 1]\"}, \"2\": {\"ranks\": [2, 3]}, \"3\": {\"ranks\": \"[1, 3]\"}}"

/* Entries are like "0 7 all_reduce 4 completed;": group, number, name, size and state. */
static void read_rank(int32_t rank, const char *entries, struct jm_flight_dump *out)
{
    struct jm_buffer text = {0};
    jm_buffer_add(&text, "\xef\xbb\xbf\r\n{\"pg_config\": " GROUPS ", \"entries\": [");
    char group[4], number[8], name[32], size[8], state[16];
    for (int used = 0, count = 0; sscanf(entries, "%3s %7s %31s %7s %15[a-z];%n", group, number,
                                         name, size, state, &used) == 5;
         entries += used) {
        char *peer = strchr(name, '/');
        if (peer)
            *peer = ' ';
        jm_buffer_printf(&text,
                         "%s{\"process_group\": [\"%s\", \"\"], \"collective_seq_id\": %s, "
                         "\"p2p_seq_id\": %s, \"profiling_name\": \"nccl:%s\", \"state\": \"%s\", "
                         "\"input_sizes\": [[%s]], \"input_dtypes\": [\"Float\"]}",
                         count++ ? "," : "", group, number, number, name, state, size);
    }
    jm_buffer_add(&text, "]}");
    assert_int_equal(jm_flight_dump_read(text.data, text.size, out, NULL), 0);
    out->rank = rank;
    jm_buffer_free(&text);
}

#define DONE "0 1 all_reduce 4 completed;"
#define WAITS DONE "0 2 all_reduce 4 scheduled;"
#define RUNS DONE "0 2 all_reduce 4 started;"
#define AHEAD DONE "0 2 all_reduce 4 completed;0 3 all_reduce 4 scheduled;"

static void test_who_is_blamed(void **state)
{
    (void)state;
    static const struct {
        const char *ranks[4]; /* NULL has no dump. */
        const char *blamed, *title;
    } cases[] = {
        {{DONE, DONE, DONE, DONE}, "", NULL},
        {{DONE, "", DONE "0 2 all_reduce 4 completed;", NULL}, "", NULL},
        {{WAITS, WAITS, DONE, WAITS}, "2", "never arrived"},
        {{WAITS, "", "", WAITS}, "12", "never arrived"},
        {{WAITS, NULL, WAITS, WAITS}, "1", "left no dump"},
        {{WAITS, NULL, DONE, WAITS}, "2", "never arrived"},
        {{WAITS, NULL, NULL, NULL}, "-", "stuck in a collective"},
        {{WAITS, WAITS, WAITS, WAITS}, "-", "stuck in a collective"},
        {{RUNS, RUNS, RUNS, WAITS}, "3", "never started"},
        {{AHEAD, RUNS "0 3 all_reduce 4 scheduled;", AHEAD, AHEAD}, "1", "never finished"},
        {{DONE "0 2 broadcast 4 scheduled;", WAITS, WAITS, WAITS}, "0", "mismatched"},
        {{WAITS, WAITS, WAITS, DONE "0 2 all_reduce 5 scheduled;"}, "3", "mismatched"},
        {{"1 1 all_reduce 4 started;", "1 1 broadcast 4 started;", "", ""}, "-", "mismatched"},
        {{"1 1 all_to_all 4 started;", "1 1 all_to_all 9 started;", "", ""}, "-", "stuck"},
        /* Rank 1 misses the world's collective only because it waits for rank 3. */
        {{WAITS, DONE "3 1 all_reduce 4 started;", WAITS, DONE}, "3", "never arrived"},
        {{WAITS, DONE "3 1 recv/0<-1 4 started;", WAITS, DONE}, "3", "never arrived"},
        {{WAITS, DONE "1 1 all_reduce 4 started;", WAITS, WAITS}, "1", "never arrived"},
        {{WAITS, WAITS, DONE "2 1 barrier 4 started;", DONE "2 1 barrier 4 started;"},
         "-",
         "stuck"},
        {{"1 1 recv/0<-1 4 started;", "1 1 recv/1<-0 4 started;", "", ""}, "-", "each other"},
        {{"1 1 send/0->1 4 scheduled;1 1 recv/0<-1 4 scheduled;1 1 coalesced 4 completed;", "", "",
          ""},
         "",
         NULL},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_flight_dump dumps[MOST_RANKS];
        size_t count = 0;
        for (int32_t rank = 0; rank < 4; rank++)
            if (cases[i].ranks[rank])
                read_rank(rank, cases[i].ranks[rank], &dumps[count++]);
        struct jm_findings found = {0};
        assert_int_equal(jm_flight_diagnose(dumps, count, &found), 0);
        char blamed[MOST_RANKS] = "";
        for (size_t j = 0; j < found.count; j++)
            blamed[j] = "-0123"[found.items[j]->rank + 1];
        if (strcmp(blamed, cases[i].blamed) != 0)
            fail_msg("case %zu blames \"%s\"", i, blamed);
        if (found.count)
            assert_contains(jm_buffer_text(&found.items[0]->title), cases[i].title);
        assert_int_equal(found.unchecked_count, count < 4);
        jm_findings_free(&found);
        while (count)
            jm_flight_dump_free(&dumps[--count]);
    }
}

static void test_a_name_ends_in_its_rank(void **state)
{
    (void)state;
    assert_int_equal(jm_flight_rank_of("rank09.json"), 9);
    assert_int_equal(jm_flight_rank_of("job77_trace_12"), 12);
    assert_int_equal(jm_flight_rank_of("dump.3.pickle.bak"), 3);
    assert_int_equal(jm_flight_rank_of("v2notes.txt"), -1);
    assert_int_equal(jm_flight_rank_of("trace_99999999999999999999"), -1);
    assert_int_equal(jm_flight_rank_of(""), -1);
}

/* {"a": [-2, 2**40, 1.5, None, True], 3: ("q\"",)}, with the list once more as "b". */
static const char sample[] = "\x80\x02}q\x00(X\x01\x00\x00\x00"
                             "a]q\x01(J\xfe\xff\xff\xff\x8a\x06\x00\x00\x00\x00\x00\x01"
                             "G?\xf8\x00\x00\x00\x00\x00\x00N\x88"
                             "eK\x03\x8c\x02q\"\x85\x8c\x01"
                             "bh\x01u.";

static int convert(const char *bytes, size_t size)
{
    struct jm_buffer out = {0};
    int rc = jm_pickle_to_json(bytes, size, 100000, &out, NULL);
    jm_buffer_free(&out);
    return rc;
}

static void test_a_pickle_is_only_data(void **state)
{
    (void)state;
    struct jm_buffer out = {0};
    assert_int_equal(jm_pickle_to_json(sample, sizeof sample - 1, 1000, &out, NULL), 0);
    assert_string_equal(out.data, "{\"a\":[-2,1099511627776,1.5,null,true],\"3\":[\"q\\u0022\"],"
                                  "\"b\":[-2,1099511627776,1.5,null,true]}");
    assert_int_equal(convert("cos\nsystem\n.", 12), -EPERM);
    assert_int_equal(convert("]q\0h\0a.", 7), -EFBIG);
    assert_int_equal(convert("\x8d\xff\xff\xff\xff\xff\xff\xff\xff.", 10), -EBADMSG);
    assert_int_equal(convert("Nr\xff\xff\xff\xff.", 7), -EBADMSG);
    /* Each level holds the one before twice. */
    jm_buffer_truncate(&out, 0);
    jm_buffer_add(&out, "N");
    for (int level = 0; level < 30; level++)
        jm_buffer_add(&out, "q\1h\1\x86");
    jm_buffer_add(&out, ".");
    assert_int_equal(convert(out.data, out.size), -EFBIG);
    jm_buffer_free(&out);
}

static void test_damaged_pickles_are_survived(void **state)
{
    (void)state;
    for (size_t size = 0; size < sizeof sample - 1; size++)
        assert_int_equal(convert(sample, size), -EBADMSG);
    uint64_t seed = 1;
    for (int round = 0; round < 20000; round++) {
        char bytes[sizeof sample];
        memcpy(bytes, sample, sizeof sample);
        for (int i = 0; i < 3; i++)
            bytes[random_below(&seed, sizeof sample)] = sample[random_below(&seed, sizeof sample)];
        int rc = convert(bytes, sizeof sample);
        assert_true(rc == 0 || rc == -EBADMSG || rc == -EPERM || rc == -EFBIG);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_who_is_blamed),
        cmocka_unit_test(test_a_name_ends_in_its_rank),
        cmocka_unit_test(test_a_pickle_is_only_data),
        cmocka_unit_test(test_damaged_pickles_are_survived),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
