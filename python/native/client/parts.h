/* The parts of jobmeter._client. Each returns 0, or -1 with an exception set. */
#ifndef JM_PYTHON_PARTS_H
#define JM_PYTHON_PARTS_H

#include <Python.h>

int jm_py_add_series(PyObject *module);
int jm_py_add_events(PyObject *module);

#endif
