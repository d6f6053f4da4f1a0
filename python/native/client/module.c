/* jobmeter._client; python/jobmeter/_client.pyi describes it. The GIL guards all of its state. */
#include "native/client/parts.h"

PyMODINIT_FUNC PyInit__client(void);

PyMODINIT_FUNC PyInit__client(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "jobmeter._client",
                                     .m_size = -1};
    PyObject *module = PyModule_Create(&definition);
    if (module && (PyModule_AddStringConstant(module, "VERSION", JM_VERSION) < 0 ||
                   jm_py_add_series(module) < 0 || jm_py_add_events(module) < 0))
        Py_CLEAR(module);
    return module;
}
