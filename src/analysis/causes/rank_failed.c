/* The rank that failed first. Those that died because of it are not named. */
#include <math.h>
#include <signal.h>

#include "analysis/causes/endings.h"
#include "analysis/causes/gpu_failures.h"
#include "formats/command_line.h"

/* A serial program that exits with an error has said what is wrong itself. */
static bool is_news(const struct jm_mishap *mishap, const struct jm_case *c)
{
    const struct jm_death *death = mishap->fate.death;
    bool retried = c->goodput && mishap->attempt < &c->job->attempts[c->job->attempt_count - 1];
    return mishap->fate.part->launch->size > 1 || jm_death_signal(death) || death->aborted ||
           retried;
}

static const char *advice_for(const struct jm_death *death)
{
    switch (jm_death_signal(death)) {
    case SIGSEGV:
    case SIGFPE:
        return "Look at its core file or backtrace, or run it under a sanitizer.";
    case SIGBUS:
        return "Check for a full /dev/shm, or a mapped file that was cut short or replaced.";
    case SIGILL:
        return "Check that the program was built for this node's CPU.";
    case SIGKILL:
        return "Look in the node's log for what sent that signal, and check ulimit -t.";
    case SIGTERM:
        return "Look in the node's log for what sent that signal.";
    default:
        return "Read its last lines of output; later errors follow from it.";
    }
}

/* Seen from outside, a pod has no rank. */
static void add_pod(const struct jm_case *c, const struct jm_mishap *mishap,
                    struct jm_findings *out)
{
    const struct jm_death *death = mishap->fate.death;
    const struct jm_job_part *part = mishap->fate.part;
    const char *host = part->launch->stay->host;
    struct jm_finding *finding = jm_add_mishap(c, mishap, JM_CAUSE_RANK_FAILED,
                                               host ? JM_SCOPE_HOST : JM_SCOPE_UNKNOWN, out);
    if (host)
        jm_finding_set_host(finding, host);
    jm_buffer_printf(&finding->title, "Pod %s%s%s ", death->pod, host ? " on " : "",
                     host ? host : "");
    if (death->exit_code)
        jm_tell_how(death, &finding->title);
    else
        jm_buffer_add(&finding->title, "failed");
    jm_buffer_printf(&finding->evidence, "Pod %s was the first to fail, ", death->pod);
    jm_tell_when(c, mishap, &finding->evidence);
    jm_buffer_add_char(&finding->evidence, '.');
    jm_tell_cost(c, mishap, finding);
    jm_buffer_add(&finding->advice, advice_for(death));
    finding->details = json_object_new_object();
    jm_json_put_text(finding->details, "pod", death->pod);
    jm_json_put_number(finding->details, "exit_code",
                       death->exit_code ? (double)death->exit_code : NAN);
}

/* Then its exit code is its own, and no signal's: Open MPI gives 132 for a missing program. */
static bool launcher_failed_alone(const struct jm_mishap *mishap)
{
    const struct jm_job_launch *launch = mishap->fate.part->launch;
    const struct jm_death *death = mishap->fate.death;
    return launch->size <= 1 && !death->signal && death->place.launcher == JM_LAUNCHER_NONE &&
           launch->command && jm_has_launcher(launch->command);
}

static void add(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_findings *out)
{
    struct jm_gpu_failure gpu = jm_gpu_failure_behind(c, mishap);
    if (gpu.kind == JM_GPU_FAILURE_FAULT || gpu.kind == JM_GPU_FAILURE_MEMORY)
        return;
    const struct jm_death *death = mishap->fate.death;
    if (death->pod)
        add_pod(c, mishap, out);
    if (death->pod || !(is_news(mishap, c) || gpu.xid))
        return;
    bool alone = launcher_failed_alone(mishap), known = !alone && jm_mishap_rank(mishap) >= 0;
    bool serial = !alone && mishap->fate.part->launch->size <= 1;
    struct jm_finding *finding = jm_add_mishap(
        c, mishap, JM_CAUSE_RANK_FAILED, known || serial ? JM_SCOPE_RANK : JM_SCOPE_UNKNOWN, out);
    if (known || serial) {
        finding->rank = known ? finding->rank : 0;
        jm_tell_who(mishap, &finding->title);
        jm_buffer_add_char(&finding->title, ' ');
        jm_tell_how(death, &finding->title);
        jm_tell_death(c, mishap, &finding->evidence);
    } else {
        jm_buffer_add(&finding->title, "The launch failed, and no rank was seen to fail first");
        jm_buffer_add(&finding->evidence, "The launcher ");
        if (alone)
            jm_buffer_printf(&finding->evidence, "exited with code %d", death->exit_code);
        else
            jm_tell_how(death, &finding->evidence);
        jm_buffer_add_char(&finding->evidence, ' ');
        jm_tell_when(c, mishap, &finding->evidence);
        jm_buffer_add_char(&finding->evidence, '.');
    }
    if (gpu.xid)
        jm_buffer_printf(&finding->evidence, " Just before, GPU %d had Xid %.0f: %s.",
                         jm_gpu_index(gpu.gpu), jm_json_number(gpu.xid, "xid"),
                         jm_json_text_or(gpu.xid, "meaning", ""));
    jm_tell_cost(c, mishap, finding);
    if (gpu.xid)
        jm_add_sentence(&finding->advice, jm_json_text_or(gpu.xid, "advice", ""));
    else
        jm_buffer_add(&finding->advice, known || serial
                                            ? advice_for(death)
                                            : "Read the launcher's output. With jobmeter run "
                                              "inside the launcher, every rank's end is seen.");

    finding->details = json_object_new_object();
    if (jm_death_signal(death) && !alone)
        jm_json_put_number(finding->details, "signal", jm_death_signal(death));
    if (death->exit_code)
        jm_json_put_number(finding->details, "exit_code", death->exit_code);
    jm_json_put_number(finding->details, "xid", jm_json_number(gpu.xid, "xid"));
}

void jm_find_rank_failed(const struct jm_case *c, struct jm_findings *out)
{
    jm_each_mishap(c, JM_FATE_FAILED, add, out);
}
