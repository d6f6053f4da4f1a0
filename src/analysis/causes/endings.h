/* What the rules about an attempt's end share: its price, and how it is told. */
#ifndef JM_ANALYSIS_CAUSES_ENDINGS_H
#define JM_ANALYSIS_CAUSES_ENDINGS_H

#include "analysis/causes.h"

/* One thing that ended an attempt, or made its launcher start the ranks again. */
struct jm_mishap {
    const struct jm_job_attempt *attempt;
    struct jm_fate fate;
    size_t shared_by; /* The findings among which its cost is divided; 0 is 1. */
};

typedef void jm_mishap_visitor(const struct jm_case *c, const struct jm_mishap *mishap,
                               struct jm_findings *out);

void jm_each_mishap(const struct jm_case *c, enum jm_fate_kind kind, jm_mishap_visitor *visit,
                    struct jm_findings *out);

/* A finding with its price and its times. End its evidence with jm_tell_cost(). */
struct jm_finding *jm_add_mishap(const struct jm_case *c, const struct jm_mishap *mishap,
                                 enum jm_cause cause, enum jm_scope scope, struct jm_findings *out);
void jm_tell_cost(const struct jm_case *c, const struct jm_mishap *mishap,
                  struct jm_finding *finding);

/* "after 3m20s", or "3m20s into attempt 2". */
void jm_tell_when(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_buffer *out);

/* The rank that died, if that is known; else -1. A serial job has none. */
int32_t jm_mishap_rank(const struct jm_mishap *mishap);

/* "Rank 5 on n12", or "The job on n12". */
void jm_tell_who(const struct jm_mishap *mishap, struct jm_buffer *out);

/* "was killed by SIGSEGV", "exited with code 3". */
void jm_tell_how(const struct jm_death *death, struct jm_buffer *out);

/* The two together, with when and who followed, as sentences. */
void jm_tell_death(const struct jm_case *c, const struct jm_mishap *mishap, struct jm_buffer *out);

#endif
