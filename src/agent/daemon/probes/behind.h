/* The services and hosts behind one probe: those that it names, and those that they are seen to
 * call. Each host is looked at through its own daemon. */
#ifndef JM_AGENT_DAEMON_PROBES_BEHIND_H
#define JM_AGENT_DAEMON_PROBES_BEHIND_H

#include "agent/daemon/probes/check.h"
#include "agent/daemon/probes/directory.h"
#include "agent/daemon/probes/look.h"

struct jm_behind;

/* `looked` is called after each look. NULL without memory. */
struct jm_behind *jm_behind_create(struct jm_directory *directory, struct jm_looker *looker,
                                   const struct jm_check *check, jm_callback *looked,
                                   void *context);
void jm_behind_destroy(struct jm_behind *behind);

/* Names a place, which the first calls if `is_upstream`. `check` is its own, or NULL. 0 or -ENOMEM.
 */
int jm_behind_add(struct jm_behind *behind, const struct jm_address *address, bool is_upstream,
                  const struct jm_check *check);

/* Around each of the probe's checks. */
void jm_behind_check_began(struct jm_behind *behind);
void jm_behind_check_ended(struct jm_behind *behind);

/* Fills in the case's places, and returns as jm_probe_diagnose() does. */
struct json_object *jm_behind_diagnose(const struct jm_behind *behind,
                                       struct jm_probe_case *problem);

/* Appends each place to an array. */
void jm_behind_list(const struct jm_behind *behind, struct json_object *into);

#endif
