/* A process's resident memory, less what it still shares with the parent it was forked from. */
#ifndef JM_COLLECT_PROCESS_MEMORY_H
#define JM_COLLECT_PROCESS_MEMORY_H

#include "collect/process/member.h"

/* Asking the kernel what is shared walks the page tables, so it is rationed. All zeroes at first.
 */
struct jm_memory_budget {
    double walked_bytes;
};

/* Call once for each sample. */
void jm_memory_budget_renew(struct jm_memory_budget *budget);

/* NAN if the process is hidden. */
double jm_memory_of(struct jm_member *member, struct jm_procfs *fs,
                    struct jm_memory_budget *budget);

#endif
