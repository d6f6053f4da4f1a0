#include "native/client/rank.h"

#include "client/events.h"
#include "job/env.h"
#include "native/client/values.h"
#include "segment/origin.h"

static enum {
    UNKNOWN,
    FIRST_WORKER,
    OTHER_WORKER
} role;

/* -1 if it fails. */
static long ask(PyObject *module, const char *function)
{
    PyObject *answer = PyObject_CallMethod(module, function, NULL);
    long number = answer ? PyLong_AsLong(answer) : -1;
    Py_XDECREF(answer);
    return number;
}

static void ask_torch(void)
{
    PyObject *module = PyDict_GetItemString(PyImport_GetModuleDict(), "torch.distributed");
    Py_XINCREF(module);
    long size = module && ask(module, "is_initialized") > 0 ? ask(module, "get_world_size") : -1;
    long rank = size > 0 ? ask(module, "get_rank") : -1;
    Py_XDECREF(module);
    if (rank < 0)
        return;
    /* The two may number their ranks differently, so PyTorch's only picks among the workers of each
     * process that the launcher started. */
    long launched = jm_segment_origin_place().size;
    long workers = launched > 0 ? size / launched : size;
    role = workers > 1 && rank % workers ? OTHER_WORKER : FIRST_WORKER;
}

int jm_py_logs(bool is_training)
{
    if (!jm_events_enabled())
        return false;
    if (role == UNKNOWN) {
        if (!jm_env_text(environ, "JOBMETER_LOG_RANKS"))
            ask_torch();
        if (!jm_py_clear_ordinary_error())
            return -1;
        if (role == UNKNOWN && is_training)
            role = FIRST_WORKER;
    }
    return role != OTHER_WORKER;
}
