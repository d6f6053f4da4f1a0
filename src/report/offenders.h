/* The hosts to which an archive's jobs lost time. */
#ifndef JM_REPORT_OFFENDERS_H
#define JM_REPORT_OFFENDERS_H

#include "base/error.h"
#include "formats/json.h"

/* Reads the jobs that were written in the last `since_seconds`, or with NAN all, the newest first.
 * Those that it has not reached after `patience_seconds` are counted in `unread_jobs`. The value is
 * that of jm_put_offenders(); release it with json_object_put(). Blocks if the archive does. */
int jm_report_offenders(const char *state_dir, double now, double since_seconds,
                        double patience_seconds, struct json_object **out, struct jm_error *err);

void jm_offenders_text(struct json_object *offenders, struct jm_buffer *out);

/* "n3,n7". A name that no scheduler would take for one host is left out. */
void jm_add_excluded(struct json_object *offenders, struct jm_buffer *out);

/* Gives each of the list's `nodes` its losses, adds the hosts that run no daemon, puts those with
 * losses first, and adds `exclude`. */
void jm_nodes_add_offenders(struct json_object *list, struct json_object *offenders);

#endif
