/* Whether this process logs steps and phases. */
#ifndef JM_PYTHON_RANK_H
#define JM_PYTHON_RANK_H

#include <Python.h>
#include <stdbool.h>

/* As jm_events_enabled(), but of the workers that a script spawns itself, whose rank only PyTorch
 * knows, just the first logs. `is_training` says that PyTorch would know by now, and need not be
 * asked again. Returns 0 or 1, or -1 with an exception set. */
int jm_py_logs(bool is_training);

#endif
