#include "formats/training_log.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <zlib.h>

#include "base/array.h"
#include "formats/tfrecord.h"
#include "segment/entry_writer.h"
#include "support/testing.h"

/* A line of each sample, with the step and a time in seconds. */
static const struct sample {
    const char *format, *pattern, *head, *before_step, *before_time, *after_time, *tail;
} SAMPLES[] = {
    {"goodput entries", NULL, "{\"job_start_time\":1}\n",
     "{\"step_count\":", ",\"step_start_time\":", "}\r\n", ""},
    {"Cloud Logging export", NULL, "[\n",
     " {\n  \"jsonPayload\": {\"step_count\":", ",\n\"step_start_time\":", "}\n },\n", "{}]"},
    {"Megatron-LM", NULL,
     "[after megatron is initialized] datetime: 2021-06-10 23:06:14\n"
     "[before the start of training step] datetime: 2021-06-10 23:06:15\n",
     " iteration ",
     "/ 99 | elapsed time per iteration (ms): ", " |\ntime (ms) | save-checkpoint: 5\n", ""},
    {"Hugging Face trainer_log.jsonl", NULL, "",
     "{\"current_steps\": ", ", \"elapsed_time\": \"0:00:", "\"}\n", ""},
    {"Hugging Face Trainer console", NULL, "", "\r 1%|#| ", "/99 [00:", "<00:09]\n{'loss': 1}\n",
     ""},
    {"plain text", NULL, "[2024-05-01 12:00:00] start\n", "\033[1mepoch 1/2 step ",
     " [2024-05-01 12:01:", "]\n2024-05-01 12:01:30 saved checkpoint\n", ""},
    {"text, by pattern", "n=(\\d+) (?<time>\\S+)", "", "n=", " ", "\n", ""},
};

enum {
    SAMPLE_STEPS = 30
};

static void add_record(struct jm_buffer *out, int step)
{
    char event[] = "\x09........\x10.\x2a\x08\x0a\x06\x0a\x04loss";
    double time = 1700000000 + step;
    memcpy(event + 1, &time, sizeof time);
    event[10] = (char)step;
    jm_tfrecord_append(out, event, sizeof event - 1);
}

/* One past the samples is TensorBoard's. */
static struct jm_buffer make_log(size_t index)
{
    struct jm_buffer log = {0};
    const struct sample *sample = index < JM_COUNT(SAMPLES) ? &SAMPLES[index] : NULL;
    jm_buffer_add(&log, sample ? sample->head : "");
    for (int step = 1; step <= SAMPLE_STEPS; step++) {
        if (sample)
            jm_buffer_printf(&log, "%s%d%s%d%s", sample->before_step, step, sample->before_time,
                             10 + step, sample->after_time);
        else
            add_record(&log, step);
    }
    jm_buffer_add(&log, sample ? sample->tail : "");
    return log;
}

static void widen(struct jm_buffer *log, bool big)
{
    struct jm_buffer wide = {0};
    for (size_t i = 0; i < log->size; i++) {
        char unit[2] = {0};
        unit[big] = log->data[i];
        jm_buffer_append(&wide, unit, 2);
    }
    jm_buffer_free(log);
    *log = wide;
}

/* As two members. */
static void compress_log(struct jm_buffer *log)
{
    struct jm_buffer packed = {0};
    size_t half = log->size / 2, room = log->size + 100;
    for (size_t part = 0; part < 2; part++) {
        z_stream z = {.next_in = (Bytef *)log->data + part * half,
                      .avail_in = (uInt)(part ? log->size - half : half),
                      .next_out = (Bytef *)jm_buffer_reserve(&packed, room),
                      .avail_out = (uInt)room};
        assert_int_equal(deflateInit2(&z, 1, Z_DEFLATED, 16 + MAX_WBITS, 8, Z_DEFAULT_STRATEGY),
                         Z_OK);
        assert_int_equal(deflate(&z, Z_FINISH), Z_STREAM_END);
        jm_buffer_commit(&packed, z.total_out);
        deflateEnd(&z);
    }
    jm_buffer_free(log);
    *log = packed;
}

struct reading {
    struct jm_buffer events; /* And the damage. */
    struct jm_log_facts facts;
    int rc;
    double time;
    bool went_back;
    uint64_t step;
};

static int take(void *context, const struct jm_event *event)
{
    struct reading *reading = context;
    char line[JM_ENTRY_MAX_BYTES];
    jm_buffer_append(&reading->events, line, jm_entry_write(event, line));
    reading->went_back |= !(event->time >= reading->time && isfinite(event->time));
    reading->time = event->time;
    if (event->kind == JM_EVENT_STEP)
        reading->step = event->step;
    return 0;
}

static void note_damage(void *context, uint64_t line, const char *why)
{
    struct reading *reading = context;
    jm_buffer_printf(&reading->events, "line %d: %s\n", (int)line, why);
}

static struct jm_log_reader *open_reader(struct reading *reading, const char *pattern)
{
    *reading = (struct reading){.time = -INFINITY};
    struct jm_log_options options = {pattern, NULL, {take, reading}, note_damage, reading};
    struct jm_log_reader *reader;
    assert_int_equal(jm_log_reader_create(&options, &reader, NULL), 0);
    return reader;
}

/* In pieces of random size, or whole if `seed` is NULL. */
static struct reading read_log(const struct jm_buffer *log, size_t index, uint64_t *seed)
{
    struct reading reading;
    struct jm_log_reader *reader =
        open_reader(&reading, index < JM_COUNT(SAMPLES) ? SAMPLES[index].pattern : NULL);
    for (size_t at = 0, size; at < log->size; at += size) {
        size = log->size - at;
        size = seed ? 1 + random_below(seed, size < 40 ? size : 40) : size;
        /* A copy, so that a sanitizer sees any read past the piece. */
        char *piece = malloc(size);
        memcpy(piece, log->data + at, size);
        assert_int_equal(jm_log_reader_feed(reader, piece, size, NAN, NULL), 0);
        free(piece);
    }
    reading.rc = jm_log_reader_finish(reader, NULL);
    reading.facts = jm_log_reader_facts(reader);
    jm_log_reader_destroy(reader);
    return reading;
}

static void assert_same_in_pieces(const struct reading *whole, const struct jm_buffer *log,
                                  size_t index, uint64_t *seed)
{
    struct reading pieces = read_log(log, index, seed);
    assert_int_equal(pieces.rc, whole->rc);
    assert_string_equal(jm_buffer_text(&pieces.events), jm_buffer_text(&whole->events));
    jm_buffer_free(&pieces.events);
}

static void test_any_encoding_and_any_split_give_the_same_events(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (size_t index = 0; index <= JM_COUNT(SAMPLES); index++) {
        bool is_text = index < JM_COUNT(SAMPLES);
        struct jm_buffer log = make_log(index);
        struct reading whole = read_log(&log, index, NULL);
        assert_int_equal(whole.rc, 0);
        assert_string_equal(whole.facts.format, is_text ? SAMPLES[index].format : "TensorBoard");
        assert_int_equal(whole.facts.steps, SAMPLE_STEPS);
        assert_int_equal(whole.facts.damaged_lines, 0);
        for (int round = 0; round < 30; round++) {
            jm_buffer_free(&log);
            log = make_log(index);
            if (is_text && round % 3)
                widen(&log, round % 3 == 1);
            if (round % 2)
                compress_log(&log);
            assert_same_in_pieces(&whole, &log, index, &seed);
        }
        jm_buffer_free(&log);
        jm_buffer_free(&whole.events);
    }
}

static void mutate(struct jm_buffer *log, uint64_t *seed)
{
    static const char marks[] = "0123456789\n\r\0{}[]\"\\:/,.-e \033\xff";
    for (uint64_t count = 1 + random_below(seed, 12); count > 0; count--) {
        size_t at = random_below(seed, log->size), from = random_below(seed, log->size);
        if (count % 3)
            log->data[at] = marks[random_below(seed, sizeof marks - 1)];
        else
            memmove(log->data + at, log->data + from,
                    random_below(seed, log->size - (at > from ? at : from)) % 200);
    }
    jm_buffer_truncate(log, log->size - random_below(seed, 50));
}

static void test_damaged_logs_are_read_alike_and_never_go_back_in_time(void **state)
{
    (void)state;
    uint64_t seed = 2;
    for (size_t round = 0; round < 2400; round++) {
        size_t index = round % (JM_COUNT(SAMPLES) + 1);
        struct jm_buffer log = make_log(index);
        if (random_below(&seed, 10) == 0)
            compress_log(&log);
        mutate(&log, &seed);
        struct reading whole = read_log(&log, index, NULL);
        assert_true(whole.rc == 0 || whole.rc == -ENODATA);
        /* Entries are passed on as they are. */
        assert_true(index < 2 || !whole.went_back);
        assert_same_in_pieces(&whole, &log, index, &seed);
        jm_buffer_free(&log);
        jm_buffer_free(&whole.events);
    }
}

static void test_a_live_log_is_timed_by_its_arrival(void **state)
{
    (void)state;
    const char *const pieces[] = {"step 1\n", "step 2\n", "step 3\nstep 4\nstep 5\nstep 6"};
    for (int with_pattern = 0; with_pattern < 2; with_pattern++) {
        struct reading reading;
        struct jm_log_reader *reader = open_reader(&reading, with_pattern ? "p (\\d+)" : NULL);
        for (size_t i = 0; i < JM_COUNT(pieces); i++) {
            double arrival = 1700000000.0 + 3.0 * (double)i;
            assert_int_equal(
                jm_log_reader_feed(reader, pieces[i], strlen(pieces[i]), arrival, NULL), 0);
        }
        assert_int_equal(reading.step, 5);
        assert_near(reading.time, 1700000005, 1e-6);
        jm_log_reader_destroy(reader);
        jm_buffer_free(&reading.events);
    }
}

static int refuse(void *context, const struct jm_event *event)
{
    (void)context, (void)event;
    return -ENOSPC;
}

static void test_the_sinks_error_stops_every_format(void **state)
{
    (void)state;
    for (size_t index = 0; index <= JM_COUNT(SAMPLES); index++) {
        struct jm_buffer log = make_log(index);
        struct jm_log_options options = {index < JM_COUNT(SAMPLES) ? SAMPLES[index].pattern : NULL,
                                         .sink = {refuse, NULL}};
        struct jm_log_reader *reader;
        assert_int_equal(jm_log_reader_create(&options, &reader, NULL), 0);
        int rc = jm_log_reader_feed(reader, log.data, log.size, NAN, NULL);
        assert_int_equal(rc < 0 ? rc : jm_log_reader_finish(reader, NULL), -ENOSPC);
        jm_log_reader_destroy(reader);
        jm_buffer_free(&log);
    }
}

static void test_the_checksum_is_crc32c(void **state)
{
    (void)state;
    struct jm_buffer record = {0};
    jm_tfrecord_append(&record, "123456789", 9);
    assert_int_equal(jm_crc32c("123456789", 9), 0xe3069283);
    assert_int_equal(jm_little_endian(record.data + record.size - 4, 4), 0xc78ab0e5);
    jm_buffer_free(&record);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_any_encoding_and_any_split_give_the_same_events),
        cmocka_unit_test(test_damaged_logs_are_read_alike_and_never_go_back_in_time),
        cmocka_unit_test(test_a_live_log_is_timed_by_its_arrival),
        cmocka_unit_test(test_the_sinks_error_stops_every_format),
        cmocka_unit_test(test_the_checksum_is_crc32c),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
