#include <string.h>
#include <unistd.h>

#include "base/array.h"
#include "base/text.h"
#include "collect/node/source.h"

enum {
    SIZE,
    USED,
    IN,
    OUT
};

static const struct jm_node_metric metrics[] = {
    [SIZE] = {JM_GAUGE, "jobmeter_node_swap_size_bytes", "Swap space.", 1024},
    [USED] = {JM_GAUGE, "jobmeter_node_swap_used_bytes", "Swap space in use.", 1024},
    [IN] = {JM_COUNTER, "jobmeter_node_swap_in_bytes_total", "Read back from swap.", 1},
    [OUT] = {JM_COUNTER, "jobmeter_node_swap_out_bytes_total", "Written to swap.", 1},
};

struct swap {
    struct jm_source vmstat;
    bool has_space;
    struct jm_slot slots[JM_COUNT(metrics)];
};

static int sample_space(struct swap *swap, struct jm_sampling *sampler)
{
    int rc = jm_source_read(sampler, NULL, sampler->roots.proc, "swaps");
    if (rc < 0)
        return rc;
    if (!jm_starts_with(sampler->text.data, "Filename"))
        return jm_garbled(sampler, sampler->roots.proc, "swaps");
    uint64_t size_kib = 0, used_kib = 0;
    for (const char *at = sampler->text.data; *(at = jm_next_line(at));) {
        for (int word = 0; word < 2; word++) { /* The name and the type. */
            at += strcspn(at, " \t\n");
            at += strspn(at, " \t");
        }
        uint64_t kib[2];
        if (!jm_take_numbers(&at, kib, 2))
            return jm_garbled(sampler, sampler->roots.proc, "swaps");
        size_kib += kib[0];
        used_kib += kib[1];
    }
    jm_emit_reading(sampler, &swap->slots[SIZE], &metrics[SIZE], NULL, size_kib);
    jm_emit_reading(sampler, &swap->slots[USED], &metrics[USED], NULL, used_kib);
    swap->has_space = size_kib > 0;
    return 0;
}

static int sample_traffic(struct swap *swap, struct jm_sampling *sampler)
{
    int rc = jm_source_read(sampler, &swap->vmstat, sampler->roots.proc, "vmstat");
    if (rc < 0)
        return rc;
    uint64_t in, out, page_bytes = (uint64_t)getpagesize();
    if (!jm_find_number(sampler->text.data, "pswpin", &in) ||
        !jm_find_number(sampler->text.data, "pswpout", &out))
        return jm_garbled(sampler, sampler->roots.proc, "vmstat");
    jm_emit_reading(sampler, &swap->slots[IN], &metrics[IN], NULL, in * page_bytes);
    jm_emit_reading(sampler, &swap->slots[OUT], &metrics[OUT], NULL, out * page_bytes);
    return 0;
}

static int swap_sample(void *state, struct jm_sampling *sampler)
{
    struct swap *swap = state;
    int rc = sampler->slow ? sample_space(swap, sampler) : 0;
    if (rc < 0)
        return rc;
    /* vmstat is costly, and most compute nodes have no swap. */
    if (swap->has_space && (rc = sample_traffic(swap, sampler)) < 0)
        jm_note(sampler, rc, NULL);
    return 0;
}

static void swap_close(void *state)
{
    jm_source_close(&((struct swap *)state)->vmstat);
}

const struct jm_collector jm_collector_swap = {
    .name = "swap",
    .what = "swap",
    .absent = "the kernel has no swap",
    .metrics = metrics,
    .metric_count = JM_COUNT(metrics),
    .state_size = sizeof(struct swap),
    .sample = swap_sample,
    .close = swap_close,
};
