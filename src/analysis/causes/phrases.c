#include "analysis/causes/phrases.h"

#include "formats/units.h"

void jm_add_rank_name(struct jm_buffer *text, int32_t rank, const char *host)
{
    jm_buffer_printf(text, "Rank %d%s%s", rank, host ? " on " : "", host ? host : "");
}

void jm_add_longer(struct jm_buffer *text, const char *before, double seconds, double usual)
{
    jm_buffer_add(text, before);
    if (seconds < 2 * usual)
        jm_buffer_printf(text, "%s longer than", jm_percent(seconds / usual - 1).text);
    else if (seconds < 100 * usual)
        jm_buffer_printf(text, "%.1f times as long as", seconds / usual);
    else
        jm_buffer_add(text, "far longer than");
}
