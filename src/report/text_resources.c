/* One line for each resource: what was used, against its yardstick. */
#include <math.h>

#include "report/text_goodput.h"

#define HOSTS_WIDTH 24
#define NOTABLE_BYTES 1e6

static void end_line(struct jm_buffer *out, const char *label, struct jm_buffer *line)
{
    jm_add_wrapped(out, label, JM_LABEL_WIDTH, line, 2);
}

static void add_extreme(struct jm_buffer *line, struct json_object *rank, bool with_host)
{
    jm_buffer_printf(line, "%s (rank %.0f",
                     jm_duration(jm_json_number(rank, "compute_seconds")).text,
                     jm_json_number(rank, "rank"));
    if (with_host && jm_json_text(rank, "host")) {
        jm_buffer_add(line, ", ");
        jm_add_cut(line, jm_json_text(rank, "host"), HOSTS_WIDTH, JM_CUT_END);
    }
    jm_buffer_add_char(line, ')');
}

static void add_ranks(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *spread = jm_json_get(report, "spread");
    if (!spread)
        return;
    struct jm_buffer line = {0};
    bool many_hosts = jm_json_length(jm_json_get(jm_json_get(report, "job"), "hosts")) > 1;
    jm_buffer_add(&line, "computed for ");
    add_extreme(&line, jm_json_get(spread, "least"), false);
    jm_buffer_add(&line, " to ");
    add_extreme(&line, jm_json_get(spread, "most"), many_hosts);
    jm_buffer_printf(&line, ", %s apart", jm_percent(jm_rank_spread(report)).text);
    if (jm_json_length(jm_json_get(report, "steps")) > 1)
        jm_buffer_add(&line, ", in the longest parallel step");
    end_line(out, "Ranks", &line);
}

double jm_running_seconds(struct json_object *report)
{
    double wall = jm_json_number(jm_json_get(report, "resources"), "wall_seconds");
    double seconds = wall - jm_use_seconds(report, JM_USE_DOWN);
    return seconds > 0 ? seconds : NAN;
}

double jm_cores_used(struct json_object *report)
{
    return jm_json_number(jm_json_get(report, "resources"), "cpu_seconds") /
           jm_running_seconds(report);
}

static const char *machines(struct json_object *report)
{
    struct json_object *attempts = jm_json_get(report, "attempts");
    struct json_object *latest = jm_json_at(attempts, jm_json_length(attempts) - 1);
    return jm_json_length(jm_json_get(latest, "hosts")) > 1 ? "the machines'" : "the machine's";
}

static void add_cpu(struct json_object *report, struct jm_buffer *out)
{
    double used = jm_cores_used(report);
    double allotted = jm_json_number(jm_json_get(report, "allotted"), "cpus");
    double usable = jm_json_number(jm_json_get(report, "machine"), "cpus");
    if (isnan(used))
        return;
    struct jm_buffer line = {0};
    jm_buffer_add(&line, used > 0 && used < 0.005 ? "under 0.01" : jm_rough(used).text);
    if (allotted > 0)
        jm_buffer_printf(&line, " of %s core%s allotted", jm_rough(allotted).text,
                         jm_plural(allotted));
    else if (usable > 0)
        jm_buffer_printf(&line, " of %s %s usable core%s", machines(report), jm_rough(usable).text,
                         jm_plural(usable));
    else
        jm_buffer_add(&line, " cores");
    double in_mpi =
        jm_json_number(jm_json_get(report, "mpi"), "cpu_seconds") / jm_running_seconds(report);
    if (in_mpi >= 0.005)
        jm_buffer_printf(&line, ", of which %s was inside MPI", jm_rough(fmin(in_mpi, used)).text);
    double throttled = jm_json_number(jm_json_get(report, "resources"), "throttled_seconds");
    if (throttled > 0)
        jm_buffer_printf(&line, "; throttled for %s", jm_duration(throttled).text);
    end_line(out, "CPU", &line);
}

static void add_memory(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *resources = jm_json_get(report, "resources");
    double peak = jm_json_number(resources, "peak_rss_bytes");
    double allotted = jm_json_number(jm_json_get(report, "allotted"), "memory_bytes");
    double present = jm_json_number(jm_json_get(report, "machine"), "memory_bytes");
    struct jm_buffer line = {0};
    if (peak >= 0)
        jm_buffer_printf(&line, "peak %s", jm_bytes(peak).text);
    if (peak >= 0 && allotted > 0)
        jm_buffer_printf(&line, " of %s allotted (%s)", jm_bytes(allotted).text,
                         jm_percent(peak / allotted).text);
    else if (peak >= 0 && present > 0)
        jm_buffer_printf(&line, " of %s %s (%s)", machines(report), jm_bytes(present).text,
                         jm_percent(peak / present).text);
    double kills = jm_json_number(resources, "oom_kills");
    if (kills > 0)
        jm_buffer_printf(&line, "%s%s out-of-memory kill%s", line.size ? "; " : "",
                         jm_amount(kills).text, jm_plural(kills));
    end_line(out, "Memory", &line);
}

static void add_files(struct json_object *resources, struct jm_buffer *out)
{
    double read = jm_json_number(resources, "read_bytes");
    double written = jm_json_number(resources, "written_bytes");
    double fetched = jm_json_number(resources, "storage_read_bytes");
    double sent = jm_json_number(resources, "storage_written_bytes");
    struct jm_buffer line = {0};
    if (read >= 0 && written >= 0)
        jm_buffer_printf(&line, "read %s, wrote %s", jm_bytes(read).text, jm_bytes(written).text);
    /* The first figures include caches and pipes, and leave out mapped files. */
    if (fetched + sent >= NOTABLE_BYTES)
        jm_buffer_printf(&line, "%s(disk traffic: %s in, %s out)", line.size ? " " : "",
                         jm_bytes(fetched).text, jm_bytes(sent).text);
    end_line(out, "Files", &line);
}

static void add_energy(struct json_object *report, struct jm_buffer *out)
{
    double joules = jm_json_number(jm_json_get(report, "resources"), "energy_joules");
    double watts = joules / jm_running_seconds(report);
    if (!(watts > 0))
        return;
    struct jm_buffer line = {0};
    jm_buffer_printf(&line, "%s, or %s W, in all of %s CPUs and memory", jm_energy(joules).text,
                     jm_amount(round(watts)).text, machines(report));
    end_line(out, "Energy", &line);
}

static void add_params(struct json_object *report, size_t max_lines, struct jm_buffer *out)
{
    struct jm_buffer line = {0};
    for (jm_json_member param = jm_json_first(jm_json_get(report, "params")); param;
         param = param->next)
        jm_buffer_printf(&line, "%s%s=%s", line.size ? ", " : "", jm_json_key(param),
                         jm_json_text_or(jm_json_value(param), NULL, ""));
    jm_add_wrapped(out, "Params", JM_LABEL_WIDTH, &line, max_lines);
}

static void add_steps(struct json_object *report, struct jm_buffer *out)
{
    struct json_object *steps = jm_json_get(report, "steps"), *longest = jm_json_at(steps, 0);
    size_t count = jm_json_length(steps);
    if (count <= jm_json_length(jm_json_get(report, "attempts")))
        return;
    for (size_t i = 1; i < count; i++)
        if (jm_json_number(jm_json_at(steps, i), "wall_seconds") >
            jm_json_number(longest, "wall_seconds"))
            longest = jm_json_at(steps, i);
    struct jm_buffer line = {0};
    jm_buffer_printf(&line, "%s; the longest took %s: %s", jm_amount((double)count).text,
                     jm_duration(jm_json_number(longest, "wall_seconds")).text,
                     jm_json_text_or(longest, "command", "?"));
    jm_add_wrapped(out, "Steps", JM_LABEL_WIDTH, &line, 1);
}

static void add_attempts(struct json_object *attempts, size_t max_rows, struct jm_buffer *out)
{
    size_t count = jm_json_length(attempts), first = count > max_rows ? count - max_rows : 0;
    struct jm_table table = {.align = "lllrll", .flexible = 1};
    struct jm_buffer hosts = {0};
    for (size_t i = first; i < count && count > 1; i++) {
        struct json_object *attempt = jm_json_at(attempts, i);
        jm_buffer_truncate(&hosts, 0);
        jm_add_hosts(&hosts, jm_json_get(attempt, "hosts"), HOSTS_WIDTH / 2);
        if (first > 0)
            jm_table_printf(&table, "Attempt %zu of %zu", i + 1, count);
        else
            jm_table_printf(&table, "Attempt %zu", i + 1);
        jm_table_add(&table, jm_json_text_or(attempt, "scheduler_id", ""));
        jm_table_add(&table, jm_date(jm_json_number(attempt, "start_time")).text);
        jm_table_add(&table, jm_duration(jm_json_number(attempt, "wall_seconds")).text);
        jm_table_add(&table, jm_buffer_text(&hosts));
        jm_table_add(&table, jm_short_outcome(attempt).text);
    }
    jm_table_print(&table, out);
    jm_drop_scratch(out, &hosts);
}

void jm_text_resources(struct json_object *report, size_t max_attempts, struct jm_buffer *out)
{
    struct json_object *goodput = jm_training_of(report);
    if (goodput)
        jm_text_training(goodput, report, max_attempts, out);
    else
        add_attempts(jm_json_get(report, "attempts"), max_attempts, out);
    add_steps(report, out);
    if (goodput && max_attempts != JM_ALL)
        jm_text_machine_time(report, out);
    if (jm_json_get(report, "step_spread"))
        jm_text_step_spread(report, out);
    else
        add_ranks(report, out);
    jm_text_gpus(report, out);
    add_cpu(report, out);
    add_memory(report, out);
    add_files(jm_json_get(report, "resources"), out);
    add_energy(report, out);
    add_params(report, max_attempts == JM_ALL ? 0 : 1, out);
}
