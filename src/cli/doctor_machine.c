/* What a job started here would be called, and what the kernel would say about it. */
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "cli/doctor.h"
#include "collect/node.h"
#include "job/identity.h"

static void describe_id(struct jm_buffer *out, const struct jm_identity *identity)
{
    if (identity->id_source == JM_ID_GENERATED)
        jm_doctor_row(out, "id", "generated for each run: no scheduler or launcher gives one");
    else
        jm_doctor_row(out, "id", "%s (from %s)", identity->job_id,
                      identity->id_source == JM_ID_SCHEDULER  ? identity->scheduler
                      : identity->id_source == JM_ID_LAUNCHER ? "the launcher"
                                                              : "your environment");
}

static void describe_allotment(struct jm_buffer *out, const struct jm_identity *identity)
{
    struct jm_buffer text = {0};
    if (identity->allotted_cpus > 0)
        jm_buffer_printf(&text, ", CPUs: %g", identity->allotted_cpus);
    if (identity->allotted_memory_bytes > 0)
        jm_buffer_printf(&text, ", memory: %.0f MB", identity->allotted_memory_bytes / 1e6);
    if (identity->allotted_gpus > 0)
        jm_buffer_printf(&text, ", GPUs: %g", identity->allotted_gpus);
    if (text.size)
        jm_doctor_row(out, "allotted here", "%s", text.data + strlen(", "));
    jm_buffer_free(&text);
}

void jm_doctor_identity(struct jm_buffer *out)
{
    struct jm_identity identity;
    if (jm_identity_find(&identity, NULL, environ, JM_SYSTEM_ROOTS.proc) < 0) {
        out->failed = true;
        return;
    }
    jm_doctor_heading(out, "A job started here");
    describe_id(out, &identity);
    jm_doctor_row(out, "node", "%s", identity.node);
    if (identity.partition)
        jm_doctor_row(out, "partition", "%s", identity.partition);
    if (identity.place.size > 0)
        jm_doctor_row(out, "rank", "%d of %d", identity.place.rank, identity.place.size);
    else if (identity.place.launcher != JM_LAUNCHER_NONE)
        jm_doctor_row(out, "rank", "%d", identity.place.rank);
    describe_allotment(out, &identity);
    jm_identity_free(&identity);
}

static void check_file(struct jm_buffer *out, const char *label, const char *name,
                       const char *otherwise)
{
    char text[256];
    struct jm_error err;
    if (jm_read_text(JM_SYSTEM_ROOTS.proc, name, text, sizeof text, &err) >= 0)
        jm_doctor_row(out, label, "ok");
    else
        jm_doctor_row(out, label, "no: %s. %s", err.message, otherwise);
}

static void check_io_time(struct jm_buffer *out)
{
    char text[16];
    int rc =
        jm_read_text(JM_SYSTEM_ROOTS.proc, "sys/kernel/task_delayacct", text, sizeof text, NULL);
    if (rc > 0 && text[0] == '1')
        jm_doctor_row(out, "I/O time", "ok, from the kernel's delay accounting");
    else if (rc > 0)
        jm_doctor_row(out, "I/O time",
                      "estimated by sampling process states, since delay accounting is off. "
                      "Root can turn it on: sysctl kernel.task_delayacct=1");
    else
        jm_doctor_row(out, "I/O time",
                      "estimated by sampling process states, since this kernel has no "
                      "kernel.task_delayacct to say that delay accounting is on");
}

void jm_doctor_processes(struct jm_buffer *out)
{
    jm_doctor_heading(out, "Processes");
    check_file(out, "CPU and memory", "self/stat",
               "Only the totals at the job's end are known. Mount /proc.");
    check_file(out, "children", "thread-self/children",
               "All of /proc is searched instead, which costs more (CONFIG_PROC_CHILDREN).");
    check_file(out, "wait for a CPU", "self/schedstat",
               "That time counts as idle (CONFIG_SCHED_INFO).");
    check_file(out, "I/O bytes", "self/io",
               "Bytes read and written are left out (CONFIG_TASK_IO_ACCOUNTING).");
    check_io_time(out);
}

void jm_doctor_node(struct jm_buffer *out)
{
    struct jm_series_set series = {0};
    struct jm_node *node;
    if (jm_node_create(JM_SYSTEM_ROOTS, &series, &node) < 0) {
        out->failed = true;
        return;
    }
    jm_node_sample(node, jm_unix_seconds(), true);
    jm_doctor_heading(out, "Node and cgroup");
    for (size_t i = 0; i < jm_node_collector_count(); i++) {
        struct jm_collector_status status = jm_node_status(node, i);
        if (!status.reason)
            jm_doctor_row(out, status.what, "ok");
        else
            jm_doctor_row(out, status.what, "no: %s", status.reason);
        if (status.reason && status.detail && *status.detail)
            jm_doctor_row(out, "", "%s", status.detail);
    }
    jm_node_destroy(node);
    jm_series_set_free(&series);
}
