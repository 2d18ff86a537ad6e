// A C extension module for the workloads in this directory.
#include <Python.h>

[[gnu::noinline]] static void spin_in_c(long iteration_count)
{
    for (volatile long i = 0; i < iteration_count; i++)
        continue;
}

static PyObject *spin_left(PyObject *, PyObject *iteration_count)
{
    spin_in_c(PyLong_AsLong(iteration_count));
    Py_RETURN_NONE;
}

static PyObject *spin_right(PyObject *, PyObject *iteration_count)
{
    spin_in_c(PyLong_AsLong(iteration_count) + 1); // Differs, or the two would be merged.
    Py_RETURN_NONE;
}

static PyObject *spin_without_gil(PyObject *, PyObject *argument)
{
    long iteration_count = PyLong_AsLong(argument);
    PyThreadState *thread_state = PyEval_SaveThread();
    spin_in_c(iteration_count);
    PyEval_RestoreThread(thread_state);
    Py_RETURN_NONE;
}

static PyObject *call_back(PyObject *, PyObject *function)
{
    PyObject *result = PyObject_CallObject(function, nullptr);
    if (!result)
        return nullptr;
    Py_DECREF(result);
    Py_RETURN_NONE;
}

static PyMethodDef methods[] = {{"spin_left", spin_left, METH_O, nullptr},
                                {"spin_right", spin_right, METH_O, nullptr},
                                {"spin_without_gil", spin_without_gil, METH_O, nullptr},
                                {"call_back", call_back, METH_O, nullptr},
                                {}};

static PyModuleDef_Slot slots[] = {
#ifdef Py_GIL_DISABLED
    {Py_mod_gil, Py_MOD_GIL_NOT_USED},
#endif
    {}};

static PyModuleDef module = {PyModuleDef_HEAD_INIT, "extension", .m_methods = methods,
                             .m_slots = slots};

PyMODINIT_FUNC PyInit_extension(void);

PyMODINIT_FUNC PyInit_extension(void)
{
    return PyModuleDef_Init(&module);
}
