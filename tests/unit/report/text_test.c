#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/names.h"
#include "base/array.h"
#include "base/text.h"
#include "report/words.h"
#include "support/made_job.h"
#include "support/testing.h"

static struct jm_profile two_ranks(double compute0, double compute1)
{
    struct jm_profile part = made_part(1, "n01", 0, 50);
    made_rank(&part, 0, 2, compute0, 49.5 - compute0);
    made_rank(&part, 1, 2, compute1, 49.5 - compute1);
    return part;
}

static const char *text_of(const char *dir, const char *id, struct jm_profile part)
{
    save_part(dir, id, &part);
    return made_text(made_report(dir, id, 100), false);
}

static void test_a_healthy_job(void **state)
{
    struct jm_profile part = two_ranks(45.4, 44.6);
    part.identity.allotted_cpus = 2;
    part.usage.read_bytes = 2e6;
    part.usage.written_bytes = 120e6;
    made_series(&part.tally.series, JM_COUNTER, "steps_total", 2500);
    made_series(&part.tally.series, JM_GAUGE, "temperature", 3);
    made_series(&part.tally.series, JM_GAUGE, "temperature", 1.6453);
    jm_profile_add_gap(&part, "energy", "no permission", NULL);
    assert_string_equal(text_of(*state, MADE_JOB, part),
                        "jobmeter: lmp -in in.melt completed in 50.0 s (2 ranks on n01)\n"
                        "Nothing to fix: 90% of the time was computing, and the ranks were even.\n"
                        "\n"
                        "Where the time went (mean rank)\n"
                        "  compute           45.0 s   90%  ####################################\n"
                        "  MPI               4.50 s    9%  ####\n"
                        "  idle              0.50 s    1%  .\n"
                        "  (I/O time is estimated by sampling process states)\n"
                        "\n"
                        "MPI, per rank         time  calls    sent\n"
                        "  MPI_Allreduce     4.50 s  1,000  8.0 kB\n"
                        "\n"
                        "Ranks    computed for 44.6 s (rank 1) to 45.4 s (rank 0), 2% apart\n"
                        "CPU      1.98 of 2 cores allotted, of which 0.18 was inside MPI\n"
                        "Memory   peak 410 MB of the machine's 8.0 GB (5%)\n"
                        "Files    read 2.0 MB, wrote 120 MB\n"
                        "\n"
                        "Your metrics\n"
                        "  steps_total  2,500 in all, 50 a second\n"
                        "  temperature  last 1.645, range 1.645 to 3\n"
                        "\n"
                        "Not measured: energy (no permission)\n"
                        "More: jobmeter report 7301 --full\n");
}

static void test_only_a_healthy_job_has_nothing_to_fix(void **state)
{
    assert_contains(text_of(*state, "uneven", two_ranks(42, 45)),
                    "\nNothing to fix: 87% of the time was computing and 12% in MPI.\n");
    assert_contains(
        text_of(*state, "late", two_ranks(20, 45)),
        "\nOne fix would have saved about 25.0 s (50% of the time).\n\n1. Rank 1 on n01");
    assert_contains(text_of(*state, "waiting", two_ranks(1, 1)),
                    "\nNo fault found: 97% of the time was in MPI.\n");
    struct jm_profile part = two_ranks(45, 45);
    part.identity.allotted_cpus = 3;
    assert_contains(text_of(*state, "wide", part),
                    "\n90% of the time was computing, but allotted cores went unused.\n");
    part = two_ranks(45, 45);
    made_series(&part.node, JM_COUNTER, JM_SERIES_THROTTLED, 4);
    const char *text = text_of(*state, "throttled", part);
    assert_contains(text, "\n90% of the time was computing, but it ran into its CPU limit.\n");
    assert_contains(text, "throttled");
    part = two_ranks(45, 45);
    made_series(&part.node, JM_COUNTER, JM_SERIES_OOM_KILLS, 1);
    text = text_of(*state, "oom", part);
    assert_contains(text, "\nMemory ran out.");
    assert_contains(text, "1 out-of-memory kill\n");
    part = made_part(1, "n01", 0, 0.2);
    made_rank(&part, 0, 0, 0.2, 0);
    assert_contains(text_of(*state, "short", part), "\nToo short to judge.\n");
}

static void test_unseen_time_is_not_called_something_else(void **state)
{
    struct jm_profile part = made_part(1, "n01", 0, 10);
    made_rank(&part, 0, 0, 1, 0);
    jm_profile_add_gap(&part, JM_GAP_NETWORK_IO, "/home is on NFS", NULL);
    const char *text = text_of(*state, "nfs", part);
    assert_contains(text, "\n90% of the time was network I/O or idle");
    assert_null(strstr(text, "\n  idle"));
    part = made_part(1, "n01", 0, 10);
    made_rank(&part, 0, 0, 10, 0);
    jm_profile_add_gap(&part, JM_GAP_MPI_CALLS, "it is static", NULL);
    assert_contains(text_of(*state, "static", part), "but time in MPI was not seen.\n");
    assert_null(member_at(made_report(*state, "static", 100), "/time/mpi"));
}

static void add_clutter(struct jm_profile *part, const char *long_text)
{
    char name[600];
    jm_set_text(&part->command, long_text);
    for (int i = 0; i < 1000; i++) {
        snprintf(name, sizeof name, "m%d_total{path=\"%.400s\"}", i, long_text);
        made_series(&part->tally.series, i % 2 ? JM_GAUGE : JM_COUNTER, name, -1.5e300);
    }
    for (int i = 0; i < 500; i++) {
        struct jm_call call = {.calls = 1e12, .seconds = i, .bytes = 1e18};
        snprintf(call.name, sizeof call.name, "MPI_%040d", i);
        jm_rank_mpi_add_call(&part->tally.ranks[0], &call);
    }
    for (int i = 0; i < 20; i++) {
        snprintf(name, sizeof name, "gap %d", i);
        jm_profile_add_gap(part, name, long_text, "jobmeter doctor");
        jm_profile_set_param(part, name, long_text);
    }
    made_series(&part->node, JM_COUNTER, JM_SERIES_ENERGY, 1e9);
}

static void test_a_huge_job_fits_on_a_screen(void **state)
{
    struct jm_buffer long_text = {0};
    for (int i = 0; i < 50; i++)
        jm_buffer_add(&long_text, "\xe8\xa8\x88\xe7\xae\x97 \033[2J\n\xff");
    for (int attempt = 0; attempt < 49; attempt++) {
        struct jm_profile part =
            made_part(attempt, long_text.data, attempt * 900, attempt * 900 + 500);
        made_end(&part, 0, JM_RUN_GOING, 0, 0);
        save_part(*state, MADE_JOB, &part);
    }
    for (int node = 0; node < 64; node++) {
        char host[32];
        snprintf(host, sizeof host, "n%03d", node);
        struct jm_profile part = made_part(99, host, 50000, 90000);
        for (int rank = node; rank < 10000; rank += 64) {
            struct jm_rank *made = made_rank(&part, rank, 10000, 10000 + rank, 5000);
            made->activity.waiting = made->activity.blocked = 3000;
        }
        if (node == 0)
            add_clutter(&part, long_text.data);
        save_part(*state, MADE_JOB, &part);
    }
    struct json_object *report = made_report(*state, MADE_JOB, 1e6);
    const char *text = made_text(report, false);
    assert_in_range(line_count(text), 20, 32);
    assert_contains(text, "(10,000 ranks on 65 hosts)");
    assert_contains(text, "(rank 9999, n015)");
    assert_contains(text, "Attempt 50 of 50");
    json_object_object_del(report, "findings");
    assert_contains(made_text(report, false), "\n  500 others");
    assert_true(line_count(made_text(report, true)) > 10000 + 1000 + 500 + 64 + 50);
    jm_buffer_free(&long_text);
}

static void test_the_brief_value_gives_the_same_text(void **state)
{
    char *expected = strdup(text_of(*state, MADE_JOB, two_ranks(20, 40)));
    struct jm_report_source source = {.state_dir = *state, .job_id = MADE_JOB};
    struct json_object *brief = NULL;
    assert_int_equal(jm_report_build(&source, JM_REPORT_BRIEF, MADE_EPOCH, &brief, NULL), 0);
    assert_null(member_at(brief, "/ranks"));
    json_object_object_del(brief, "state_dir");
    assert_string_equal(made_text(brief, false), expected);
    json_object_put(brief);
    free(expected);
}

static void test_a_value_of_another_shape_still_renders(void **state)
{
    (void)state;
    struct json_object *odd = json_tokener_parse(
        "{\"job\": [], \"time\": 3, \"attempts\": [1, null], \"mpi\": {\"functions\": {\"f\": 1}},"
        " \"unchecked\": [null], \"gauges\": {\"g\": []}, \"ranks\": [2], \"steps\": {}}");
    assert_contains(made_text(odd, false), "jobmeter: the job");
    assert_contains(made_text(odd, true), "jobmeter: the job");
    json_object_put(odd);
}

static void test_hosts_are_listed_as_ranges(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"['n11', 'n12', 'n13', 'n14']", "n[11-14]"},
        {"['gpu3', 'login', 'n08', 'n09', 'n10', 'n12']", "gpu3,login,n[08-10,12]"},
        {"['n', 'n1', 'n9', 'n10', 'n011']", "n,n[1,9-10,011]"},
        {"['alpha.example.org', 'beta.example.org']", "2 hosts"},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_buffer out = {0};
        struct json_object *hosts = json_tokener_parse(cases[i][0]);
        jm_add_hosts(&out, hosts, 24);
        assert_string_equal(out.data, cases[i][1]);
        json_object_put(hosts);
        jm_buffer_free(&out);
    }
}

static void test_a_long_command_keeps_its_program(void **state)
{
    (void)state;
    static const char *const cases[][2] = {
        {"mpirun.openmpi --bind-to none -np 2 /usr/bin/lmp -in in.melt", "lmp -in in.melt"},
        {"/opt/env/bin/python train.py --epochs 3 --rate 0.1", "python train.py --epochs 3 --..."},
    };
    for (size_t i = 0; i < JM_COUNT(cases); i++) {
        struct jm_buffer out = {0};
        jm_add_short_command(&out, cases[i][0], 32);
        assert_string_equal(out.data, cases[i][1]);
        jm_buffer_free(&out);
    }
}

static void test_figures_round_into_the_next_unit(void **state)
{
    (void)state;
    assert_string_equal(jm_duration(0.0996).text, "0.10 s");
    assert_string_equal(jm_duration(99.96).text, "1m40s");
    assert_string_equal(jm_duration(3599.6).text, "1h00m");
    assert_string_equal(jm_duration(35 * 3600).text, "35h00m");
    assert_string_equal(jm_duration(NAN).text, "-");
    assert_string_equal(jm_bytes(999600).text, "1.0 MB");
    assert_string_equal(jm_energy(572 * 3.6e6).text, "572 kWh");
    assert_string_equal(jm_amount(-1234567).text, "-1,234,567");
    assert_string_equal(jm_amount(999.97).text, "1,000");
    assert_string_equal(jm_percent(0.002).text, "<1%");
    assert_contains(jm_short_date(MADE_EPOCH, MADE_EPOCH).text, "Jan 1");
    assert_contains(jm_short_date(MADE_EPOCH, MADE_EPOCH + 3e7).text, "2027-01-1");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        scratch_test(test_a_healthy_job),
        scratch_test(test_only_a_healthy_job_has_nothing_to_fix),
        scratch_test(test_unseen_time_is_not_called_something_else),
        scratch_test(test_a_huge_job_fits_on_a_screen),
        scratch_test(test_the_brief_value_gives_the_same_text),
        cmocka_unit_test(test_a_value_of_another_shape_still_renders),
        cmocka_unit_test(test_hosts_are_listed_as_ranges),
        cmocka_unit_test(test_a_long_command_keeps_its_program),
        cmocka_unit_test(test_figures_round_into_the_next_unit),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
