#include "formats/logs/epochs.h"

#include "formats/entry.h"

static void learn(struct jm_epochs *epochs, uint64_t epoch, const struct jm_step_report *report)
{
    if (!epochs->started)
        *epochs = (struct jm_epochs){true, .first_epoch = epoch, epoch, report->step};
    if (epoch < epochs->first_epoch)
        epochs->first_epoch = epoch;
    if (epoch == epochs->epoch && report->step > epochs->step)
        epochs->interval = report->step - epochs->step;
    if (epoch > epochs->epoch && !epochs->resets && !epochs->carries &&
        report->step != epochs->step) {
        epochs->resets = report->step < epochs->step;
        epochs->carries = !epochs->resets;
        /* With no total, an epoch is taken to end where its next line was due. */
        epochs->length = epochs->step + (epochs->interval ? epochs->interval : 1) - report->step;
    }
    epochs->epoch = epoch;
    epochs->step = report->step;
}

void jm_epochs_apply(struct jm_epochs *epochs, struct jm_count epoch, struct jm_step_report *report)
{
    if (!epoch.found)
        return;
    learn(epochs, epoch.number, report);
    if (epochs->carries)
        return;
    double length = (double)(report->total ? report->total : epochs->length);
    double before = epochs->resets ? (double)(epoch.number - epochs->first_epoch) * length : 0;
    /* The total holds only if the log began with the first epoch, 0 or 1. */
    bool whole = epochs->first_epoch <= 1 && (epochs->resets || epoch.total == 1);
    double total = whole ? (double)report->total * (double)epoch.total : 0;
    report->step = (uint64_t)fmin(before + (double)report->step, JM_MAX_STEP);
    report->total = (uint64_t)fmin(total, JM_MAX_STEP);
}
