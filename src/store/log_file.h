/* Streams a training log from the file system through a reader. */
#ifndef JM_STORE_LOG_FILE_H
#define JM_STORE_LOG_FILE_H

#include "formats/training_log.h"

/* Reads a file, a pipe, or a folder's TensorBoard event files, oldest first, and finishes the
 * reader. A folder with none stands for the one folder under it that has some. Messages name the
 * path. */
int jm_log_file_read(const char *path, struct jm_log_reader *reader, struct jm_error *err);

#endif
