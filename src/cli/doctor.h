/* The sections of `jobmeter doctor`, and how they are laid out. */
#ifndef JM_CLI_DOCTOR_H
#define JM_CLI_DOCTOR_H

#include <stdbool.h>

#include "base/buffer.h"
#include "collect/coverage/advice.h"

void jm_doctor_heading(struct jm_buffer *out, const char *title);

/* One labelled row, made safe for a terminal and wrapped between words to 80 columns. An empty
 * label continues the row above. */
void jm_doctor_row(struct jm_buffer *out, const char *label, const char *format, ...) JM_PRINTF(3);

/* A command is never wrapped, so that it can be pasted. */
void jm_doctor_paste(struct jm_buffer *out, const char *command);

/* Those that return a truth value say whether `run` would work. `state_dir` is NULL if there is
 * none. */
bool jm_doctor_folders(struct jm_buffer *out, const char *state_dir);
void jm_doctor_identity(struct jm_buffer *out);
void jm_doctor_processes(struct jm_buffer *out);
void jm_doctor_node(struct jm_buffer *out);
void jm_doctor_gpus(struct jm_buffer *out);
bool jm_doctor_command(struct jm_buffer *out, char *const *command, struct jm_setup setup);

/* The rows that say which MPI a program would load. */
void jm_doctor_mpi(struct jm_buffer *out, const char *program);
void jm_doctor_mpi4py(struct jm_buffer *out, const char *python);

#endif
