#include "support/made_job.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

#include "base/text.h"
#include "formats/profile_file.h"
#include "report/layout.h"
#include "store/archive.h"
#include "support/testing.h"

struct jm_profile made_part(int launch, const char *host, double start, double end)
{
    struct jm_profile part;
    jm_profile_init(&part);
    snprintf(part.identity.launch, sizeof part.identity.launch, "%016x", (unsigned)launch);
    assert_int_equal(jm_set_text(&part.identity.attempt, part.identity.launch), 0);
    assert_int_equal(jm_set_text(&part.identity.node, host), 0);
    assert_int_equal(jm_set_text(&part.command, "lmp -in in.melt"), 0);
    part.start_time = MADE_EPOCH + start;
    part.beat_time = MADE_EPOCH + end;
    part.usable_cpus = 2;
    part.node_memory_bytes = 8e9;
    part.io_method = JM_IO_STATES;
    made_end(&part, 0, JM_RUN_EXITED, 0, end);
    return part;
}

struct jm_rank *made_rank(struct jm_profile *part, int rank, int size, double compute, double mpi)
{
    struct jm_place place = {size ? JM_LAUNCHER_OPEN_MPI : JM_LAUNCHER_NONE, rank, size};
    struct jm_rank *made = jm_profile_rank(part, place);
    assert_non_null(made);
    made->start_time = part->start_time;
    made->end_time = part->beat_time;
    made->activity = (struct jm_activity){part->beat_time - part->start_time, compute + mpi, 0, 0};
    made->usage.user_seconds = compute + mpi;
    made->peak_rss_bytes = 205e6;
    jm_usage_add(&part->usage, &made->usage);
    part->peak_rss_bytes = jm_add_known(part->peak_rss_bytes, made->peak_rss_bytes);
    if (mpi > 0) {
        struct jm_rank_mpi *calls = jm_tally_rank(&part->tally, place);
        assert_non_null(calls);
        calls->time = (struct jm_call_time){.mpi_seconds = mpi, .mpi_cpu_seconds = mpi};
        assert_int_equal(
            jm_rank_mpi_add_call(calls, &(struct jm_call){"MPI_Allreduce", 1000, mpi, 8000}), 0);
    }
    return made;
}

struct jm_run *made_end(struct jm_profile *part, int index, enum jm_run_end end, int status,
                        double time)
{
    struct jm_run *run = jm_profile_run(part, (struct jm_process_id){.pid = 100 + index});
    assert_non_null(run);
    run->start_time = part->start_time;
    run->end_time = end == JM_RUN_GOING ? NAN : MADE_EPOCH + time;
    run->end = end;
    run->status = status;
    return run;
}

struct jm_series *made_series(struct jm_series_set *set, enum jm_series_kind kind, const char *key,
                              double value)
{
    struct jm_series *series = jm_series_get(set, kind, key, NULL);
    assert_non_null(series);
    if (kind == JM_COUNTER)
        series->total += value;
    else if (kind == JM_GAUGE)
        jm_gauge_observe(&series->gauge, value, MADE_EPOCH);
    else
        series->histogram.sum += value;
    return series;
}

void save_part(const char *state_dir, const char *job_id, struct jm_profile *part)
{
    static unsigned serial;
    char name[64];
    snprintf(name, sizeof name, "%s.%u", part->identity.launch, serial++);
    struct jm_buffer bytes = {0};
    assert_int_equal(jm_set_text(&part->identity.job_id, job_id), 0);
    jm_profile_encode(part, &bytes);
    assert_int_equal(jm_archive_save(state_dir, job_id, name, bytes.data, bytes.size, NULL), 0);
    jm_buffer_free(&bytes);
    jm_profile_free(part);
}

struct json_object *made_report(const char *state_dir, const char *job_id, double now)
{
    static struct json_object *report;
    json_object_put(report);
    struct jm_report_source source = {.state_dir = state_dir, .job_id = job_id};
    struct json_object *built = NULL;
    assert_int_equal(jm_report_build(&source, JM_REPORT_WHOLE, MADE_EPOCH + now, &built, NULL), 0);
    struct jm_buffer text = {0};
    jm_json_write(built, &text);
    json_object_put(built);
    report = json_tokener_parse(jm_buffer_text(&text));
    jm_buffer_free(&text);
    assert_non_null(report);
    json_object_object_del(report, "state_dir");
    return report;
}

const char *made_text(struct json_object *report, bool full)
{
    static struct jm_buffer text;
    jm_buffer_truncate(&text, 0);
    jm_report_text(report, full, &text);
    assert_true(jm_ends_with(jm_buffer_text(&text), "\n"));
    for (char *line = text.data, *end; (end = strchr(line, '\n')); line = end + 1) {
        *end = '\0';
        if (jm_width(line) > JM_COLUMNS || strpbrk(line, "\033\r\t"))
            fail_msg("unfit for a terminal: %s", line);
        *end = '\n';
    }
    return jm_buffer_text(&text);
}

struct json_object *member_at(struct json_object *value, const char *path)
{
    struct json_object *found = NULL;
    return json_pointer_get(value, path, &found) == 0 ? found : NULL;
}

double number_at(struct json_object *value, const char *path)
{
    return jm_json_number(member_at(value, path), NULL);
}

const char *text_at(struct json_object *value, const char *path)
{
    return jm_json_text_or(member_at(value, path), NULL, "");
}

double total_time(struct json_object *value)
{
    double total = 0;
    for (jm_json_member use = jm_json_first(jm_json_get(value, "time")); use; use = use->next) {
        assert_true(jm_json_number(jm_json_value(use), NULL) >= 0);
        total += jm_json_number(jm_json_value(use), NULL);
    }
    return total;
}

size_t line_count(const char *text)
{
    size_t count = 0;
    for (; *text; text++)
        count += *text == '\n';
    return count;
}
