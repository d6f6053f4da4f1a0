/* The records of a TensorBoard event file that holds scalars. */
#ifndef JM_FORMATS_TENSORBOARD_WRITER_H
#define JM_FORMATS_TENSORBOARD_WRITER_H

#include <stdint.h>

#include "base/buffer.h"

/* The first record of every file. Times are Unix seconds. */
void jm_tensorboard_add_version(struct jm_buffer *out, double wall_time);

/* `tag` is valid UTF-8. The value is stored in 32 bits. */
void jm_tensorboard_add_scalar(struct jm_buffer *out, const char *tag, double wall_time,
                               uint64_t step, double value);

#endif
