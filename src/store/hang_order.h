/* The order to end a hung launch, by which one node tells the others: LAUNCH.hang in the job's
 * folder. It names each run, so that no later launch can take it for its own. */
#ifndef JM_STORE_HANG_ORDER_H
#define JM_STORE_HANG_ORDER_H

#include "base/buffer.h"
#include "job/process.h"

#define JM_HANG_ORDER_HEADER "jobmeter-hang 1\n"

/* An order is begun with what to tell the user and the Unix time by which every node will have read
 * it, and then has a line for each run to end. */
void jm_hang_order_begin(struct jm_buffer *order, const char *message, double due_time);
void jm_hang_order_add(struct jm_buffer *order, struct jm_process_id supervisor);

/* An order of another version names nobody, and has no message. */
bool jm_hang_order_names(const struct jm_buffer *order, struct jm_process_id supervisor);
void jm_hang_order_message(const struct jm_buffer *order, char *message, size_t size);
double jm_hang_order_due_time(const struct jm_buffer *order); /* 0 if it has none. */

/* These may block, and return 0 or a negative errno. */
int jm_hang_order_save(const char *state_dir, const char *job_id, const char *launch,
                       const struct jm_buffer *order);
int jm_hang_order_load(const char *state_dir, const char *job_id, const char *launch,
                       struct jm_buffer *out);

#endif
