/*
 * Runs bootstrap.py as Python starts. Python imports its built-in module _signal before any code of
 * the user's, whatever its flags, so the function that makes that module is made to do both.
 */
#include <string.h>
#include <unistd.h>

#include "base/embed.h"
#include "evidence/observer/loading.h"
#include "native.h"

/* The observer's modules in src/evidence/observer, in the order in which they are loaded. */
#define MODULES(X)                                                                                 \
    X(exits)                                                                                       \
    X(isolation)                                                                                   \
    X(probe)                                                                                       \
    X(frames) X(collectives) X(gloo) X(nccl) X(traffic) X(progress) X(forks) X(joining) X(observer)

#define EMBED_MODULE(name) EMBED(name##_py, "src/evidence/observer/" #name ".py");
MODULES(EMBED_MODULE)
EMBED_MODULE(bootstrap)

static struct observer_address address;
static PyObject *(*make_signal_module)(void);

/* Takes over the reference to `value`. If it is missing, the observer fails to load. */
static void put(PyObject *dictionary, const char *key, PyObject *value)
{
    if (!dictionary || !value || PyDict_SetItemString(dictionary, key, value) != 0)
        PyErr_Clear();
    Py_DecRef(value);
}

static PyObject *sources(void)
{
    PyObject *all = PyDict_New();
#define PUT_SOURCE(name)                                                                           \
    put(all, #name, PyBytes_FromStringAndSize(name##_py, name##_py_end - name##_py));
    MODULES(PUT_SOURCE)
    return all;
}

static PyObject *native_module(void)
{
    PyObject *module = PyModule_New("rollcall.native");
    if (!module || PyModule_AddFunctions(module, native_functions) != 0)
        return NULL;
    put(PyModule_GetDict(module), "ADDRESS", Py_BuildValue("s", address.name));
    put(PyModule_GetDict(module), "SOURCES", sources());
    return module;
}

static void run_bootstrap(void)
{
    PyObject *globals = Py_BuildValue("{sssOsN}", "__name__", "rollcall", "__builtins__",
                                      PyEval_GetBuiltins(), "native", native_module());
    PyObject *source = PyBytes_FromStringAndSize(bootstrap_py, bootstrap_py_end - bootstrap_py);
    PyObject *code = globals && source ? Py_CompileString(PyBytes_AsString(source),
                                                          "<rollcall>/bootstrap.py", Py_file_input)
                                       : NULL;
    Py_DecRef(code ? PyEval_EvalCode(code, globals, globals) : NULL);
    PyErr_Clear();
    Py_DecRef(code);
    Py_DecRef(source);
    Py_DecRef(globals);
}

/* Further interpreters of this process import the module again. */
static void bootstrap_once(void)
{
    static bool has_run;
    if (!has_run && address.library) {
        has_run = true;
        run_bootstrap();
    }
}

static PyObject *bootstrap_and_make_signal_module(void)
{
    bootstrap_once();
    return make_signal_module();
}

/*
 * The wheel's hook imports this library where the loader did not preload it. No module is made,
 * since the layout of a module's definition differs between builds of Python.
 */
EXPORTED PyObject *PyInit__rollcall_observer(void);
PyObject *PyInit__rollcall_observer(void)
{
    bootstrap_once();
    return NULL;
}

__attribute__((constructor)) static void on_load(void)
{
    if (!Py_BytesMain || !&PyImport_Inittab || !observer_find_address(environ, &address))
        return;
    for (struct builtin_module *module = PyImport_Inittab; module->name; module++)
        if (strcmp(module->name, "_signal") == 0) {
            make_signal_module = module->initialize;
            module->initialize = bootstrap_and_make_signal_module;
            return;
        }
}
