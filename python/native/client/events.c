/* Steps, phases and the other events of a training job. */
#include "native/client/parts.h"

#include <math.h>

#include "client/events.h"
#include "native/client/rank.h"
#include "native/client/values.h"

/* A step starts when step() is called and lasts until the next, so one object serves all. */
static PyObject *the_step;

static PyObject *enter_step(PyObject *self, PyObject *unused)
{
    (void)self, (void)unused;
    return jm_py_share(Py_None);
}

static PyObject *leave_step(PyObject *self, PyObject *const *args, Py_ssize_t count)
{
    (void)self, (void)args, (void)count;
    return jm_py_share(Py_None);
}

static PyObject *record_number(enum jm_event_kind kind, PyObject *const *args, Py_ssize_t count)
{
    struct jm_event event = {.kind = kind, .time = NAN};
    if (count != 1 || !jm_py_step(args[0], &event.step))
        return jm_py_ignore(kind == JM_EVENT_STEP ? "step" : "total_steps",
                            "a whole number from 0 to 2**53");
    int logs = jm_py_logs(kind == JM_EVENT_STEP);
    if (logs > 0)
        jm_events_record(&event);
    return logs < 0 ? NULL : jm_py_share(Py_None);
}

static PyObject *step(PyObject *module, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    (void)module;
    PyObject *none = record_number(JM_EVENT_STEP, args, jm_py_count(count, names));
    if (!none)
        return NULL;
    Py_DECREF(none);
    return jm_py_share(the_step);
}

static PyObject *total_steps(PyObject *module, PyObject *const *args, Py_ssize_t count,
                             PyObject *names)
{
    (void)module;
    return record_number(JM_EVENT_TOTAL_STEPS, args, jm_py_count(count, names));
}

static PyObject *logs_by_default(PyObject *module, PyObject *unused)
{
    (void)module, (void)unused;
    int logs = jm_py_logs(false);
    return logs < 0 ? NULL : PyBool_FromLong(logs);
}

/* Converters for PyArg_Parse's O&. None leaves the default. */

static int take_time(PyObject *value, void *out)
{
    return value == Py_None || (jm_py_number(value, out) && !isinf(*(double *)out));
}

static int take_step(PyObject *value, void *out)
{
    return jm_py_step(value, out);
}

static int take_blocking(PyObject *value, void *out)
{
    if (value == Py_None)
        return true;
    int truth = PyObject_IsTrue(value);
    *(enum jm_blocking *)out = truth ? JM_BLOCKING_YES : JM_BLOCKING_NO;
    return truth >= 0;
}

static int take_text(PyObject *value, void *out)
{
    return value == Py_None || jm_py_text(value, out);
}

static int take_slices(PyObject *value, void *out)
{
    struct jm_event *event = out;
    return value == Py_None || PyArg_Parse(value, "(ddd)", &event->slices.active,
                                           &event->slices.available, &event->slices.total);
}

static PyObject *record(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    static char *parameters[] = {"kind",     "phase",    "time",   "step",   "seconds", "label",
                                 "job_name", "blocking", "failed", "slices", NULL};
    struct jm_event event = {.time = NAN};
    int kind, phase = 0, failed = false;
    PyObject *label = NULL, *job_name = NULL;
    bool is_good =
        PyArg_ParseTupleAndKeywords(args, keywords, "i|$iO&O&dO&O&O&pO&", parameters, &kind, &phase,
                                    take_time, &event.time, take_step, &event.step, &event.seconds,
                                    take_text, &label, take_text, &job_name, take_blocking,
                                    &event.blocking, &failed, take_slices, &event) &&
        kind >= 0 && kind <= JM_EVENT_STEPS_UNKNOWN && phase >= 0 && phase <= JM_PHASE_PROCESS &&
        isfinite(event.seconds);
    if (is_good) {
        event.kind = (enum jm_event_kind)kind;
        event.phase = (enum jm_phase)phase;
        event.failed = failed;
        event.label = label ? PyBytes_AsString(label) : NULL;
        event.job_name = job_name ? PyBytes_AsString(job_name) : NULL;
        jm_events_record(&event);
    }
    Py_XDECREF(label);
    Py_XDECREF(job_name);
    return is_good ? jm_py_share(Py_None)
                   : jm_py_ignore("record", "a whole step, finite times and printable labels");
}

static PyMethodDef functions[] = {
    {"step", JM_PY_FUNCTION(step), JM_PY_FAST,
     "step($module, number, /)\n--\n\nThis step starts now. Call it bare, or in a with statement."},
    {"total_steps", JM_PY_FUNCTION(total_steps), JM_PY_FAST,
     "total_steps($module, count, /)\n--\n\nHow many steps the job plans in all, for its ETA."},
    {"logs_by_default", logs_by_default, METH_NOARGS, NULL},
    {"record", JM_PY_FUNCTION(record), METH_VARARGS | METH_KEYWORDS, NULL},
    {0},
};

static bool add_step_type(PyObject *module)
{
    static PyMethodDef methods[] = {
        {"__enter__", enter_step, METH_NOARGS, NULL},
        {"__exit__", JM_PY_FUNCTION(leave_step), METH_FASTCALL, NULL},
        {0},
    };
    PyType_Slot slots[] = {{Py_tp_methods, methods}, {Py_tp_new, jm_py_refuse_new}, {0}};
    PyType_Spec spec = {"jobmeter._client.Step", sizeof(PyObject), 0, Py_TPFLAGS_DEFAULT, slots};
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(&spec);
    if (type && PyModule_AddType(module, type) == 0)
        the_step = PyType_GenericAlloc(type, 0);
    Py_XDECREF((PyObject *)type);
    return the_step != NULL;
}

static bool add_constants(PyObject *module)
{
    PyObject *constants = Py_BuildValue(
        "{si si si si si si si s{si si si si si si si si si si}}",
        /* clang-format off */
        "BEGIN", JM_EVENT_BEGIN,
        "END", JM_EVENT_END,
        "STEP", JM_EVENT_STEP,
        "OPERATION", JM_EVENT_OPERATION,
        "SLICES", JM_EVENT_SLICES,
        "TOTAL_STEPS", JM_EVENT_TOTAL_STEPS,
        "STEPS_UNKNOWN", JM_EVENT_STEPS_UNKNOWN,
        "PHASES",
            "job", JM_PHASE_JOB,
            "accelerator_init", JM_PHASE_ACCELERATOR_INIT,
            "training_prep", JM_PHASE_TRAINING_PREP,
            "data_loading", JM_PHASE_DATA_LOADING,
            "checkpoint_save", JM_PHASE_CHECKPOINT_SAVE,
            "checkpoint_restore", JM_PHASE_CHECKPOINT_RESTORE,
            "custom", JM_PHASE_CUSTOM,
            "elastic_wait", JM_PHASE_ELASTIC_WAIT,
            "elastic_reinit", JM_PHASE_ELASTIC_REINIT,
            "process", JM_PHASE_PROCESS
        /* clang-format on */
    );
    bool added = constants && PyDict_Update(PyModule_GetDict(module), constants) == 0;
    Py_XDECREF(constants);
    return added;
}

int jm_py_add_events(PyObject *module)
{
    bool added = PyModule_AddFunctions(module, functions) == 0 && add_step_type(module) &&
                 add_constants(module);
    return added ? 0 : -1;
}
