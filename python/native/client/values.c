#include "native/client/values.h"

#define STEP_MAX (INT64_C(1) << 53)

bool jm_py_step(PyObject *value, uint64_t *out)
{
    long long whole = -1;
    if (PyLong_CheckExact(value)) {
        whole = PyLong_AsLongLong(value);
    } else {
        double number;
        if (jm_py_number(value, &number) && number >= 0 && number <= (double)STEP_MAX &&
            number == (double)(long long)number)
            whole = (long long)number;
    }
    *out = (uint64_t)whole;
    return whole >= 0 && whole <= STEP_MAX;
}

bool jm_py_text(PyObject *value, PyObject **out)
{
    PyObject *text = PyObject_Str(value);
    PyObject *bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "backslashreplace") : NULL;
    Py_XDECREF(text);
    *out = bytes;
    if (bytes && strlen(PyBytes_AsString(bytes)) != (size_t)PyBytes_Size(bytes)) {
        PyObject *nul = PyBytes_FromStringAndSize("", 1);
        *out = nul ? PyObject_CallMethod(bytes, "replace", "Oy", nul, "\\x00") : NULL;
        Py_XDECREF(nul);
        Py_DECREF(bytes);
    }
    return *out != NULL;
}

bool jm_py_clear_ordinary_error(void)
{
    if (PyErr_Occurred() && !PyErr_ExceptionMatches(PyExc_Exception))
        return false;
    PyErr_Clear();
    return true;
}

PyObject *jm_py_ignore(const char *call, const char *wanted)
{
    static bool has_warned;
    if (!jm_py_clear_ordinary_error())
        return NULL;
    if (!has_warned) {
        has_warned = true;
        /* This raises where warnings are errors. */
        PyErr_WarnFormat(PyExc_RuntimeWarning, 1,
                         "jobmeter ignored a call of %s, which needs %s; it will not warn again",
                         call, wanted);
    }
    return jm_py_clear_ordinary_error() ? jm_py_share(Py_None) : NULL;
}

PyObject *jm_py_refuse_new(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)args, (void)keywords;
    return PyErr_Format(PyExc_TypeError, "get a %R from jobmeter's function of that name", type);
}
