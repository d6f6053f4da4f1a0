/* jobmeter._ledger.Monitor. Its thread knows nothing of Python. */
#include "native/ledger/parts.h"

#include <math.h>

#include "sinks/compat/monitor.h"

struct monitor_object {
    PyObject base;
    struct jm_monitor *monitor;
};

static struct jm_monitor *monitor_of(PyObject *self)
{
    return ((struct monitor_object *)self)->monitor;
}

static void drop_monitor(PyObject *self)
{
    jm_monitor_destroy(monitor_of(self));
    jm_py_free_object(self);
}

/* The texts stay in `settings`. */
static int take_gcp(PyObject *settings, void *out)
{
    struct jm_gcp_options *gcp = out;
    int goodput = 0, deviation = 0;
    Py_ssize_t size = 0;
    if (settings != Py_None &&
        !PyArg_Parse(settings, "(z#z#z#z#z#z#z#z#pp)", &gcp->project, &size, &gcp->location, &size,
                     &gcp->key_file, &size, &gcp->token_file, &size, &gcp->endpoint, &size,
                     &gcp->replica, &size, &gcp->accelerator, &size, &gcp->cluster, &size, &goodput,
                     &deviation))
        return 0;
    gcp->goodput = goodput;
    gcp->deviation = deviation;
    return 1;
}

static PyObject *new_monitor(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    static char *parameters[] = {"job_name", "logdir", "badput", "elastic",
                                 "slices",   "ideal",  "gcp",    NULL};
    PyObject *name = NULL, *logdir = NULL, *self = NULL;
    int badput = 0, elastic = 0, slices = 0;
    double ideal = NAN;
    struct jm_gcp_options gcp = {0};
    if (PyArg_ParseTupleAndKeywords(args, keywords, "O&O&|$pppO&O&", parameters, jm_py_take_name,
                                    &name, PyUnicode_FSConverter, &logdir, &badput, &elastic,
                                    &slices, jm_py_take_optional, &ideal, take_gcp, &gcp)) {
        struct jm_monitor_options options = {PyBytes_AsString(name),
                                             PyBytes_Size(logdir) > 0 ? PyBytes_AsString(logdir)
                                                                      : NULL,
                                             {badput, elastic, slices},
                                             ideal,
                                             gcp.project && gcp.replica ? &gcp : NULL};
        struct jm_monitor *monitor = NULL;
        struct jm_error err;
        int rc = jm_monitor_create(&options, &monitor, &err);
        self = rc < 0 ? jm_py_raise(rc, &err) : PyType_GenericAlloc(type, 0);
        if (self)
            ((struct monitor_object *)self)->monitor = monitor;
        else
            jm_monitor_destroy(monitor);
        Py_DECREF(logdir);
    }
    Py_XDECREF(name);
    return self;
}

static int take_uploader(PyObject *value, void *out)
{
    long number = PyLong_AsLong(value);
    if (number < 0 || number >= JM_UPLOADER_COUNT) {
        PyErr_SetString(PyExc_ValueError, "no such uploader");
        return 0;
    }
    *(enum jm_uploader *)out = (enum jm_uploader)number;
    return 1;
}

static int take_windows(PyObject *list, void *out)
{
    struct jm_schedule *schedule = out;
    for (Py_ssize_t i = 0; i < PyList_Size(list); i++) {
        double seconds = PyFloat_AsDouble(PyList_GetItem(list, i));
        if (i == JM_MONITOR_MAX_WINDOWS || !(seconds >= 1 && seconds < 1e15)) {
            PyErr_Format(PyExc_ValueError, "give at most %d windows, each of 1 second or more",
                         JM_MONITOR_MAX_WINDOWS);
            return 0;
        }
        schedule->window_seconds[schedule->window_count++] = seconds;
    }
    return !PyErr_Occurred();
}

static PyObject *start(PyObject *self, PyObject *args)
{
    enum jm_uploader uploader;
    struct jm_schedule schedule = {0};
    if (!PyArg_ParseTuple(args, "O&dO&", take_uploader, &uploader, &schedule.interval_seconds,
                          take_windows, &schedule))
        return NULL;
    struct jm_error err;
    int rc = jm_monitor_start(monitor_of(self), uploader, &schedule, &err);
    return rc < 0 ? jm_py_raise(rc, &err) : Py_BuildValue("");
}

static PyObject *stop(PyObject *self, PyObject *args)
{
    enum jm_uploader uploader;
    int upload_once_more;
    if (!PyArg_ParseTuple(args, "O&p", take_uploader, &uploader, &upload_once_more))
        return NULL;
    struct jm_error err;
    int rc = jm_monitor_stop(monitor_of(self), uploader, upload_once_more, &err);
    return rc < 0 ? jm_py_raise(rc, &err) : Py_BuildValue("");
}

static PyObject *wait_for_uploads(PyObject *self, PyObject *args)
{
    double seconds;
    if (!PyArg_ParseTuple(args, "d", &seconds))
        return NULL;
    PyThreadState *thread = PyEval_SaveThread();
    bool done = jm_monitor_wait(monitor_of(self), seconds);
    PyEval_RestoreThread(thread);
    return PyBool_FromLong(done);
}

static PyObject *take_trouble(PyObject *self, PyObject *unused)
{
    (void)unused;
    struct jm_error trouble;
    return jm_monitor_take_trouble(monitor_of(self), &trouble) ? jm_py_lenient_text(trouble.message)
                                                               : Py_BuildValue("");
}

static PyMethodDef methods[] = {
    {"start", start, METH_VARARGS, NULL},
    {"stop", stop, METH_VARARGS, NULL},
    {"wait", wait_for_uploads, METH_VARARGS, NULL},
    {"take_trouble", take_trouble, METH_NOARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, new_monitor}, {Py_tp_dealloc, drop_monitor}, {Py_tp_methods, methods}, {0}};

PyType_Spec jm_py_monitor_spec = {"jobmeter._ledger.Monitor", sizeof(struct monitor_object), 0,
                                  Py_TPFLAGS_DEFAULT, slots};
