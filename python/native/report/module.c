/* jobmeter._report; python/jobmeter/_report.pyi describes it. */
#include <Python.h>

#include <errno.h>
#include <limits.h>

#include "base/clock.h"
#include "job/paths.h"
#include "report/report.h"

static int write_report(const char *state_dir, const char *job_id, struct jm_buffer *out,
                        struct jm_error *err)
{
    double now = jm_unix_seconds();
    char *newest = NULL;
    int rc = job_id ? 0 : jm_report_newest(state_dir, now, &newest, err);
    if (rc < 0)
        return rc;
    struct jm_report_source source = {.state_dir = state_dir, .job_id = job_id ? job_id : newest};
    struct json_object *report = NULL;
    rc = jm_report_build(&source, JM_REPORT_WHOLE, now, &report, err);
    if (rc == -ENOENT)
        jm_error_set(err, "there is no job \"%.200s\" in %s", source.job_id, state_dir);
    if (rc >= 0)
        jm_json_write(report, out);
    json_object_put(report);
    free(newest);
    return out->failed ? jm_fail(err, -ENOMEM, "no memory for the report") : rc;
}

static PyObject *raise_error(int rc, const struct jm_error *err)
{
    /* Calling OSError picks the subclass for the errno. */
    PyObject *error =
        PyObject_CallFunction(PyExc_OSError, "iN", -rc, PyUnicode_DecodeFSDefault(err->message));
    if (error)
        PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

static PyObject *report_json(PyObject *module, PyObject *job)
{
    (void)module;
    char state_dir[PATH_MAX];
    struct jm_error err;
    /* Under the GIL, since another thread may change the environment. */
    int rc = jm_state_dir(NULL, state_dir, sizeof state_dir, &err);
    if (rc < 0)
        return raise_error(rc, &err);
    PyObject *id = NULL;
    if (job != Py_None && !PyUnicode_FSConverter(job, (void *)&id))
        return NULL;
    const char *job_id = id ? PyBytes_AsString(id) : NULL;
    struct jm_buffer out = {0};
    PyThreadState *thread = PyEval_SaveThread();
    rc = write_report(state_dir, job_id, &out, &err);
    PyEval_RestoreThread(thread);
    PyObject *text =
        rc < 0 ? raise_error(rc, &err) : PyBytes_FromStringAndSize(out.data, (Py_ssize_t)out.size);
    jm_buffer_free(&out);
    Py_XDECREF(id);
    return text;
}

PyMODINIT_FUNC PyInit__report(void);

PyMODINIT_FUNC PyInit__report(void)
{
    static PyMethodDef functions[] = {{"report_json", report_json, METH_O, NULL}, {0}};
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "jobmeter._report",
                                     .m_methods = functions};
    return PyModule_Create(&definition);
}
