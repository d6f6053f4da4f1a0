/* Counters, gauges and histograms. */
#include "native/client/parts.h"

#include <math.h>

#include "jobmeter.h"
#include "native/client/values.h"
#include "segment/values.h"

struct series {
    PyObject base;
    void *handle; /* NULL if it was refused. */
    /* A function and its arguments, by which a copy or another process gets the same series. */
    PyObject *recipe;
};

struct kind {
    const char *function_name;
    PyObject *function, *type;
    PyObject *by_name; /* So that looking a series up in a loop costs little. */
};

static struct kind counters = {.function_name = "counter"}, gauges = {.function_name = "gauge"},
                   histograms = {.function_name = "histogram"};

static void *handle_of(PyObject *self)
{
    return ((struct series *)self)->handle;
}

static PyObject *add(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    double amount = 1;
    count = jm_py_count(count, names);
    if (count > 1 || (count && !jm_py_number(args[0], &amount)) || !isfinite(amount) || amount < 0)
        return jm_py_ignore("add", "a finite number that is not negative");
    jobmeter_counter_add(handle_of(self), amount);
    return jm_py_share(Py_None);
}

static PyObject *set(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    double value;
    if (jm_py_count(count, names) != 1 || !jm_py_number(args[0], &value) || !isfinite(value))
        return jm_py_ignore("set", "a finite number");
    jobmeter_gauge_set(handle_of(self), value);
    return jm_py_share(Py_None);
}

static PyObject *observe(PyObject *self, PyObject *const *args, Py_ssize_t count, PyObject *names)
{
    double value;
    if (jm_py_count(count, names) != 1 || !jm_py_number(args[0], &value) || !isfinite(value))
        return jm_py_ignore("observe", "a finite number");
    jobmeter_histogram_observe(handle_of(self), value);
    return jm_py_share(Py_None);
}

static PyObject *reduce(PyObject *self, PyObject *unused)
{
    (void)unused;
    return jm_py_share(((struct series *)self)->recipe);
}

static PyObject *describe(PyObject *self)
{
    PyObject *arguments = PyTuple_GetItem(((struct series *)self)->recipe, 1);
    PyObject *type = (PyObject *)Py_TYPE(self);
    const struct kind *kind = type == counters.type ? &counters
                              : type == gauges.type ? &gauges
                                                    : &histograms;
    return PyUnicode_FromFormat("jobmeter.%s(%R)", kind->function_name,
                                PyTuple_GetItem(arguments, 0));
}

static void destroy(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    Py_XDECREF(((struct series *)self)->recipe);
    PyObject_Free(self);
    Py_DECREF(type);
}

/* What was asked for, in forms that C can use and that can always be pickled. */
struct request {
    PyObject *name, *help; /* Bytes. */
    PyObject *buckets;     /* A list of floats; NULL for the default ones. */
    /* With room for a final infinity, and for one too many, which the client refuses by name. */
    double bounds[JM_VALUES_BOUNDS_MAX + 2];
    size_t bound_count;
};

static bool read_buckets(PyObject *buckets, struct request *request)
{
    request->buckets = PyList_New(0);
    PyObject *iterator = request->buckets ? PyObject_GetIter(buckets) : NULL, *item;
    while (!PyErr_Occurred() && request->bound_count < JM_VALUES_BOUNDS_MAX + 2 &&
           (item = PyIter_Next(iterator))) {
        double *bound = &request->bounds[request->bound_count++];
        PyObject *number = jm_py_number(item, bound) ? PyFloat_FromDouble(*bound) : NULL;
        if (number)
            PyList_Append(request->buckets, number);
        Py_XDECREF(number);
        Py_DECREF(item);
    }
    Py_XDECREF(iterator);
    return !PyErr_Occurred();
}

static void *get_handle(const struct kind *kind, const struct request *request)
{
    const char *name = PyBytes_AsString(request->name);
    const char *help = request->help ? PyBytes_AsString(request->help) : NULL;
    if (kind == &counters)
        return jobmeter_counter_get(name, help);
    if (kind == &gauges)
        return jobmeter_gauge_get(name, help);
    if (!request->buckets)
        return jobmeter_histogram_get(name, help);
    return jobmeter_histogram_get_with_bounds(name, help, request->bounds, request->bound_count);
}

static PyObject *wrap(const struct kind *kind, const struct request *request, void *handle)
{
    struct series *series = (struct series *)PyType_GenericAlloc((PyTypeObject *)kind->type, 0);
    if (!series)
        return NULL;
    const char *name = handle ? PyBytes_AsString(request->name) : "";
    const char *help = handle && request->help ? PyBytes_AsString(request->help) : "";
    series->handle = handle;
    series->recipe = handle && request->buckets
                         ? Py_BuildValue("O(ssO)", kind->function, name, help, request->buckets)
                         : Py_BuildValue("O(ss)", kind->function, name, help);
    if (!series->recipe)
        Py_CLEAR(series);
    return (PyObject *)series;
}

static PyObject *create(const struct kind *kind, PyObject *args, PyObject *keywords)
{
    static char *parameters[] = {"name", "help", "buckets", NULL};
    PyObject *name = NULL, *help = Py_None, *buckets = Py_None;
    struct request request = {0};
    bool is_read =
        PyArg_ParseTupleAndKeywords(args, keywords, "O|OO", parameters, &name, &help, &buckets) &&
        PyUnicode_Check(name) && jm_py_text(name, &request.name) &&
        (help == Py_None || jm_py_text(help, &request.help)) &&
        (buckets == Py_None || (kind == &histograms && read_buckets(buckets, &request)));
    void *handle = is_read ? get_handle(kind, &request) : NULL;
    PyObject *go_on =
        handle ? jm_py_share(Py_None)
               : jm_py_ignore(kind->function_name,
                              kind == &histograms
                                  ? "a Prometheus name of its own, and rising numbers as buckets"
                                  : "a Prometheus name that no other kind of series has");
    PyObject *series = go_on ? wrap(kind, &request, handle) : NULL;
    if (series && handle && PyUnicode_CheckExact(name) &&
        PyDict_SetItem(kind->by_name, name, series) < 0)
        PyErr_Clear();
    Py_XDECREF(go_on);
    Py_XDECREF(request.name);
    Py_XDECREF(request.help);
    Py_XDECREF(request.buckets);
    return series;
}

static PyObject *get(const struct kind *kind, PyObject *args, PyObject *keywords)
{
    PyObject *name = PyTuple_Size(args) ? PyTuple_GetItem(args, 0) : Py_None;
    PyObject *known = PyUnicode_CheckExact(name) ? PyDict_GetItem(kind->by_name, name) : NULL;
    return known ? jm_py_share(known) : create(kind, args, keywords);
}

static PyObject *get_counter(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    return get(&counters, args, keywords);
}

static PyObject *get_gauge(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    return get(&gauges, args, keywords);
}

static PyObject *get_histogram(PyObject *module, PyObject *args, PyObject *keywords)
{
    (void)module;
    return get(&histograms, args, keywords);
}

static PyMethodDef functions[] = {
    {"counter", JM_PY_FUNCTION(get_counter), METH_VARARGS | METH_KEYWORDS,
     "counter($module, name, help='')\n--\n\nA total over all of the job's threads and processes."},
    {"gauge", JM_PY_FUNCTION(get_gauge), METH_VARARGS | METH_KEYWORDS,
     "gauge($module, name, help='')\n--\n\nThe last, least, greatest and mean of the values set."},
    {"histogram", JM_PY_FUNCTION(get_histogram), METH_VARARGS | METH_KEYWORDS,
     "histogram($module, name, help='', buckets=None)\n--\n\n"
     "Counts values in buckets, given as rising upper bounds."},
    {0},
};

static PyMethodDef counter_methods[] = {
    {"add", JM_PY_FUNCTION(add), JM_PY_FAST, "add($self, amount=1, /)\n--\n\nAdds to the total."},
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {0},
};

static PyMethodDef gauge_methods[] = {
    {"set", JM_PY_FUNCTION(set), JM_PY_FAST, "set($self, value, /)\n--\n\nSets the value."},
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {0},
};

static PyMethodDef histogram_methods[] = {
    {"observe", JM_PY_FUNCTION(observe), JM_PY_FAST,
     "observe($self, value, /)\n--\n\nCounts one value."},
    {"__reduce__", reduce, METH_NOARGS, NULL},
    {0},
};

static bool add_kind(PyObject *module, struct kind *kind, const char *name, PyMethodDef *methods)
{
    PyType_Slot slots[] = {
        {Py_tp_methods, methods},
        {Py_tp_new, jm_py_refuse_new},
        {Py_tp_dealloc, destroy},
        {Py_tp_repr, describe},
        {0},
    };
    PyType_Spec spec = {name, sizeof(struct series), 0, Py_TPFLAGS_DEFAULT, slots};
    kind->by_name = PyDict_New();
    kind->function = kind->by_name ? PyObject_GetAttrString(module, kind->function_name) : NULL;
    kind->type = kind->function ? PyType_FromSpec(&spec) : NULL;
    return kind->type && PyModule_AddType(module, (PyTypeObject *)kind->type) == 0;
}

int jm_py_add_series(PyObject *module)
{
    bool added = PyModule_AddFunctions(module, functions) == 0 &&
                 add_kind(module, &counters, "jobmeter._client.Counter", counter_methods) &&
                 add_kind(module, &gauges, "jobmeter._client.Gauge", gauge_methods) &&
                 add_kind(module, &histograms, "jobmeter._client.Histogram", histogram_methods);
    return added ? 0 : -1;
}
