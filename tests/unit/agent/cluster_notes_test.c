#include "support/testing.h"

#include <errno.h>
#include <string.h>

#include "agent/daemon/cluster/notes.h"
#include "agent/daemon/cluster/unsent.h"
#include "base/array.h"
#include "formats/profile_file.h"

static struct jm_span note_named(const char *name, struct jm_buffer *notes)
{
    struct jm_job_note_head head = {JM_NOTE_EVENTS, "../job", name, true, 1.5, 7};
    jm_buffer_truncate(notes, 0);
    jm_job_note_put(notes, &head, (struct jm_span){"x\n", 2});
    struct jm_wire wire = jm_wire_open(jm_span_of(notes));
    return jm_wire_span(&wire);
}

static void test_a_note_is_read_whole_or_not_at_all(void **state)
{
    (void)state;
    struct jm_buffer notes = {0};
    struct jm_job_note_head head;
    struct jm_span body, note = note_named("posted.0.n%201", &notes);
    assert_int_equal(jm_job_note_read(note, &head, &body), 0);
    assert_string_equal(head.job_id, "../job");
    assert_true(head.is_last && head.sent_time == 1.5 && head.offset == 7 && body.size == 2);
    for (size_t size = 1; size < note.size; size++)
        assert_int_equal(jm_job_note_read((struct jm_span){note.data, size}, &head, &body),
                         -EBADMSG);
    assert_int_equal(jm_job_note_read((struct jm_span){"E\2", 2}, &head, &body), -ENOTSUP);
    assert_int_equal(jm_job_note_read((struct jm_span){"N\1", 2}, &head, &body), -ENOMSG);
    jm_buffer_free(&notes);
}

static void test_a_note_names_only_a_plain_file_of_its_job(void **state)
{
    (void)state;
    static const char *const names[] = {"", "..", "../x", "a/b", "/x", ".x", "a\n", "merged.x"};
    struct jm_buffer notes = {0};
    struct jm_job_note_head head;
    struct jm_span body;
    for (size_t i = 0; i < JM_COUNT(names); i++)
        assert_int_equal(jm_job_note_read(note_named(names[i], &notes), &head, &body), -EBADMSG);
    jm_buffer_free(&notes);
}

static void test_a_summary_has_no_series_and_drops_calls_to_fit(void **state)
{
    (void)state;
    struct jm_profile profile, read;
    struct jm_buffer bytes = {0};
    jm_profile_init(&profile);
    jm_profile_init(&read);
    jm_series_get(&profile.tally.series, JM_COUNTER, "n_total", NULL)->total = 1;
    for (int rank = 0; rank < 512; rank++) {
        struct jm_rank_mpi *mpi = jm_tally_rank(&profile.tally, (struct jm_place){1, rank, 512});
        for (int i = 0; i < 60; i++) {
            struct jm_call call = {.name = {'f', (char)('A' + i)}, .calls = 1};
            assert_int_equal(jm_rank_mpi_add_call(mpi, &call), 0);
        }
    }
    assert_int_equal(jm_summary_encode(&profile, &bytes), 0);
    assert_int_equal(jm_profile_decode(bytes.data, bytes.size, &read, NULL), 0);
    assert_int_equal(read.tally.series.count, 0);
    assert_int_equal(read.tally.rank_count, 512);
    assert_int_equal(read.gap_count, 1);
    jm_profile_free(&profile);
    jm_profile_free(&read);
    jm_buffer_free(&bytes);
}

static void list(void *out, const char *job_id, const char *name)
{
    jm_buffer_printf(out, "%s/%s;", job_id, name);
}

static void test_the_first_list_of_unsent_parts_opens_and_others_are_named(void **state)
{
    struct jm_buffer seen = {0};
    struct jm_error err;
    assert_int_equal(jm_unsent_load(*state, list, &seen, &err), 0);
    assert_int_equal(jm_unsent_load(JM_SOURCE_DIR "/tests/fixtures/cluster-1", list, &seen, &err),
                     0);
    assert_contains(jm_buffer_text(&seen), "e/posted.");
    put_file(*state, "unsent", "jobmeter-unsent 2\n");
    assert_int_equal(jm_unsent_load(*state, list, &seen, &err), -ENOTSUP);
    put_file(*state, "unsent", "jobmeter-unsent 1\n\7ab");
    assert_int_equal(jm_unsent_load(*state, list, &seen, &err), -EBADMSG);
    assert_contains(err.message, "unsent is damaged");
    jm_buffer_free(&seen);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(test_a_note_is_read_whole_or_not_at_all),
        cmocka_unit_test(test_a_note_names_only_a_plain_file_of_its_job),
        cmocka_unit_test(test_a_summary_has_no_series_and_drops_calls_to_fit),
        scratch_test(test_the_first_list_of_unsent_parts_opens_and_others_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
