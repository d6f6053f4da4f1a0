#include "store/spool_copy.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>

#include "base/file.h"
#include "segment/entry_writer.h"
#include "segment/event_log.h"
#include "support/testing.h"

#define WRITERS 3

static void limit_file_size(rlim_t bytes)
{
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &limit), 0);
    limit.rlim_cur = bytes < limit.rlim_max ? bytes : limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_FSIZE, &limit), 0);
}

/* What a reader has seen of the log must never change. */
static void read_log(const char *dir, struct jm_buffer *seen)
{
    char path[PATH_MAX];
    struct jm_buffer now = {0};
    jm_path(path, sizeof path, "%s/jobs/x/part.events", dir);
    jm_read_file(path, SIZE_MAX / 2, &now, NULL);
    assert_true(now.size >= seen->size);
    assert_memory_equal(jm_buffer_text(&now), jm_buffer_text(seen), seen->size);
    jm_buffer_free(seen);
    *seen = now;
}

static void test_copies_that_stop_anywhere_give_each_line_once(void **state)
{
    const char *dir = *state;
    static struct jm_event_log logs[WRITERS];
    long written[WRITERS] = {0}, found[WRITERS] = {0};
    struct jm_buffer seen = {0};
    uint64_t seed = 7;
    int failures = 0;
    for (int round = 0; round < 200; round++) {
        size_t writer = random_below(&seed, WRITERS);
        jm_path(logs[writer].spool_dir, PATH_MAX, "%s", dir);
        for (uint64_t left = random_below(&seed, 100); left > 0; left--) {
            char line[64];
            int size = snprintf(line, sizeof line, "%zu %ld\n", writer, written[writer]++);
            assert_int_equal(jm_event_log_add(&logs[writer], line, (size_t)size, NULL), 0);
        }
        if (random_below(&seed, 10) == 0)
            jm_event_log_close(&logs[writer]);
        limit_file_size(seen.size + random_below(&seed, 700));
        int rc = jm_spool_copy(dir, dir, "x", "part", NULL);
        limit_file_size(RLIM_INFINITY);
        assert_int_equal(jm_spool_is_waiting(dir), rc < 0);
        failures += rc < 0;
        read_log(dir, &seen);
    }
    assert_in_range(failures, 20, 199);
    assert_int_equal(jm_spool_copy(dir, dir, "x", "part", NULL), 0);
    read_log(dir, &seen);
    for (char *at = seen.data + strlen(JM_EVENT_LOG_HEADER); *at; at++) {
        long writer = strtol(at, &at, 10);
        assert_in_range(writer, 0, WRITERS - 1);
        assert_int_equal(strtol(at, &at, 10), found[writer]++);
    }
    assert_memory_equal(found, written, sizeof found);
    jm_buffer_free(&seen);
}

int main(void)
{
    signal(SIGXFSZ, SIG_IGN);
    const struct CMUnitTest tests[] = {
        scratch_test(test_copies_that_stop_anywhere_give_each_line_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
