/* What grows with the job, and so is only in the full report: steps, hosts and ranks. */
#include "report/text.h"

static void add_cells(struct jm_table *table, const char *const *cells)
{
    for (; *cells; cells++)
        jm_table_add(table, *cells);
}

static void end_table(struct jm_table *table, struct jm_buffer *out)
{
    jm_buffer_add_char(out, '\n');
    jm_table_print(table, out);
}

static void add_fact(struct jm_buffer *out, const char *label, const char *text)
{
    struct jm_buffer line = {0};
    jm_buffer_add(&line, text ? text : "");
    jm_add_wrapped(out, label, JM_LABEL_WIDTH + 2, &line, 0);
}

static void add_host_fact(struct jm_buffer *out, const char *label, struct json_object *hosts)
{
    struct jm_buffer line = {0};
    jm_add_hosts(&line, hosts, SIZE_MAX);
    jm_add_wrapped(out, label, JM_LABEL_WIDTH + 2, &line, 0);
}

static void add_facts(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *job = jm_json_get(report, "job");
    add_fact(out, "Job", jm_json_text(job, "id"));
    add_fact(out, "Command", jm_json_text(job, "command"));
    add_fact(out, "Folder", jm_json_text(job, "run_dir"));
    add_fact(out, "User", jm_json_text(job, "user"));
    if (jm_json_get(job, "start_time"))
        add_fact(out, "Started", jm_date(jm_json_number(job, "start_time")).text);
    add_fact(out, "Cluster", jm_json_text(job, "cluster"));
    add_fact(out, "Partition", jm_json_text(job, "partition"));
    add_host_fact(out, "Hosts", jm_json_get(job, "hosts"));
    add_host_fact(out, "Missing", jm_json_get(job, "missing_hosts"));
    add_fact(out, "MPI", jm_json_text(jm_json_get(report, "mpi"), "library"));
}

static void add_steps(struct json_object *steps, struct jm_buffer *out)
{
    struct jm_table table = {.align = "lrrrrll", .flexible = 6};
    add_cells(&table, (const char *const[]){"Step", "attempt", "ranks", "time", "CPU time", "end",
                                            "command", NULL});
    for (size_t i = 0; i < jm_json_length(steps); i++) {
        struct json_object *step = jm_json_at(steps, i);
        jm_table_printf(&table, "  %.12s", jm_json_text_or(step, "step", "-"));
        jm_table_add(&table, jm_amount(jm_json_number(step, "attempt")).text);
        jm_table_add(&table, jm_amount(jm_json_number(step, "size")).text);
        jm_table_add(&table, jm_duration(jm_json_number(step, "wall_seconds")).text);
        jm_table_add(&table, jm_duration(jm_json_number(step, "cpu_seconds")).text);
        jm_table_add(&table, jm_short_outcome(step).text);
        jm_table_add(&table, jm_json_text_or(step, "command", ""));
    }
    end_table(&table, out);
}

static void add_hosts(struct json_object *hosts, struct jm_buffer *out)
{
    struct jm_table table = {.align = "lrrrr", .whole = true};
    add_cells(&table,
              (const char *const[]){"Host", "CPU time", "peak memory", "read", "wrote", NULL});
    for (size_t i = 0; i < jm_json_length(hosts); i++) {
        struct json_object *host = jm_json_at(hosts, i);
        jm_table_printf(&table, "  %s", jm_json_text_or(host, "host", "?"));
        jm_table_add(&table, jm_duration(jm_json_number(host, "cpu_seconds")).text);
        jm_table_add(&table, jm_bytes(jm_json_number(host, "peak_rss_bytes")).text);
        jm_table_add(&table, jm_bytes(jm_json_number(host, "read_bytes")).text);
        jm_table_add(&table, jm_bytes(jm_json_number(host, "written_bytes")).text);
    }
    end_table(&table, out);
}

static void add_ranks(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *ranks = jm_json_get(report, "ranks");
    struct jm_table table = {.align = "rlrrrrrrl", .flexible = 1};
    bool plain_idle = jm_use_names(report, JM_USE_IDLE).row == jm_uses[JM_USE_IDLE].row;
    add_cells(&table, (const char *const[]){"Rank", "host", "compute", "MPI", "I/O", "CPU wait",
                                            plain_idle ? "idle" : "other", "memory", "", NULL});
    for (size_t i = 0; i < jm_json_length(ranks); i++) {
        struct json_object *rank = jm_json_at(ranks, i), *time = jm_json_get(rank, "time");
        jm_table_printf(&table, "%.0f", jm_json_number(rank, "rank"));
        jm_table_add(&table, jm_json_text_or(rank, "host", "?"));
        for (enum jm_use use = 0; use <= JM_USE_IDLE; use++)
            jm_table_add(&table, jm_duration(jm_json_number(time, jm_uses[use].key)).text);
        jm_table_add(&table, jm_bytes(jm_json_number(rank, "peak_rss_bytes")).text);
        jm_table_add(&table,
                     jm_says(rank, "state", "completed") ? "" : jm_short_outcome(rank).text);
    }
    end_table(&table, out);
}

void jm_text_details(struct json_object *report, struct jm_buffer *out)
{
    add_facts(report, out);
    if (jm_json_get(report, "steps"))
        add_steps(jm_json_get(report, "steps"), out);
    if (jm_json_get(report, "hosts"))
        add_hosts(jm_json_get(report, "hosts"), out);
    if (jm_json_get(report, "gpus"))
        jm_text_gpu_table(jm_json_get(report, "gpus"), out);
    if (jm_json_get(report, "ranks"))
        add_ranks(report, out);
}
