/* jobmeter._ledger.Ledger. */
#include "native/ledger/parts.h"

#include <errno.h>
#include <math.h>

#include "analysis/compat/google_goodput.h"
#include "base/buffer.h"
#include "base/clock.h"
#include "formats/entry.h"
#include "store/live_ledger.h"

struct ledger_object {
    PyObject base;
    /* One of these two is set. */
    struct jm_live_ledger *live;
    struct jm_ledger *own;
    double now;   /* As of the live ledger's last refresh. */
    bool is_busy; /* The GIL guards this, and this guards the rest. */
};

struct damage {
    size_t count;
    struct jm_error first;
};

static struct ledger_object *claim(PyObject *object)
{
    struct ledger_object *self = (struct ledger_object *)object;
    if (self->is_busy) {
        PyErr_SetString(PyExc_RuntimeError, "another thread is using this ledger");
        return NULL;
    }
    self->is_busy = true;
    return self;
}

static struct jm_ledger *ledger_of(struct ledger_object *self)
{
    return self->live ? jm_live_ledger_get(self->live) : self->own;
}

static void drop_ledger(PyObject *object)
{
    struct ledger_object *self = (struct ledger_object *)object;
    /* It can be busy only in the child of a fork, with its memory half rearranged. */
    if (!self->is_busy) {
        jm_live_ledger_destroy(self->live);
        jm_ledger_destroy(self->own);
    }
    jm_py_free_object(object);
}

static PyObject *new_ledger(PyTypeObject *type, PyObject *args, PyObject *keywords)
{
    (void)keywords;
    PyObject *given, *name = NULL;
    if (!PyArg_ParseTuple(args, "O", &given) ||
        (given != Py_None && !jm_py_take_name(given, &name)))
        return NULL;
    PyObject *object = PyType_GenericAlloc(type, 0);
    struct ledger_object *self = (struct ledger_object *)object;
    struct jm_error err;
    int rc = 0;
    if (self && name)
        rc = jm_live_ledger_create(PyBytes_AsString(name), &self->live, &err);
    else if (self && !(self->own = jm_ledger_create()))
        rc = jm_fail(&err, -ENOMEM, "no memory for a ledger");
    Py_XDECREF(name);
    if (rc == 0)
        return object;
    Py_DECREF(object);
    return jm_py_raise(rc, &err);
}

static void note_damage(void *context, const char *place, const char *why)
{
    struct damage *damage = context;
    if (damage->count++ == 0)
        jm_error_set(&damage->first, "%s: %s", place, why);
}

static int add_lines(struct jm_ledger *ledger, const char *lines, size_t size,
                     struct damage *damage, struct jm_error *err)
{
    struct jm_buffer line = {0};
    int rc = 0;
    for (const char *at = lines, *end = lines + size; rc != -ENOMEM && at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t length = (size_t)((newline ? newline : end) - at);
        jm_buffer_truncate(&line, 0);
        jm_buffer_append(&line, at, length);
        rc = line.failed ? -ENOMEM : jm_entry_parse(line.data, length, jm_ledger_sink(ledger), err);
        if (rc < 0 && rc != -ENOMEM) {
            struct jm_error start;
            jm_error_set(&start, "%.*s", (int)(length < 200 ? length : 200), at);
            note_damage(damage, start.message, err->message);
        }
        at += length + (newline != NULL);
    }
    jm_buffer_free(&line);
    return rc == -ENOMEM ? jm_fail(err, rc, "no memory for the entries") : 0;
}

static PyObject *refresh(PyObject *object, PyObject *args)
{
    const char *lines = "";
    Py_ssize_t size = 0;
    struct ledger_object *self;
    if (!PyArg_ParseTuple(args, "|y#", &lines, &size) || !(self = claim(object)))
        return NULL;
    struct damage damage = {0};
    struct jm_error err;
    PyThreadState *thread = PyEval_SaveThread();
    int rc = self->live ? jm_live_ledger_refresh(self->live, note_damage, &damage, &self->now, &err)
                        : add_lines(self->own, lines, (size_t)size, &damage, &err);
    PyEval_RestoreThread(thread);
    self->is_busy = false;
    if (rc < 0)
        return jm_py_raise(rc, &err);
    return Py_BuildValue("nN", (Py_ssize_t)damage.count, jm_py_lenient_text(damage.first.message));
}

static PyObject *optional(double value)
{
    return isnan(value) ? Py_BuildValue("") : PyFloat_FromDouble(value);
}

/* Takes over `key`, and releases the dict if that fails. */
static void put_seconds(PyObject **dict, PyObject *key, double seconds)
{
    PyObject *value = key ? PyFloat_FromDouble(seconds) : NULL;
    if (!value || PyDict_SetItem(*dict, key, value) < 0)
        Py_CLEAR(*dict);
    Py_XDECREF(key);
    Py_XDECREF(value);
}

static PyObject *describe(const struct jm_cut_goodput *cut, bool elastic)
{
    const struct jm_goodput *goodput = &cut->goodput;
    struct jm_google_badput types[JM_GOOGLE_TYPE_COUNT];
    size_t count = jm_google_badput(goodput, elastic, types);
    PyObject *badput = PyDict_New();
    for (size_t i = 0; badput && i < count; i++)
        put_seconds(&badput, PyUnicode_FromString(types[i].name), types[i].seconds);
    PyObject *custom = badput ? PyDict_New() : NULL;
    for (size_t i = 0; custom && i < goodput->custom_count; i++)
        put_seconds(&custom, jm_py_lenient_text(goodput->custom[i].name),
                    goodput->custom[i].seconds);
    return Py_BuildValue(
        "{sd sd sd sN sN sK sK sN sN sN}",
        /* clang-format off */
                         "elapsed", goodput->elapsed_seconds,
                         "productive", goodput->productive_seconds,
                         "excluded", cut->excluded_seconds,
                         "badput", badput,
                         "custom", custom,
                         "max_step", (unsigned long long)goodput->max_productive_step,
                         "disruptions", (unsigned long long)goodput->disruptions,
                         "ideal", optional(goodput->ideal_step_seconds),
                         "stepping_slices", optional(goodput->stepping_slice_efficiency),
                         "available_slices", optional(goodput->available_slice_efficiency));
    /* clang-format on */
}

/* NULL with an exception set, or an array to free. */
static struct jm_exclusion *take_exclusions(PyObject *list, Py_ssize_t count)
{
    struct jm_exclusion *exclusions = calloc((size_t)count + 1, sizeof *exclusions);
    if (!exclusions)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; exclusions && i < count; i++) {
        PyObject *pair = PyList_GetItem(list, i);
        if (!pair || !PyArg_Parse(pair, "(dd)", &exclusions[i].from, &exclusions[i].to)) {
            free(exclusions);
            exclusions = NULL;
        }
    }
    return exclusions;
}

static PyObject *summarize(PyObject *object, PyObject *args, PyObject *keywords)
{
    static char *parameters[] = {"elastic", "start", "end", "ideal", "excluded", NULL};
    struct jm_ledger_query query = JM_WHOLE_JOB;
    int elastic = 0;
    PyObject *list = NULL;
    if (!PyArg_ParseTupleAndKeywords(args, keywords, "|$pO&O&O&O!", parameters, &elastic,
                                     jm_py_take_optional, &query.from, jm_py_take_optional,
                                     &query.to, jm_py_take_optional, &query.ideal_step_seconds,
                                     &PyList_Type, &list))
        return NULL;
    Py_ssize_t count = list ? PyList_Size(list) : 0;
    struct jm_exclusion *exclusions = take_exclusions(list, count);
    struct ledger_object *self = exclusions ? claim(object) : NULL;
    PyObject *summary = NULL;
    if (self) {
        query.now = self->live ? self->now : jm_unix_seconds();
        struct jm_cut_goodput cut;
        struct jm_error err;
        PyThreadState *thread = PyEval_SaveThread();
        int rc =
            jm_summarize_without(ledger_of(self), query, exclusions, (size_t)count, &cut, &err);
        PyEval_RestoreThread(thread);
        self->is_busy = false;
        summary = rc < 0 ? jm_py_raise(rc, &err) : describe(&cut, elastic);
        jm_cut_goodput_free(&cut);
    }
    free(exclusions);
    return summary;
}

struct deviations {
    double ideal_seconds;
    PyObject *by_step;
};

static void add_deviation(void *context, uint64_t step, double seconds)
{
    struct deviations *deviations = context;
    if (deviations->by_step)
        put_seconds(&deviations->by_step, PyLong_FromUnsignedLongLong(step),
                    fabs(seconds - deviations->ideal_seconds));
}

static PyObject *step_deviations(PyObject *object, PyObject *args)
{
    struct deviations deviations;
    struct ledger_object *self;
    if (!PyArg_ParseTuple(args, "d", &deviations.ideal_seconds) || !(self = claim(object)))
        return NULL;
    deviations.by_step = PyDict_New();
    jm_ledger_each_step(ledger_of(self), 0, add_deviation, &deviations);
    self->is_busy = false;
    return deviations.by_step;
}

static PyMethodDef methods[] = {
    {"refresh", refresh, METH_VARARGS, NULL},
    {"summarize", (PyCFunction)(void (*)(void))summarize, METH_VARARGS | METH_KEYWORDS, NULL},
    {"step_deviations", step_deviations, METH_VARARGS, NULL},
    {0},
};

static PyType_Slot slots[] = {
    {Py_tp_new, new_ledger}, {Py_tp_dealloc, drop_ledger}, {Py_tp_methods, methods}, {0}};

PyType_Spec jm_py_ledger_spec = {"jobmeter._ledger.Ledger", sizeof(struct ledger_object), 0,
                                 Py_TPFLAGS_DEFAULT, slots};
