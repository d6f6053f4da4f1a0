/* The readers behind jm_study_read(). */
#ifndef JM_FORMATS_STUDY_READERS_H
#define JM_FORMATS_STUDY_READERS_H

#include <stdbool.h>

#include "formats/study_file.h"

/* Extra-P's name for the whole of a program. */
#define JM_ROOT_CALLPATH "<root>"

bool jm_study_is_text(const char *text);
int jm_study_read_text(const char *text, struct jm_study *study, struct jm_error *err);
int jm_study_read_json(const char *text, struct jm_study *study, struct jm_error *err);
int jm_study_read_csv(const char *text, struct jm_study_columns columns, struct jm_study *study,
                      struct jm_error *err);

/* Puts the line before the message if `code` is a failure. Returns `code`. */
int jm_study_failed_at(size_t line, int code, struct jm_error *err);

#endif
