/* Every name here is stored in users' archives, and so never changes. */
#include "formats/profile_records.h"

static const char *const id_sources[] = {
    [JM_ID_USER] = "",
    [JM_ID_SCHEDULER] = "scheduler",
    [JM_ID_LAUNCHER] = "launcher",
    [JM_ID_GENERATED] = "generated",
    NULL,
};

static const char *const run_ends[] = {
    [JM_RUN_GOING] = "going",
    [JM_RUN_EXITED] = "exited",
    [JM_RUN_SIGNALLED] = "signalled",
    [JM_RUN_LOST] = "lost",
    NULL,
};

static const char *const stop_reasons[] = {
    [JM_STOP_NONE] = "",
    [JM_STOP_CANCELLED] = "cancelled",
    [JM_STOP_REQUEUED] = "requeued",
    [JM_STOP_TIME_LIMIT] = "time_limit",
    [JM_STOP_PREEMPTED] = "preempted",
    [JM_STOP_EVICTED] = "evicted",
    [JM_STOP_OUT_OF_MEMORY] = "out_of_memory",
    [JM_STOP_NODE_FAILED] = "node_failed",
    [JM_STOP_NODE_LOST] = "node_lost",
    NULL,
};

static const char *const io_methods[] = {
    [JM_IO_UNSEEN] = "",
    [JM_IO_STATES] = "states",
    [JM_IO_DELAY_ACCOUNTING] = "delay_accounting",
    NULL,
};

static const char *const resources[] = {
    [JM_RESOURCE_CPU] = "cpu",
    [JM_RESOURCE_DISK] = "disk",
    NULL,
};

static const char *const doings[] = {
    [JM_DOING_SLEEP] = "sleep",     [JM_DOING_LOCK] = "lock",
    [JM_DOING_COMPUTE] = "compute", [JM_DOING_MPI] = "mpi",
    [JM_DOING_STORAGE] = "storage", [JM_DOING_STOPPED] = "stopped",
    [JM_DOING_EXITED] = "exited",   NULL,
};

/* These describe the struct that OWNER names where they are used. */
#define FIELD(name, member, type) JM_FIELD(OWNER, name, member, type)
#define SAME(member, type) FIELD(#member, member, type)
#define WORD(name, member, words) JM_FIELD_WITH(words, OWNER, name, member, WORD)
#define USAGE(field, series, help) FIELD(#field, usage.field, DOUBLE),
#define REAPED(field, series, help) FIELD("reaped_" #field, reaped.field, DOUBLE),
#define PLACE FIELD("launcher", place.launcher, INDEX), FIELD("rank", place.rank, INDEX)

const struct jm_field jm_profile_frame_fields[] = {
    JM_FIELD(struct jm_profile_frame, "version", version, UNSIGNED),
    JM_FIELD(struct jm_profile_frame, "records", records, UNSIGNED),
    {0},
};

static const struct jm_field no_keys[] = {{0}};

#define OWNER struct jm_profile
static const struct jm_field job_values[] = {
    FIELD("id", identity.job_id, TEXT),
    WORD("id_source", identity.id_source, id_sources),
    FIELD("attempt", identity.attempt, TEXT),
    FIELD("scheduler", identity.scheduler, TEXT),
    FIELD("scheduler_id", identity.scheduler_id, TEXT),
    FIELD("step", identity.step, TEXT),
    FIELD("partition", identity.partition, TEXT),
    FIELD("cluster", identity.cluster, TEXT),
    SAME(user, TEXT),
    SAME(submit_time, DOUBLE),
    SAME(grant_time, DOUBLE),
    {0},
};

static const struct jm_field part_values[] = {
    FIELD("launch", identity.launch, CHARS),
    FIELD("node", identity.node, TEXT),
    FIELD("node_count", identity.node_count, INDEX),
    SAME(pushes_only, FLAG),
    SAME(imported, FLAG),
    SAME(start_time, DOUBLE),
    SAME(beat_time, DOUBLE),
    SAME(clock_step_seconds, DOUBLE),
    FIELD("allotted_cpus", identity.allotted_cpus, AMOUNT),
    FIELD("allotted_memory_bytes", identity.allotted_memory_bytes, AMOUNT),
    FIELD("allotted_gpus", identity.allotted_gpus, AMOUNT),
    SAME(usable_cpus, DOUBLE),
    SAME(threads_per_core, AMOUNT),
    SAME(node_memory_bytes, DOUBLE),
    WORD("stop", stop.reason, stop_reasons),
    FIELD("stop_time", stop.time, AMOUNT),
    FIELD("stop_by", stop.by, CHARS),
    FIELD("stop_detail", stop.detail, CHARS),
    FIELD("limit_seconds", stop.limit_seconds, AMOUNT),
    FIELD("deadline_time", stop.deadline_time, AMOUNT),
    {0},
};

static const struct jm_field command_values[] = {
    FIELD("line", command, TEXT),          SAME(run_dir, TEXT),        SAME(mpi_library, TEXT),
    FIELD("inside", inside_command, TEXT), SAME(expected_size, INDEX), {0},
};

#define PULSE_FIELD(which, member, type) FIELD(#member, progress.which.member, type)
#define PULSE(which)                                                                         \
    PULSE_FIELD(which, time, AMOUNT), PULSE_FIELD(which, progress_time, AMOUNT),             \
        PULSE_FIELD(which, work_time, AMOUNT), PULSE_FIELD(which, beats, AMOUNT),            \
        PULSE_FIELD(which, longest_gap_seconds, AMOUNT), PULSE_FIELD(which, is_paced, FLAG), \
        PULSE_FIELD(which, gpu_is_busy, FLAG), PULSE_FIELD(which, is_paused, FLAG),          \
        PULSE_FIELD(which, is_partial, FLAG), PULSE_FIELD(which, ended_job, FLAG),           \
        PULSE_FIELD(which, has_busy_threads, FLAG)
static const struct jm_field pulse_values[] = {
    PULSE(latest), FIELD("hang_after_seconds", progress.hang_after_seconds, AMOUNT), {0}};
static const struct jm_field stall_values[] = {PULSE(worst), {0}};

static const struct jm_field watched_values[] = {
    WORD("state", watched.state, jm_watched_states),
    FIELD("kind", watched.kind, CHARS),
    FIELD("uid", watched.uid, CHARS),
    FIELD("creation_time", watched.creation_time, AMOUNT),
    FIELD("end_time", watched.end_time, AMOUNT),
    FIELD("time", watched.time, AMOUNT),
    FIELD("ready", watched.ready, FLAG),
    FIELD("ready_seconds", watched.ready_seconds, DOUBLE),
    FIELD("accelerated_seconds", watched.accelerated_seconds, DOUBLE),
    FIELD("first_ready_time", watched.first_ready_time, AMOUNT),
    FIELD("pods", watched.pods, INDEX),
    FIELD("earlier_pending_seconds", watched.earlier_pending_seconds, AMOUNT),
    {0},
};

static const struct jm_field usage_values[] = {
    JM_USAGE_FIELDS(USAGE) SAME(peak_rss_bytes, DOUBLE),
    SAME(rss_bytes, DOUBLE),
    WORD("io_method", io_method, io_methods),
    {0},
};

#define CROWDING(member) FIELD(#member, crowding.member, AMOUNT)
static const struct jm_field crowding_values[] = {
    CROWDING(crowded_seconds),  CROWDING(watched_seconds),
    CROWDING(own_wait_seconds), CROWDING(capacity_seconds),
    CROWDING(own_cpu_seconds),  CROWDING(others_cpu_seconds),
    CROWDING(idle_cpu_seconds), CROWDING(disk_watched_seconds),
    CROWDING(own_disk_bytes),   {0},
};
#undef OWNER

#define OWNER struct jm_neighbour
static const struct jm_field neighbour_keys[] = {
    WORD("resource", resource, resources), SAME(pid, INDEX), {0}};
static const struct jm_field neighbour_values[] = {SAME(name, CHARS), SAME(amount, AMOUNT), {0}};
#undef OWNER

#define OWNER struct jm_run
static const struct jm_field run_keys[] = {
    FIELD("pid", supervisor.pid, INT),
    FIELD("start_ticks", supervisor.start_ticks, UNSIGNED),
    FIELD("space", supervisor.space, UNSIGNED),
    {0},
};

static const struct jm_field run_values[] = {
    FIELD("parent_pid", supervisor.parent_pid, INT),
    PLACE,
    FIELD("size", place.size, INDEX),
    SAME(nested, FLAG),
    SAME(start_time, DOUBLE),
    SAME(end_time, DOUBLE),
    WORD("end", end, run_ends),
    SAME(status, INT),
    SAME(hung, FLAG),
    FIELD("asked_signal", asked.signal, INDEX),
    FIELD("asked_time", asked.time, AMOUNT),
    FIELD("asked_by", asked.sender, CHARS),
    JM_USAGE_FIELDS(USAGE) JM_USAGE_FIELDS(REAPED) SAME(reaped_peak_rss_bytes, DOUBLE),
    {0},
};
#undef OWNER

#define OWNER struct jm_rank
static const struct jm_field rank_keys[] = {PLACE, {0}};

static const struct jm_field rank_values[] = {
    FIELD("size", place.size, INDEX),
    SAME(pid, INT),
    SAME(start_time, DOUBLE),
    SAME(end_time, DOUBLE),
    JM_USAGE_FIELDS(USAGE) SAME(peak_rss_bytes, DOUBLE),
    FIELD("alive", activity.alive, DOUBLE),
    FIELD("running", activity.running, DOUBLE),
    FIELD("waiting", activity.waiting, DOUBLE),
    FIELD("blocked", activity.blocked, DOUBLE),
    FIELD("alone_alive", alone.alive, DOUBLE),
    FIELD("alone_running", alone.running, DOUBLE),
    FIELD("alone_waiting", alone.waiting, DOUBLE),
    FIELD("alone_blocked", alone.blocked, DOUBLE),
    {0},
};
#undef OWNER

#define OWNER struct jm_rank_mpi
static const struct jm_field mpi_keys[] = {PLACE, {0}};

static const struct jm_field mpi_values[] = {
    FIELD("size", place.size, INDEX),
    FIELD("seconds", time.mpi_seconds, DOUBLE),
    FIELD("cpu_seconds", time.mpi_cpu_seconds, DOUBLE),
    FIELD("file_seconds", time.file_seconds, DOUBLE),
    FIELD("file_cpu_seconds", time.file_cpu_seconds, DOUBLE),
    SAME(last_call, CHARS),
    {0},
};
#undef OWNER

#define OWNER struct jm_casualty
static const struct jm_field casualty_keys[] = {SAME(pid, INT), {0}};

static const struct jm_field casualty_values[] = {
    SAME(name, CHARS),
    PLACE,
    FIELD("size", place.size, INDEX),
    SAME(time, AMOUNT),
    SAME(signal, INDEX),
    SAME(exit_code, INDEX),
    SAME(watched, INDEX),
    SAME(apart, FLAG),
    SAME(followers, INDEX),
    SAME(next_time, AMOUNT),
    SAME(next_signal, INDEX),
    SAME(restart_time, AMOUNT),
    {0},
};
#undef OWNER

#define OWNER struct jm_stance
#define STANCE                                                                      \
    FIELD("size", place.size, INDEX), WORD("doing", doing, doings), SAME(pid, INT), \
        SAME(name, CHARS), SAME(last_call, CHARS), SAME(calls, AMOUNT)
static const struct jm_field pulse_rank_keys[] = {PLACE, {0}};
static const struct jm_field pulse_rank_values[] = {STANCE, {0}};
static const struct jm_field stall_rank_keys[] = {PLACE, {0}};
static const struct jm_field stall_rank_values[] = {STANCE, {0}};
#undef OWNER

#define OWNER struct jm_stay
static const struct jm_field stay_keys[] = {SAME(number, INDEX), {0}};

static const struct jm_field stay_values[] = {
    SAME(submit_time, AMOUNT),
    SAME(start_time, AMOUNT),
    SAME(whole_time, AMOUNT),
    SAME(end_time, AMOUNT),
    SAME(cut_short, FLAG),
    SAME(exit_code, INDEX),
    SAME(failed_pod, CHARS),
    WORD("stop", stop.reason, stop_reasons),
    FIELD("stop_time", stop.time, AMOUNT),
    FIELD("stop_by", stop.by, CHARS),
    FIELD("stop_detail", stop.detail, CHARS),
    SAME(host, TEXT),
    SAME(hosts, TEXT),
    {0},
};
#undef OWNER

#define OWNER struct jm_call
static const struct jm_field call_keys[] = {SAME(name, CHARS), {0}};
static const struct jm_field call_values[] = {
    SAME(calls, DOUBLE), SAME(seconds, DOUBLE), SAME(bytes, DOUBLE), {0}};
#undef OWNER

#define OWNER struct jm_param
static const struct jm_field param_keys[] = {SAME(name, TEXT), {0}};
static const struct jm_field param_values[] = {SAME(value, TEXT), {0}};
#undef OWNER

#define OWNER struct jm_gap
static const struct jm_field gap_keys[] = {SAME(what, TEXT), {0}};
static const struct jm_field gap_values[] = {SAME(why, TEXT), SAME(command, TEXT), {0}};
#undef OWNER

#define OWNER struct jm_series
static const struct jm_field series_keys[] = {SAME(key, TEXT), SAME(help, TEXT), {0}};
static const struct jm_field counter_values[] = {SAME(total, DOUBLE), {0}};

static const struct jm_field gauge_values[] = {
    FIELD("last", gauge.last, DOUBLE),
    FIELD("last_time", gauge.last_time, DOUBLE),
    FIELD("min", gauge.min, DOUBLE),
    FIELD("max", gauge.max, DOUBLE),
    FIELD("sum", gauge.sum, DOUBLE),
    FIELD("count", gauge.count, AMOUNT),
    {0},
};

/* The buckets' member holds the sum too, so it goes first. */
static const struct jm_field histogram_values[] = {
    FIELD("buckets", histogram, BUCKETS), FIELD("sum", histogram.sum, DOUBLE), {0}};
#undef OWNER

#define ONE(type) .name = #type, .home = JM_HOME_PROFILE, .keys = no_keys, .values = type##_values
#define ARRAY(type, items, count)                                                       \
    .name = #type, .home = JM_HOME_ARRAY, .keys = type##_keys, .values = type##_values, \
    .offset = offsetof(struct jm_profile, items),                                       \
    .count_offset = offsetof(struct jm_profile, count),                                 \
    .item_size = sizeof *((struct jm_profile *)0)->items
#define SERIES(record, type, series_kind, set)                                             \
    .name = #record, .home = JM_HOME_SERIES, .keys = series_keys, .values = type##_values, \
    .offset = offsetof(struct jm_profile, set), .kind = series_kind

enum {
    MPI_RECORD = 6
};

const struct jm_record_type jm_profile_records[] = {
    {ONE(job), .twice = true},
    {ONE(part), .twice = true},
    {ONE(command), .twice = true},
    {ARRAY(run, runs, run_count), .twice = true},
    {ONE(usage), .twice = true},
    {ARRAY(rank, ranks, rank_count), .twice = true},
    [MPI_RECORD] = {ARRAY(mpi, tally.ranks, tally.rank_count), .twice = true},
    {ARRAY(casualty, casualties, casualty_count)},
    {ONE(watched)},
    {ARRAY(stay, watched.stays, watched.stay_count)},
    {ARRAY(param, params, param_count)},
    {ARRAY(gap, gaps, gap_count)},
    {ONE(crowding)},
    {ARRAY(neighbour, neighbours, neighbour_count)},
    {ONE(pulse)},
    {ARRAY(pulse_rank, progress.latest.stances, progress.latest.stance_count)},
    {ONE(stall)},
    {ARRAY(stall_rank, progress.worst.stances, progress.worst.stance_count)},
    {SERIES(counter, counter, JM_COUNTER, tally.series)},
    {SERIES(gauge, gauge, JM_GAUGE, tally.series)},
    {SERIES(histogram, histogram, JM_HISTOGRAM, tally.series)},
    {.name = "call", .home = JM_HOME_CALL, .keys = call_keys, .values = call_values},
    {SERIES(node_counter, counter, JM_COUNTER, node)},
    {SERIES(node_gauge, gauge, JM_GAUGE, node)},
    {SERIES(node_histogram, histogram, JM_HISTOGRAM, node)},
    {0},
};

const struct jm_record_type *const jm_profile_mpi_record = &jm_profile_records[MPI_RECORD];
