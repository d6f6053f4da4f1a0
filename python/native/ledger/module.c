#include "native/ledger/parts.h"

#include <errno.h>
#include <math.h>
#include <string.h>

#include "sinks/compat/monitor.h"

PyObject *jm_py_lenient_text(const char *text)
{
    return PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
}

PyObject *jm_py_raise(int rc, const struct jm_error *err)
{
    PyObject *message = jm_py_lenient_text(err->message);
    PyObject *arguments = rc == -ENODATA ? message : Py_BuildValue("iN", -rc, message);
    if (arguments)
        PyErr_SetObject(rc == -ENODATA ? PyExc_ValueError : PyExc_OSError, arguments);
    Py_XDECREF(arguments);
    return NULL;
}

int jm_py_take_optional(PyObject *value, void *out)
{
    *(double *)out = value == Py_None ? NAN : PyFloat_AsDouble(value);
    return !PyErr_Occurred();
}

int jm_py_take_name(PyObject *value, void *out)
{
    PyObject *escaped = PyObject_CallMethod(value, "replace", "s#s", "", (Py_ssize_t)1, "\\x00");
    PyObject *name =
        escaped ? PyUnicode_AsEncodedString(escaped, "utf-8", "backslashreplace") : NULL;
    Py_XDECREF(escaped);
    *(PyObject **)out = name;
    return name != NULL;
}

void jm_py_free_object(PyObject *self)
{
    PyObject *type = (PyObject *)Py_TYPE(self);
    PyObject_Free(self);
    Py_DECREF(type);
}

static int add_type(PyObject *module, PyType_Spec *spec)
{
    PyObject *type = PyType_FromSpec(spec);
    int rc = type ? PyModule_AddType(module, (PyTypeObject *)type) : -1;
    Py_XDECREF(type);
    return rc;
}

PyMODINIT_FUNC PyInit__ledger(void);

PyMODINIT_FUNC PyInit__ledger(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "jobmeter._ledger",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module &&
        (add_type(module, &jm_py_ledger_spec) < 0 || add_type(module, &jm_py_monitor_spec) < 0 ||
         PyModule_AddIntConstant(module, "GOODPUT", JM_UPLOAD_GOODPUT) < 0 ||
         PyModule_AddIntConstant(module, "STEP_DEVIATION", JM_UPLOAD_STEP_DEVIATION) < 0 ||
         PyModule_AddIntConstant(module, "ROLLING_WINDOWS", JM_UPLOAD_ROLLING_WINDOWS) < 0))
        Py_CLEAR(module);
    return module;
}
