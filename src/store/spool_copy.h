/* Copies a part's spool files to its event log in the archive, each line exactly once. All that it
 * remembers is in the spool files, so any process can take over at any instant. */
#ifndef JM_STORE_SPOOL_COPY_H
#define JM_STORE_SPOOL_COPY_H

#include <stdbool.h>
#include <stdint.h>

#include "base/buffer.h"
#include "base/error.h"

/* Copies what is new in the runtime `folder`, and removes the spool files that are done with. May
 * block. Does nothing while another process is copying. */
int jm_spool_copy(const char *folder, const char *state_dir, const char *job_id, const char *part,
                  struct jm_error *err);

/* Whether the folder has lines that are not in the archive. Does not touch the archive. */
bool jm_spool_is_waiting(const char *folder);

/* Sets `mark` to a number that changes with each line added, copied or not, and `steps` to how many
 * steps wait to be copied, up to 2. Does not touch the archive. */
void jm_spool_glance(const char *folder, uint64_t *mark, size_t *steps);

/* For another reader: replaces `lines` with the whole lines that follow the first `offset` bytes of
 * lines. -EBADMSG if the file is no spool, or not yet. */
int jm_spool_read(int fd, size_t offset, struct jm_buffer *lines);

#endif
