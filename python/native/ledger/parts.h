/* The parts of jobmeter._ledger; python/jobmeter/_ledger.pyi describes it. */
#ifndef JM_PYTHON_LEDGER_PARTS_H
#define JM_PYTHON_LEDGER_PARTS_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include "base/error.h"

extern PyType_Spec jm_py_ledger_spec, jm_py_monitor_spec;

/* Sets ValueError for -ENODATA, which Google's callers expect, else OSError. Returns NULL. */
PyObject *jm_py_raise(int rc, const struct jm_error *err);

/* Text that may not be valid UTF-8. */
PyObject *jm_py_lenient_text(const char *text);

/* Converters for PyArg_Parse's O&: a double, with NAN for None; and new bytes, spelt as the client
 * spells a job_name. */
int jm_py_take_optional(PyObject *value, void *out);
int jm_py_take_name(PyObject *value, void *out);

/* The end of every tp_dealloc here. */
void jm_py_free_object(PyObject *self);

#endif
