/* What a tree's root keeps of a job that ran on other nodes. The root is the one writer of these
 * files, whoever else shares its archive. Any call but those about names may block.
 *
 *   PART.summary                          a part's profile without its series
 *   LOG+copy.events                       the bytes of an event log, each at its own offset
 *   merged.LAUNCH.ROOT.profile, .trace    the sum of the series of the parts that have a summary */
#ifndef JM_STORE_RELAYED_H
#define JM_STORE_RELAYED_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "metrics/profile.h"
#include "store/archive_folder.h"
#include "store/event_append.h"

#define JM_SUMMARY_SUFFIX ".summary"
#define JM_COPY_MARK "+copy"
#define JM_MERGED_PREFIX "merged."

bool jm_is_merged_part(const char *name);

/* Whether a name that came from another node is one that a part or a log can have. */
bool jm_is_relayable_name(const char *name);

/* Whether a job's files include the first `length` bytes of `name` followed by `suffix`. */
bool jm_names_have(const struct jm_names *files, const char *name, size_t length,
                   const char *suffix);

/* Whether to read this file as an event log: a copy is passed over beside its original. */
bool jm_is_counted_log(const struct jm_names *files, const char *name);

/* Whether `a` shows its part at a later time than `b`. */
bool jm_profile_is_fresher(const struct jm_profile *a, const struct jm_profile *b);

/* Whether a later try at what failed with this code may succeed. */
bool jm_failure_may_pass(int code);

/* Keeps the stored one if that is fresher. With `syncs` it is on disk after 0. */
int jm_summary_save(const char *state_dir, const char *job_id, const char *part,
                    const struct jm_profile *summary, bool syncs, struct jm_error *err);

/* Replaces `lines` with the whole lines, at most `max_bytes` of them, that follow `offset` in a
 * log. Returns 1 if more follow, else 0, also if there is no such log; or a negative errno. */
int jm_log_read_from(const char *state_dir, const char *job_id, const char *log, uint64_t offset,
                     size_t max_bytes, struct jm_buffer *lines);

/* Puts lines at their offset in the copy of a log, so that doing it again changes nothing. After 0
 * they are on disk. -EFBIG if the offset is absurd. */
int jm_log_copy_write(const struct jm_event_lines *lines, uint64_t offset, struct jm_error *err);

#endif
