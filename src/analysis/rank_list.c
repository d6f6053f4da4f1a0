#include "analysis/rank_list.h"

#include "base/array.h"

void jm_rank_list_add(struct jm_rank_list *list, int32_t rank)
{
    list->count++;
    if (list->span_count && !list->unlisted && list->spans[list->span_count - 1].last == rank - 1) {
        list->spans[list->span_count - 1].last = rank;
    } else if (list->span_count < JM_COUNT(list->spans)) {
        list->spans[list->span_count].first = rank;
        list->spans[list->span_count++].last = rank;
    } else {
        list->unlisted++;
    }
}

void jm_rank_list_write(const struct jm_rank_list *list, bool starts, struct jm_buffer *out)
{
    jm_buffer_printf(out, "%cank%s", starts ? 'R' : 'r', list->count == 1 ? "" : "s");
    for (size_t i = 0; i < list->span_count; i++) {
        jm_buffer_printf(out, "%s %d", i ? "," : "", list->spans[i].first);
        if (list->spans[i].last > list->spans[i].first)
            jm_buffer_printf(out, "-%d", list->spans[i].last);
    }
    if (list->unlisted)
        jm_buffer_printf(out, " and %zu more", list->unlisted);
}
