#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "analysis/scaling.h"

/* The values of one parameter among the points that agree in all the others. */
struct line {
    const struct jm_repeats *through;
    double values[JM_ADVISED_VALUES];
    size_t count;
};

/* Of the longest lines, the one at the smallest values, where runs tend to be cheapest. */
static struct line longest_line(const struct jm_sweep *sweep, size_t param)
{
    struct line best = {0};
    for (size_t i = 0; i < sweep->count && best.count < JM_ADVISED_VALUES; i++) {
        struct line line = {.through = &sweep->samples[i]};
        for (size_t j = 0; j < sweep->count && line.count < JM_ADVISED_VALUES; j++)
            if (jm_samples_in_line(line.through, &sweep->samples[j], param))
                line.values[line.count++] = sweep->samples[j].at[param];
        double larger = 0;
        for (size_t k = 0; k < JM_STUDY_MAX_PARAMS && best.through && larger == 0; k++)
            larger = k == param ? 0 : line.through->at[k] - best.through->at[k];
        if (line.count > best.count || (line.count == best.count && larger < 0))
            best = line;
    }
    return best;
}

static int ascending(const void *left, const void *right)
{
    double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

/* The middle of a gap of more than two doublings, else one more step in the series' own manner. */
static double next_value(struct line *line)
{
    qsort(line->values, line->count, sizeof *line->values, ascending);
    const double *values = line->values, *last = values + line->count - 1;
    bool whole = *last == floor(*last);
    for (size_t i = 1; i < line->count; i++) {
        double middle = sqrt(values[i] * values[i - 1]);
        if (values[i - 1] > 0 && values[i] >= 4 * values[i - 1])
            return whole ? exp2(round(log2(middle))) : middle;
    }
    if (line->count < 2 || *last <= 0)
        return *last > 0 ? 2 * *last : *last + 1;
    return *last >= 2 * last[-1] ? 2 * *last : 2 * *last - last[-1];
}

void jm_next_runs(const struct jm_sweep *sweep, size_t param_count, struct jm_next_runs *out)
{
    out->count = 0;
    for (size_t param = 0; param < param_count && sweep->count > 0; param++) {
        struct line line = longest_line(sweep, param);
        while (line.through && line.count < JM_ADVISED_VALUES) {
            double *at = out->at[out->count++];
            memcpy(at, line.through->at, sizeof line.through->at);
            at[param] = next_value(&line);
            line.values[line.count++] = at[param];
        }
    }
}
