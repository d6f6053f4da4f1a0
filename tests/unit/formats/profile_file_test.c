#include "support/testing.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "base/text.h"
#include "formats/profile_file.h"
#include "formats/record.h"
#include "support/profiles.h"

#define OPENING "jobmeter-profile\tversion=1"

/* A random profile, as bytes and as described. */
struct sample {
    struct jm_buffer bytes;
    struct jm_buffer description;
};

static struct sample make_sample(uint64_t *seed)
{
    struct sample sample = {0};
    struct jm_profile profile;
    random_profile(seed, &profile);
    jm_profile_encode(&profile, &sample.bytes);
    describe_profile(&profile, &sample.description);
    jm_profile_free(&profile);
    return sample;
}

static void free_sample(struct sample *sample)
{
    jm_buffer_free(&sample->bytes);
    jm_buffer_free(&sample->description);
}

/* Decodes a copy with nothing after it, so that a sanitizer sees any read past the end. */
static int decode_to(void (*render)(const struct jm_profile *, struct jm_buffer *),
                     const char *bytes, size_t size, struct jm_buffer *description,
                     struct jm_error *err)
{
    struct jm_profile profile;
    jm_profile_init(&profile);
    char *copy = malloc(size + !size);
    assert_non_null(copy);
    int rc = jm_profile_decode(memcpy(copy, bytes, size), size, &profile, err);
    free(copy);
    jm_buffer_truncate(description, 0);
    render(&profile, description);
    jm_profile_free(&profile);
    return rc;
}
#define decode(...) decode_to(describe_profile, __VA_ARGS__)

static void check_same(const char *bytes, size_t size, const struct jm_buffer *expected, int rc)
{
    struct jm_buffer found = {0};
    assert_int_equal(decode(bytes, size, &found, NULL), rc);
    assert_string_equal(found.data, expected->data);
    jm_buffer_free(&found);
}

/* Each of `lines` becomes a whole record. */
static int decode_records(const char *const *lines, struct jm_profile *out, struct jm_error *err)
{
    struct jm_buffer bytes = {0};
    for (; *lines; lines++)
        jm_record_end(&bytes, jm_record_begin(&bytes, *lines));
    jm_profile_init(out);
    int rc = jm_profile_decode(bytes.data, bytes.size, out, err);
    jm_buffer_free(&bytes);
    return rc;
}
#define RECORDS(...) ((const char *[]){__VA_ARGS__, NULL})

static void test_random_profiles_come_back_exactly(void **state)
{
    (void)state;
    uint64_t seed = 1;
    for (int round = 0; round < 300; round++) {
        struct sample sample = make_sample(&seed);
        check_same(sample.bytes.data, sample.bytes.size, &sample.description, 0);
        for (const char *at = sample.bytes.data; *at; at++)
            assert_true(*at == '\n' || *at == '\t' || (*at >= ' ' && *at < 0x7f));
        assert_null(strstr(sample.bytes.data, "=nan\t"));
        assert_null(strstr(sample.bytes.data, "=nan\n"));
        free_sample(&sample);
    }
}

static void test_the_bytes_of_a_small_profile(void **state)
{
    (void)state;
    struct jm_profile profile;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    jm_series_get(&profile.tally.series, JM_COUNTER, "n{a=\"x@y\"}", "100% \n ")->total = 2.5;
    jm_profile_encode(&profile, &bytes);
    assert_string_equal(bytes.data,
                        "@67e6d200 jobmeter-profile\tversion=1\n"
                        "@7571f1a6 counter\tkey=n{a=\"x%40y\"}\thelp=100%25 %0A%20\ttotal=2.5\n"
                        "@4c3ab413 end\tversion=1\trecords=1\n");
    jm_buffer_free(&bytes);
    jm_profile_free(&profile);
}

/* The lines that lie wholly outside [from, to). */
static void keep_untouched(const struct jm_buffer *bytes, size_t from, size_t to,
                           struct jm_buffer *out)
{
    jm_buffer_truncate(out, 0);
    jm_buffer_add(out, "");
    for (size_t start = 0, end; start < bytes->size; start = end) {
        end = (size_t)(strchr(bytes->data + start, '\n') + 1 - bytes->data);
        if (end <= from || start >= to)
            jm_buffer_append(out, bytes->data + start, end - start);
    }
}

static void test_a_cut_at_any_byte_is_noticed_and_keeps_the_lines_before(void **state)
{
    (void)state;
    uint64_t seed = 2;
    struct sample sample = make_sample(&seed);
    struct jm_buffer kept = {0}, expected = {0}, found = {0};
    size_t kept_size = SIZE_MAX;
    for (size_t size = 0; size + 1 < sample.bytes.size; size++) {
        /* A line that lacks only its newline is whole. */
        keep_untouched(&sample.bytes, size + 1, SIZE_MAX, &kept);
        if (kept.size != kept_size)
            decode_to(jm_profile_encode, kept.data, kept_size = kept.size, &expected, NULL);
        assert_int_equal(decode_to(jm_profile_encode, sample.bytes.data, size, &found, NULL),
                         -EBADMSG);
        assert_string_equal(found.data, expected.data);
    }
    assert_string_equal(found.data, sample.bytes.data);
    jm_buffer_free(&found);
    jm_buffer_free(&kept);
    jm_buffer_free(&expected);
    free_sample(&sample);
}

/* Changes every byte, and at the ends to something that is no blank. */
static void scribble(uint64_t *seed, char *bytes, size_t size)
{
    bool zeroes = random_below(seed, 2);
    for (size_t i = 0; i < size; i++) {
        if (zeroes)
            bytes[i] = 0;
        else if (i == 0 || i == size - 1)
            bytes[i] = (char)(0x80 + random_below(seed, 64));
        else
            bytes[i] = (char)(bytes[i] ^ (1 + random_below(seed, 255)));
    }
}

/* The job, its runs and its ranks, which a description starts with. Their order may differ. */
static void check_facts_survive(char *original, const char *found)
{
    strstr(original, "\nmpi ")[1] = '\0';
    for (const char *line = original, *end; (end = strchr(line + 1, '\n')); line = end)
        assert_non_null(memmem(found, strlen(found), line, (size_t)(end + 1 - line)));
}

static void test_a_scribble_costs_only_the_lines_that_it_touches(void **state)
{
    (void)state;
    uint64_t seed = 3;
    struct jm_buffer kept = {0}, expected = {0};
    for (int round = 0; round < 500; round++) {
        struct sample sample = make_sample(&seed);
        size_t length = 1 + random_below(&seed, round % 2 ? 4 : 1500);
        size_t from = random_below(&seed, sample.bytes.size - length + 1);
        keep_untouched(&sample.bytes, from, from + length, &kept);
        decode(kept.data, kept.size, &expected, NULL);
        scribble(&seed, sample.bytes.data + from, length);
        check_same(sample.bytes.data, sample.bytes.size, &expected, -EBADMSG);
        check_facts_survive(sample.description.data, expected.data);
        free_sample(&sample);
    }
    jm_buffer_free(&kept);
    jm_buffer_free(&expected);
}

static char *line_start(const struct jm_buffer *bytes, int line)
{
    char *at = bytes->data;
    while (--line > 0)
        at = strchr(at, '\n') + 1;
    return at;
}

static void check_message(const char *bytes, size_t size, const char *message)
{
    struct jm_buffer found = {0};
    struct jm_error err;
    assert_int_equal(decode(bytes, size, &found, &err), -EBADMSG);
    assert_contains(err.message, message);
    jm_buffer_free(&found);
}

static void test_the_error_names_the_place(void **state)
{
    (void)state;
    uint64_t seed = 4;
    struct sample sample = make_sample(&seed);
    struct jm_buffer *bytes = &sample.bytes, kept = {0};
    size_t second = (size_t)(line_start(bytes, 2) - bytes->data);
    check_message("", 0, "it is empty");
    check_message("hello\n", 6, "not a jobmeter profile");
    check_message(bytes->data, (size_t)(line_start(bytes, 6) - bytes->data), "short after line 5");
    check_message(bytes->data, second + 12, "at line 2, and its end is missing");
    check_message(bytes->data + second, bytes->size - second, "its start is missing");
    keep_untouched(bytes, second, second + 1, &kept);
    check_message(kept.data, kept.size, "lacks 1 of its");
    static const int lines[] = {3, 7, 8, 9, 11, 13, 15, 17};
    for (size_t i = 0; i < JM_COUNT(lines); i++)
        line_start(bytes, lines[i])[10] = '!';
    check_message(bytes->data, bytes->size, "at lines 3, 7-9, 11, 13 and more, up to 17");
    jm_buffer_free(&kept);
    free_sample(&sample);
}

static void test_what_editors_add_changes_nothing(void **state)
{
    (void)state;
    uint64_t seed = 5;
    struct sample sample = make_sample(&seed);
    static const char *const endings[] = {"\r\n", "\r", "\n\n", " \t\r\n\r\n"};
    for (size_t i = 0; i < JM_COUNT(endings); i++) {
        struct jm_buffer edited = {0};
        jm_buffer_add(&edited, "\xef\xbb\xbf\n");
        for (const char *at = sample.bytes.data; at[1]; at++)
            jm_buffer_add(&edited, *at == '\n' ? endings[i] : (char[]){*at, 0});
        check_same(edited.data, edited.size, &sample.description, 0);
        jm_buffer_free(&edited);
    }
    free_sample(&sample);
}

static void test_unknown_records_and_fields_are_skipped(void **state)
{
    (void)state;
    struct jm_profile profile;
    assert_int_equal(
        decode_records(RECORDS("jobmeter-profile\tversion=1\tzone=x", "gpu\tuuid=1",
                               "counter\tunit=m\ttotal=3\tkey=n", "end\tversion=1\trecords=2"),
                       &profile, NULL),
        0);
    assert_near(jm_series_find(&profile.tally.series, JM_COUNTER, "n")->total, 3, 0);
    jm_profile_free(&profile);
}

static void test_a_newer_version_is_refused_by_name(void **state)
{
    (void)state;
    struct jm_profile profile;
    struct jm_error err;
    const char *const *files[] = {RECORDS("jobmeter-profile\tversion=2", "job\tid=a"),
                                  RECORDS("job\tid=a", "end\tversion=2\trecords=1")};
    for (size_t i = 0; i < JM_COUNT(files); i++) {
        assert_int_equal(decode_records(files[i], &profile, &err), -ENOTSUP);
        assert_contains(err.message, "newer jobmeter, in profile version 2");
        assert_null(profile.identity.job_id);
    }
}

static void test_a_scribbled_version_is_only_damage(void **state)
{
    (void)state;
    uint64_t seed = 6;
    struct sample sample = make_sample(&seed);
    line_start(&sample.bytes, 2)[-2] = '7';
    check_same(sample.bytes.data, sample.bytes.size, &sample.description, -EBADMSG);
    free_sample(&sample);
}

static void test_a_checksum_does_not_make_nonsense_trusted(void **state)
{
    (void)state;
    static const char *const lines[] = {
        "counter\ttotal=1",
        "counter\tkey=a\ttotal=1x",
        "counter\tkey=a\ttotal=",
        "counter\tkey=a%00b\ttotal=1",
        "counter\tkey=a%4",
        "counter\tkey",
        "histogram\tkey=a\tbuckets=2:1,1:1",
        "histogram\tkey=a\tbuckets=nan:1",
        "histogram\tkey=a\tbuckets=1:1,",
        "rank\trank=-1",
        "rank\trank=2147483648",
        "run\tpid=1\tend=soon",
        "run\tspace=18446744073709551616",
        "part\tnode=n\tlaunch=0123456789abcdef0",
        "gap\twhy=x",
        "call\tcalls=1",
        "call\tname=MPI_Send\trank=x",
    };
    struct jm_profile profile;
    struct jm_buffer empty = {0}, found = {0};
    decode("", 0, &empty, NULL);
    for (size_t i = 0; i < JM_COUNT(lines); i++) {
        struct jm_error err;
        const char *const *file = RECORDS(OPENING, lines[i], "end\tversion=1\trecords=1");
        assert_int_equal(decode_records(file, &profile, &err), -EBADMSG);
        assert_string_equal(err.message, "damaged at line 2");
        jm_buffer_truncate(&found, 0);
        describe_profile(&profile, &found);
        assert_string_equal(found.data, empty.data);
        jm_profile_free(&profile);
    }
    jm_buffer_free(&empty);
    jm_buffer_free(&found);
}

static void test_calls_without_their_rank_leave_its_time_unknown(void **state)
{
    (void)state;
    struct jm_profile profile;
    decode_records(RECORDS("call\trank=3\tname=MPI_Send\tcalls=5"), &profile, NULL);
    assert_int_equal(profile.tally.ranks[0].place.rank, 3);
    assert_near(profile.tally.ranks[0].calls[0].calls, 5, 0);
    assert_true(isnan(profile.tally.ranks[0].time.mpi_seconds));
    jm_profile_free(&profile);
}

static void test_a_large_profile(void **state)
{
    (void)state;
    struct jm_profile profile;
    struct sample sample = {0};
    jm_profile_init(&profile);
    for (int i = 0; i < 100000; i++) {
        struct jm_call call = {"", i, i / 7.0, NAN};
        snprintf(call.name, sizeof call.name, "n%d", i);
        jm_series_get(&profile.tally.series, JM_COUNTER, call.name, NULL)->total = i;
        struct jm_place place = {JM_LAUNCHER_PMI, i % 128, 128};
        if (i < 128 * 100)
            jm_rank_mpi_add_call(jm_tally_rank(&profile.tally, place), &call);
    }
    jm_profile_encode(&profile, &sample.bytes);
    describe_profile(&profile, &sample.description);
    check_same(sample.bytes.data, sample.bytes.size, &sample.description, 0);
    free_sample(&sample);
    jm_profile_free(&profile);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_random_profiles_come_back_exactly),
        cmocka_unit_test(test_the_bytes_of_a_small_profile),
        cmocka_unit_test(test_a_cut_at_any_byte_is_noticed_and_keeps_the_lines_before),
        cmocka_unit_test(test_a_scribble_costs_only_the_lines_that_it_touches),
        cmocka_unit_test(test_the_error_names_the_place),
        cmocka_unit_test(test_what_editors_add_changes_nothing),
        cmocka_unit_test(test_unknown_records_and_fields_are_skipped),
        cmocka_unit_test(test_a_newer_version_is_refused_by_name),
        cmocka_unit_test(test_a_scribbled_version_is_only_damage),
        cmocka_unit_test(test_a_checksum_does_not_make_nonsense_trusted),
        cmocka_unit_test(test_calls_without_their_rank_leave_its_time_unknown),
        cmocka_unit_test(test_a_large_profile),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
