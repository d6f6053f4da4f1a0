/* The GPU that a service uses is taken, full, throttled or broken. */
#include <math.h>
#include <stdio.h>

#include "analysis/probes/rules.h"
#include "formats/units.h"

#define USE "utilization_ratio"
#define MEMORY "memory_bytes"

#define SATURATED 0.8
#define USE_RISE 0.25
#define BUSY_RISE 0.15  /* Of the whole GPU, where the driver does not say who uses it. */
#define UNEXPLAINED 0.5 /* Of it, that the processes' figures leave out. */
#define FULL 0.9
#define FREE_KEPT 0.75 /* Of the usual free memory: with more, nothing has changed. */

struct scene {
    struct jm_probe_inquiry *inquiry;
    const struct jm_look_list *usual, *recent;
    struct json_object *gpu;
    const char *uuid;
    char name[320]; /* "GPU 3 of n13". */
    /* The service's processes are unknown, so those that are usually on a GPU stand for them. */
    bool anonymous;
};

static double or_zero(double value)
{
    return isnan(value) ? 0 : value;
}

static bool was_ever_on_gpu(const struct scene *scene, double pid)
{
    for (size_t i = 0; i < scene->usual->count; i++)
        if (jm_look_process(jm_look_gpu(scene->usual->items[i], scene->uuid), pid))
            return true;
    return false;
}

static bool is_of_service(struct json_object *service, double pid)
{
    return jm_look_lists(service, "owners", pid) || jm_look_lists(service, "children", pid);
}

static bool has_owner_on_gpu(const struct scene *scene, struct json_object *service)
{
    struct json_object *owners = jm_json_get(service, "owners");
    for (size_t i = 0; i < jm_json_length(owners); i++)
        if (was_ever_on_gpu(scene, jm_json_number(jm_json_at(owners, i), NULL)))
            return true;
    return false;
}

/* A child is as much a suspect as any other process if it is new to the GPU, or used to idle while
 * its parent did the work. */
static bool is_own(const struct scene *scene, double pid)
{
    const struct jm_probe_case *problem = scene->inquiry->problem;
    bool resident = jm_looks_have_process(scene->usual, scene->uuid, pid);
    bool idled = jm_looks_process_value(scene->usual, scene->uuid, pid, USE) == 0;
    for (size_t i = 0; i < problem->place_count; i++) {
        const struct jm_probe_place *place = &problem->places[i];
        struct json_object *service = place->looks == scene->inquiry->place->looks
                                          ? jm_look_service(scene->inquiry->look, place->port)
                                          : NULL;
        if (jm_look_lists(service, "owners", pid) || (resident && is_of_service(service, pid) &&
                                                      !(idled && has_owner_on_gpu(scene, service))))
            return true;
    }
    return scene->anonymous && resident;
}

/* Whether the service is on the GPU, or was while it was well. */
static bool depends_on_gpu(const struct scene *scene)
{
    const struct jm_probe_inquiry *inquiry = scene->inquiry;
    for (size_t i = 0; i <= scene->usual->count; i++) {
        struct json_object *look = i ? scene->usual->items[i - 1] : inquiry->look;
        struct json_object *service = jm_look_service(look, inquiry->place->port);
        struct json_object *processes = jm_json_get(jm_look_gpu(look, scene->uuid), "processes");
        for (size_t p = 0; p < jm_json_length(processes); p++) {
            double pid = jm_json_number(jm_json_at(processes, p), "pid");
            bool serves = is_of_service(service, pid) || is_of_service(inquiry->service, pid);
            if (scene->anonymous ? was_ever_on_gpu(scene, pid)
                                 : jm_look_lists(service, "owners", pid) ||
                                       (serves && was_ever_on_gpu(scene, pid)))
                return true;
        }
    }
    return false;
}

static double now_of(const struct scene *scene, struct json_object *process, const char *key)
{
    return jm_looks_process_value(scene->recent, scene->uuid, jm_json_number(process, "pid"), key);
}

static double rise_of(const struct scene *scene, struct json_object *process, const char *key)
{
    double pid = jm_json_number(process, "pid");
    return now_of(scene, process, key) -
           or_zero(jm_looks_process_value(scene->usual, scene->uuid, pid, key));
}

struct tally {
    /* Among those that are not the service's. A grower has doubled its memory. */
    struct json_object *riser, *largest, *newcomer, *grower;
    struct json_object *own_riser;
    double rise, own_rise, total;
    bool unknown; /* The driver gave no figure for one of the others. */
};

static struct tally count_up(const struct scene *scene, const char *key)
{
    struct tally tally = {0};
    double most_rise = 0, most_own_rise = 0, most = 0;
    struct json_object *processes = jm_json_get(scene->gpu, "processes");
    for (size_t i = 0; i < jm_json_length(processes); i++) {
        struct json_object *process = jm_json_at(processes, i);
        double pid = jm_json_number(process, "pid"), rise = rise_of(scene, process, key);
        tally.total += or_zero(now_of(scene, process, key));
        if (is_own(scene, pid)) {
            tally.own_rise += or_zero(rise);
            tally.own_riser = rise > most_own_rise ? process : tally.own_riser;
            most_own_rise = fmax(most_own_rise, rise);
            continue;
        }
        tally.rise += or_zero(rise);
        tally.unknown |= isnan(rise);
        if (rise > most_rise) {
            most_rise = rise;
            tally.riser = process;
        }
        if (now_of(scene, process, key) > most) {
            most = now_of(scene, process, key);
            tally.largest = process;
        }
        if (!jm_looks_have_process(scene->recent, scene->uuid, pid))
            continue;
        if (!jm_looks_have_process(scene->usual, scene->uuid, pid))
            tally.newcomer = process;
        else if (rise_of(scene, process, MEMORY) > now_of(scene, process, MEMORY) / 2)
            tally.grower = process;
    }
    return tally;
}

static void accuse(const struct scene *scene, struct jm_probe_blame *blame)
{
    if (scene->anonymous) {
        jm_buffer_add(&blame->evidence, " The service's processes are unknown, so its use of that "
                                        "GPU is assumed.");
        jm_buffer_add(&blame->state, "; its use of that GPU is assumed");
    }
    jm_probe_blame(scene->inquiry, blame);
}

static void judge_contention(const struct scene *scene)
{
    double busy = jm_looks_gpu_value(scene->recent, scene->uuid, USE);
    double was = jm_looks_gpu_value(scene->usual, scene->uuid, USE);
    struct tally tally = count_up(scene, USE);
    bool measured = tally.rise >= USE_RISE;
    bool unexplained = tally.unknown || busy - tally.total >= UNEXPLAINED;
    struct json_object *suspect = tally.newcomer ? tally.newcomer : tally.grower;
    struct json_object *culprit = measured ? tally.riser : unexplained ? suspect : NULL;
    if (!(busy >= SATURATED) || !culprit || (!measured && !(busy - was >= BUSY_RISE)))
        return;
    struct jm_process_words other = jm_process_words(culprit);
    struct jm_probe_blame blame = {
        .cause = "gpu_contention", .scope = "gpu", .gpu = scene->gpu, .process = culprit};
    jm_buffer_printf(&blame.title, "Another process took %s: %s", scene->name, other.text);
    jm_buffer_printf(&blame.state, "that uses %s, which is %s busy", scene->name,
                     jm_percent(busy).text);
    if (!isnan(was))
        jm_buffer_printf(&blame.state, " (usually %s)", jm_percent(was).text);
    if (measured)
        jm_buffer_printf(&blame.deed, "%s takes %s of it", other.text,
                         jm_percent(now_of(scene, culprit, USE)).text);
    else
        jm_buffer_printf(&blame.deed, "%s %s on it", other.text,
                         tally.newcomer ? "is new" : "has taken more memory");
    jm_buffer_printf(&blame.evidence, "%s, which %s uses, is %s busy, and %s.", scene->name,
                     scene->inquiry->who, jm_percent(busy).text, jm_buffer_text(&blame.deed));
    if (!isnan(was))
        jm_buffer_printf(&blame.evidence, " While the probe was well, the GPU was %s busy.",
                         jm_percent(was).text);
    if (!measured)
        jm_buffer_add(&blame.evidence, " The driver does not say how much each process uses.");
    jm_buffer_printf(&blame.advice, "Stop %s, or move it to another GPU.", other.text);
    accuse(scene, &blame);
}

static double free_bytes(const struct jm_look_list *list, const char *uuid)
{
    return jm_looks_gpu_value(list, uuid, "memory_total_bytes") -
           jm_looks_gpu_value(list, uuid, "memory_used_bytes") -
           or_zero(jm_looks_gpu_value(list, uuid, "memory_reserved_bytes"));
}

static void judge_memory(const struct scene *scene, bool depends)
{
    enum jm_shortage shortage = scene->inquiry->problem->shortage;
    bool says_so = shortage == JM_SHORT_OF_GPU_MEMORY;
    double total = jm_json_number(scene->gpu, "memory_total_bytes");
    double left = fmax(free_bytes(scene->recent, scene->uuid), 0);
    double was_left = free_bytes(scene->usual, scene->uuid);
    if (isnan(free_bytes(scene->recent, scene->uuid)))
        return;
    bool full = left <= (1 - FULL) * total, shrank = left < FREE_KEPT * was_left;
    if (says_so ? !(full || (depends && shrank))
                : !(full && shrank && (depends || shortage == JM_SHORT_OF_MEMORY)))
        return;
    struct tally tally = count_up(scene, MEMORY);
    bool itself = tally.own_rise > fmax(tally.rise, 0) && !isnan(was_left);
    struct json_object *culprit = itself           ? NULL
                                  : tally.riser    ? tally.riser
                                  : tally.newcomer ? tally.newcomer
                                                   : tally.largest;
    struct jm_probe_blame blame = {
        .cause = "gpu_memory_exhausted", .scope = "gpu", .gpu = scene->gpu, .process = culprit};
    const char *who = scene->inquiry->who;
    jm_buffer_printf(&blame.state, "that needs %s, which has %s free of %s", scene->name,
                     jm_bytes(left).text, jm_bytes(total).text);
    jm_buffer_printf(&blame.evidence, "%s, which %s needs, has %s free of %s", scene->name, who,
                     jm_bytes(left).text, jm_bytes(total).text);
    if (culprit) {
        struct jm_process_words other = jm_process_words(culprit);
        double held = now_of(scene, culprit, MEMORY);
        jm_buffer_printf(&blame.title, "Another process filled %s: %s", scene->name, other.text);
        if (isnan(held))
            jm_buffer_printf(&blame.deed, "%s is new on it", other.text);
        else
            jm_buffer_printf(&blame.deed, "%s holds %s of it", other.text, jm_bytes(held).text);
        jm_buffer_printf(&blame.advice, "Stop %s, limit its GPU memory, or move it to another GPU.",
                         other.text);
    } else {
        jm_buffer_printf(&blame.title, "%s is out of memory", scene->name);
        if (itself)
            jm_buffer_printf(&blame.deed, "the service itself has grown by %s",
                             jm_bytes(tally.own_rise).text);
        if (itself && !scene->anonymous)
            blame.process = tally.own_riser;
        jm_buffer_printf(&blame.advice, "Restart %s, and look for a leak or too large a batch.",
                         who);
    }
    jm_buffer_printf(&blame.evidence, "%s%s.", blame.deed.size ? ", and " : "",
                     jm_buffer_text(&blame.deed));
    if (!isnan(was_left))
        jm_buffer_printf(&blame.evidence, " While the probe was well, %s was free.",
                         jm_bytes(fmax(was_left, 0)).text);
    if (says_so)
        jm_buffer_add(&blame.evidence, " The service says that it is out of GPU memory.");
    accuse(scene, &blame);
}

static void judge_throttling(const struct scene *scene)
{
    double clock = jm_looks_gpu_value(scene->recent, scene->uuid, "clock_hertz");
    double was = jm_looks_gpu_value(scene->usual, scene->uuid, "clock_hertz");
    if (jm_looks_gpu_value(scene->recent, scene->uuid, "slowed") != 1 ||
        jm_looks_gpu_value(scene->usual, scene->uuid, "slowed") == 1 || clock > 0.9 * was)
        return;
    struct jm_probe_blame blame = {.cause = "gpu_throttled", .scope = "gpu", .gpu = scene->gpu};
    jm_buffer_printf(&blame.title, "%s is throttled", scene->name);
    jm_buffer_printf(&blame.state, "that uses %s, which heat or the power brake is slowing",
                     scene->name);
    jm_buffer_printf(&blame.evidence, "Heat or the power brake is slowing %s, which %s uses.",
                     scene->name, scene->inquiry->who);
    if (clock < was)
        jm_buffer_printf(&blame.evidence, " Its clock fell from %s MHz to %s.",
                         jm_amount(round(was / 1e6)).text, jm_amount(round(clock / 1e6)).text);
    jm_buffer_add(&blame.advice, "Check its cooling and power supply.");
    accuse(scene, &blame);
}

static bool judge_fault(const struct scene *scene)
{
    struct json_object *xid = jm_json_get(scene->gpu, "xid");
    struct json_object *before =
        scene->usual->count ? jm_look_gpu(scene->usual->items[scene->usual->count - 1], scene->uuid)
                            : NULL;
    bool lost = jm_look_says(scene->gpu, "lost") && !jm_look_says(before, "lost");
    if (!lost && (!xid || json_object_equal(xid, jm_json_get(before, "xid"))))
        return false;
    char what[200] = "is off the bus, or needs a reset";
    if (!lost)
        snprintf(what, sizeof what, "had Xid %.0f (%s)", jm_json_number(xid, "xid"),
                 jm_json_text_or(xid, "meaning", "unknown"));
    struct jm_probe_blame blame = {.cause = "gpu_fault", .scope = "gpu", .gpu = scene->gpu};
    jm_buffer_printf(&blame.title, "%s has a fault", scene->name);
    jm_buffer_printf(&blame.state, "that uses %s, which %s", scene->name, what);
    jm_buffer_printf(&blame.evidence, "%s, which %s uses, %s.", scene->name, scene->inquiry->who,
                     what);
    jm_buffer_add(&blame.advice, "Move the service to another GPU, and reset this one.");
    accuse(scene, &blame);
    return true;
}

static bool shows_on_a_gpu(struct json_object *look, struct json_object *service)
{
    struct json_object *gpus = jm_json_get(look, "gpus");
    for (size_t i = 0; i < jm_json_length(gpus); i++) {
        struct json_object *processes = jm_json_get(jm_json_at(gpus, i), "processes");
        for (size_t p = 0; p < jm_json_length(processes); p++)
            if (is_of_service(service, jm_json_number(jm_json_at(processes, p), "pid")))
                return true;
    }
    return false;
}

static bool is_anonymous(const struct jm_probe_inquiry *inquiry)
{
    struct json_object *service = inquiry->service;
    if (!inquiry->place->port || jm_json_get(service, "trouble"))
        return true;
    /* In a pid namespace, the driver knows it by another pid. */
    return jm_look_says(service, "opens_gpu") && !shows_on_a_gpu(inquiry->look, service);
}

static bool set_scene(struct jm_probe_inquiry *inquiry, size_t index, struct scene *scene)
{
    struct json_object *gpu = jm_json_at(jm_json_get(inquiry->look, "gpus"), index);
    *scene = (struct scene){.inquiry = inquiry,
                            .usual = &inquiry->place->looks->usual,
                            .recent = &inquiry->place->looks->recent,
                            .gpu = gpu,
                            .uuid = jm_json_text_or(gpu, "uuid", ""),
                            .anonymous = is_anonymous(inquiry)};
    snprintf(scene->name, sizeof scene->name, "GPU %s of %s",
             jm_amount(jm_json_number(gpu, "index")).text, inquiry->place->host);
    return gpu;
}

void jm_probe_judge_gpus(struct jm_probe_inquiry *inquiry)
{
    const struct jm_probe_case *problem = inquiry->problem;
    struct scene scene;
    for (size_t i = 0; set_scene(inquiry, i, &scene); i++) {
        if (!depends_on_gpu(&scene) || judge_fault(&scene))
            continue;
        if (problem->failing)
            judge_memory(&scene, true);
        if (!problem->failing || problem->timed_out) {
            judge_contention(&scene);
            judge_throttling(&scene);
        }
    }
}

void jm_probe_judge_other_gpus(struct jm_probe_inquiry *inquiry)
{
    const struct jm_probe_case *problem = inquiry->problem;
    const struct jm_probe_place *place = inquiry->place;
    /* The last on its host is the likeliest to do the work. */
    for (const struct jm_probe_place *later = place + 1;
         later < problem->places + problem->place_count; later++)
        if (later->looks == place->looks && !later->cleared)
            return;
    struct scene scene;
    for (size_t i = 0; problem->failing && inquiry->blamed < 0 && set_scene(inquiry, i, &scene);
         i++)
        judge_memory(&scene, false);
}
