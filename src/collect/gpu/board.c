#include "collect/gpu/board.h"

#include <errno.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/array.h"
#include "collect/gpu/emit.h"
#include "formats/xid.h"

#define IDLE_BELOW 0.01
#define PASTS_MAX (4 * JM_GPUS_MAX)

static const struct {
    const char *name, *help;
} fields[] = {
#define X(field, name, help) {name, help},
    JM_GPU_GAUGES(X) JM_GPU_COUNTERS(X)
#undef X
};

void jm_gpu_board_free(struct jm_gpu_board *board)
{
    free(board->pasts);
    free(board->events);
    jm_series_set_free(&board->counted);
    *board = (struct jm_gpu_board){0};
}

struct jm_gpu_past *jm_gpu_board_past(const struct jm_gpu_board *board, const char *uuid)
{
    for (size_t i = 0; i < board->past_count; i++)
        if (strcmp(board->pasts[i].uuid, uuid) == 0)
            return &board->pasts[i];
    return NULL;
}

/* Partitioning anew makes new UUIDs, so the oldest give way. */
static struct jm_gpu_past *get_past(struct jm_gpu_board *board, const struct jm_gpu *gpu)
{
    struct jm_gpu_past *past = jm_gpu_board_past(board, gpu->uuid);
    if (!past && board->past_count == PASTS_MAX)
        memmove(board->pasts, board->pasts + 1, --board->past_count * sizeof *past);
    if (!past && (past = JM_ARRAY_PUSH(board->pasts, board->past_count))) {
        memcpy(past->uuid, gpu->uuid, sizeof past->uuid);
        past->energy_joules = past->uncorrected_time = NAN;
    }
    return past;
}

static void label_gpu(struct jm_gpu_emitter *out, const char *uuid, int index, char text[16])
{
    snprintf(text, 16, "%d", index);
    jm_gpu_label(out, "gpu", text);
    jm_gpu_label(out, "uuid", uuid);
}

static bool has_computing_process(const struct jm_gpu_sample *sample, size_t place)
{
    for (size_t i = 0; i < sample->head.process_count; i++)
        if (sample->processes[i].gpu == place && sample->processes[i].compute)
            return true;
    return false;
}

static void take_gpu(struct jm_gpu_past *past, const struct jm_gpu_sample *sample, size_t place)
{
    const struct jm_gpu *gpu = &sample->gpus[place];
    double busy = jm_gpu_busy(gpu), joules = jm_gpu_rise(gpu, JM_GPU_ENERGY);
    bool codes_video = gpu->values[JM_GPU_ENCODER] > 0 || gpu->values[JM_GPU_DECODER] > 0;
    if (!isnan(joules))
        past->energy_joules = fmax(past->energy_joules, 0) + joules;
    if (jm_gpu_rise(gpu, JM_GPU_ECC_UNCORRECTED) > 0 ||
        jm_gpu_rise(gpu, JM_GPU_ROWS_UNCORRECTED) > 0)
        past->uncorrected_time = sample->head.time;
    bool idle = busy < IDLE_BELOW && !codes_video && has_computing_process(sample, place);
    past->idle_seconds = idle ? past->idle_seconds + sample->head.seconds : 0;
}

static void take_xid(struct jm_gpu_board *board, struct jm_gpu_emitter *out,
                     const struct jm_gpu *gpu, const struct jm_gpu_xid *xid)
{
    char index[16], code[16];
    snprintf(code, sizeof code, "%d", xid->code);
    label_gpu(out, gpu->uuid, gpu->index, index);
    jm_gpu_label(out, "xid", code);
    jm_gpu_count(out, "xids_total", "Errors that the driver told of", 1);
    jm_gpu_observe(out, "xid_time_seconds", "When the driver last told of this error", xid->time);
    jm_gpu_label(out, "xid", NULL);
    if (board->event_count == JM_GPU_EVENTS_MAX)
        memmove(board->events, board->events + 1, --board->event_count * sizeof *board->events);
    struct jm_gpu_event *event = JM_ARRAY_PUSH(board->events, board->event_count);
    struct jm_gpu_past *past = get_past(board, gpu);
    out->failed |= !event || !past;
    if (event && past) {
        *event = (struct jm_gpu_event){
            .index = gpu->index, .code = past->last_xid = xid->code, .time = xid->time};
        memcpy(event->uuid, gpu->uuid, sizeof event->uuid);
    }
}

int jm_gpu_board_take(struct jm_gpu_board *board, const struct jm_gpu_sample *sample)
{
    struct jm_gpu_emitter out = {
        .into = &board->counted, .prefix = JM_SERIES_GPU, .time = sample->head.time};
    char index[16];
    for (size_t i = 0; i < sample->head.gpu_count; i++) {
        const struct jm_gpu *gpu = &sample->gpus[i];
        bool is_new = !jm_gpu_board_past(board, gpu->uuid);
        struct jm_gpu_past *past = get_past(board, gpu);
        out.failed |= !past;
        if (past)
            take_gpu(past, sample, i);
        label_gpu(&out, gpu->uuid, gpu->index, index);
        jm_gpu_count_throttles(&out, gpu->throttles, sample->head.seconds, is_new);
    }
    for (size_t i = 0; i < sample->head.xid_count; i++)
        take_xid(board, &out, &sample->gpus[sample->xids[i].gpu], &sample->xids[i]);
    return jm_gpu_emitter_finish(&out);
}

static void add_identity(struct jm_gpu_emitter *out, const struct jm_gpu_sample *sample,
                         const struct jm_gpu *gpu)
{
    static const char *const vendors[] = {"nvidia", "amd", "intel"};
    bool nvidia = gpu->vendor == JM_GPU_NVIDIA;
    const struct jm_label labels[] = {
        {"name", gpu->name},
        {"vendor", vendors[gpu->vendor]},
        {"pci", gpu->pci},
        {"driver", nvidia ? sample->head.driver : NULL},
        {"cuda", nvidia ? sample->head.cuda : NULL},
        {"parent", gpu->parent < 0 ? NULL : jm_gpu_whole(sample, gpu)->uuid},
    };
    for (size_t i = 0; i < JM_COUNT(labels); i++)
        jm_gpu_label(out, labels[i].name, labels[i].value);
    jm_gpu_observe(out, "info", "A GPU, or a MIG instance of its parent", 1);
    for (size_t i = 0; i < JM_COUNT(labels); i++)
        jm_gpu_label(out, labels[i].name, NULL);
}

static double throttled_by(const struct jm_gpu *gpu, int mask)
{
    return gpu->throttles < 0 ? NAN : (double)((gpu->throttles & mask) != 0);
}

static void add_gpu(struct jm_gpu_emitter *out, const struct jm_gpu_board *board,
                    const struct jm_gpu *gpu)
{
    const struct jm_gpu_past *past = jm_gpu_board_past(board, gpu->uuid);
    const double *values = gpu->values;
    for (size_t i = 0; i < JM_GPU_FIELD_COUNT; i++)
        (i < JM_GPU_FIRST_COUNTER ? jm_gpu_observe : jm_gpu_count)(out, fields[i].name,
                                                                   fields[i].help, values[i]);
    if (past && !gpu->lost && isnan(values[JM_GPU_ENERGY]))
        jm_gpu_count(out, fields[JM_GPU_ENERGY].name, fields[JM_GPU_ENERGY].help,
                     past->energy_joules);
}

static void add_health(struct jm_gpu_emitter *out, const struct jm_gpu_board *board,
                       const struct jm_gpu *gpu)
{
    const struct jm_gpu_past *past = jm_gpu_board_past(board, gpu->uuid);
    const double *values = gpu->values;
    if (gpu->parent < 0)
        jm_gpu_observe(out, "lost", "1 if it is off the bus or needs a reset", gpu->lost);
    if (!past || gpu->lost)
        return;
    jm_gpu_observe(out, "slowed", "1 while heat or the power brake holds the clocks down",
                   throttled_by(gpu, JM_GPU_THROTTLED_BY_HEAT | JM_GPU_THROTTLED_BY_BRAKE));
    if (!isnan(jm_gpu_busy(gpu)))
        jm_gpu_observe(out, "idle_seconds", "How long a process has held it without using it",
                       past->idle_seconds);
    if (!isnan(values[JM_GPU_ECC_UNCORRECTED]) || !isnan(values[JM_GPU_ROWS_UNCORRECTED]))
        jm_gpu_observe(out, "memory_fault",
                       "1 after a recent uncorrectable error, or a row that could not be remapped",
                       out->time - past->uncorrected_time < board->memory_seconds ||
                           values[JM_GPU_REMAP_FAILED] > 0);
}

static void add_processes(struct jm_gpu_emitter *out, const struct jm_gpu_sample *sample,
                          size_t place, jm_gpu_namer *name_of, void *context)
{
    static const char *const types[] = {"", "compute", "graphics", "compute,graphics"};
    char pid[16];
    size_t count = 0;
    for (const struct jm_gpu_process *process = sample->processes;
         process < sample->processes + sample->head.process_count; process++) {
        if (process->gpu != place)
            continue;
        struct jm_gpu_tenant tenant = name_of(context, process->pid);
        snprintf(pid, sizeof pid, "%d", process->pid);
        jm_gpu_label(out, "pid", pid);
        jm_gpu_label(out, "process", tenant.name);
        jm_gpu_label(out, "process_job", tenant.job_id);
        jm_gpu_label(out, "type", types[process->compute + 2 * process->graphics]);
        jm_gpu_observe(out, "process_memory_bytes", "A process's memory on the GPU",
                       process->memory_bytes);
        jm_gpu_observe(out, "process_utilization_ratio",
                       "Share of the time in which a process's kernels ran", process->utilization);
        count++;
    }
    static const char *const own[] = {"pid", "process", "process_job", "type"};
    for (size_t i = 0; i < JM_COUNT(own); i++)
        jm_gpu_label(out, own[i], NULL);
    if (sample->gpus[place].lists_processes)
        jm_gpu_observe(out, "processes", "Processes that hold the GPU", (double)count);
}

/* An Xid that is no longer recent shows 0, so that its alert clears. */
static void add_recent_xids(struct jm_gpu_emitter *out, const struct jm_gpu_board *board)
{
    char index[16], code[16];
    for (size_t i = 0; i < board->event_count; i++) {
        const struct jm_gpu_event *event = &board->events[i];
        struct jm_xid_meaning meaning = jm_xid_explain(event->code);
        snprintf(code, sizeof code, "%d", event->code);
        label_gpu(out, event->uuid, event->index, index);
        jm_gpu_label(out, "xid", code);
        jm_gpu_label(out, "serious", meaning.serious ? "true" : "false");
        jm_gpu_label(out, "meaning", meaning.meaning);
        jm_gpu_label(out, "advice", meaning.advice);
        jm_gpu_observe(out, "xid_recent", "1 for a while after this error",
                       out->time - event->time < board->memory_seconds);
    }
}

int jm_gpu_board_add(const struct jm_gpu_board *board, const struct jm_gpu_sample *sample,
                     double now, jm_gpu_namer *name_of, void *context, struct jm_series_set *into)
{
    struct jm_gpu_emitter out = {.into = into, .prefix = JM_SERIES_GPU, .time = now};
    char index[16];
    for (size_t i = 0; sample && i < sample->head.gpu_count; i++) {
        const struct jm_gpu *gpu = &sample->gpus[i];
        label_gpu(&out, gpu->uuid, gpu->index, index);
        add_identity(&out, sample, gpu);
        add_gpu(&out, board, gpu);
        add_processes(&out, sample, i, name_of, context);
    }
    out.failed |= jm_series_set_merge(into, &board->counted) < 0;
    return jm_gpu_emitter_finish(&out);
}

int jm_gpu_board_add_health(const struct jm_gpu_board *board, const struct jm_gpu_sample *sample,
                            double now, struct jm_series_set *into)
{
    struct jm_gpu_emitter out = {.into = into, .prefix = JM_SERIES_GPU, .time = now};
    char index[16];
    for (size_t i = 0; sample && i < sample->head.gpu_count; i++) {
        label_gpu(&out, sample->gpus[i].uuid, sample->gpus[i].index, index);
        add_health(&out, board, &sample->gpus[i]);
    }
    add_recent_xids(&out, board);
    return jm_gpu_emitter_finish(&out);
}
