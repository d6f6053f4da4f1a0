/* Finds who holds up a PyTorch job, from its ranks' flight-recorder dumps. docs/hangs.md has the
 * rules. */
#ifndef JM_ANALYSIS_FLIGHT_H
#define JM_ANALYSIS_FLIGHT_H

#include "analysis/finding.h"
#include "formats/flight_dump.h"

/* The dumps are of different ranks. 0 or -ENOMEM; free `out` either way. */
int jm_flight_diagnose(const struct jm_flight_dump *dumps, size_t count, struct jm_findings *out);

#endif
