/* Python's values as C's, for calls that must not raise into training code.
 *
 * A conversion that fails returns false and may leave an exception set. The caller then ends with
 * jm_py_ignore(). */
#ifndef JM_PYTHON_VALUES_H
#define JM_PYTHON_VALUES_H

#include <Python.h>
#include <stdbool.h>
#include <stdint.h>

/* Part of the stable ABI from 3.10, and the same in 3.9. */
#ifndef METH_FASTCALL
#define METH_FASTCALL 0x0080
#endif

#define JM_PY_FUNCTION(function) ((PyCFunction)(void (*)(void))(function))
#define JM_PY_FAST (METH_FASTCALL | METH_KEYWORDS)

/* Py_RETURN_NONE of Python 3.12's headers takes no reference, which older Pythons need. */
static inline PyObject *jm_py_share(PyObject *object)
{
    Py_INCREF(object);
    return object;
}

/* How many arguments a JM_PY_FAST call has, by position or by name. */
static inline Py_ssize_t jm_py_count(Py_ssize_t positional, PyObject *names)
{
    return names ? positional + PyTuple_Size(names) : positional;
}

static inline bool jm_py_number(PyObject *value, double *out)
{
    *out = PyLong_CheckExact(value) ? PyLong_AsDouble(value) : PyFloat_AsDouble(value);
    return *out != -1 || !PyErr_Occurred();
}

/* A whole number from 0 to 2^53, which every reader of JSON keeps exact. */
bool jm_py_step(PyObject *value, uint64_t *out);

/* str(value) as new bytes of UTF-8, with lone surrogates and NULs spelled as escapes. */
bool jm_py_text(PyObject *value, PyObject **out);

/* False for an exception that is no fault of the call and must go on: KeyboardInterrupt and
 * SystemExit. */
bool jm_py_clear_ordinary_error(void);

/* Drops a failed call, with a warning if it is this process's first. Returns None, or NULL if an
 * exception must go on. */
PyObject *jm_py_ignore(const char *call, const char *wanted);

/* A tp_new for types that only the module's functions make. */
PyObject *jm_py_refuse_new(PyTypeObject *type, PyObject *args, PyObject *keywords);

#endif
