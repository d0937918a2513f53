#include "native.h"

#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>

#include "descriptors.h"

#define UNUSED __attribute__((unused))

static PyObject *call_untraced(UNUSED PyObject *self, PyObject *function)
{
    if (PyThreadState_EnterTracing)
        PyThreadState_EnterTracing(PyThreadState_Get());
    PyObject *result = PyObject_CallObject(function, NULL);
    if (PyThreadState_LeaveTracing)
        PyThreadState_LeaveTracing(PyThreadState_Get());
    return result;
}

static PyObject *call_without_signals(UNUSED PyObject *self, PyObject *arguments)
{
    PyObject *function, *its_arguments;
    if (!PyArg_ParseTuple(arguments, "OO", &function, &its_arguments))
        return NULL;
    sigset_t all, before;
    sigfillset(&all);
    sigprocmask(SIG_BLOCK, &all, &before);
    PyObject *result = PyObject_CallObject(function, its_arguments);
    sigprocmask(SIG_SETMASK, &before, NULL);
    return result;
}

static PyObject *name_thread(UNUSED PyObject *self, PyObject *name)
{
    const char *text = PyBytes_AsString(name);
    return text ? Py_BuildValue("i", prctl(PR_SET_NAME, text)) : NULL;
}

static PyObject *call_both(PyObject *pair, PyObject *arguments, PyObject *keywords)
{
    PyObject *first, *function;
    if (!PyArg_ParseTuple(pair, "OO", &first, &function))
        return NULL;
    PyObject *ignored = PyObject_CallObject(first, NULL);
    if (!ignored)
        return NULL;
    Py_DecRef(ignored);
    return PyObject_Call(function, arguments, keywords);
}

static PyObject *precede(UNUSED PyObject *self, PyObject *pair)
{
    static PyMethodDef both = {"call", call_both, METH_VARARGS | METH_KEYWORDS, NULL};
    return PyCFunction_NewEx(&both, pair, NULL);
}

/* A built-in that takes no keywords ignores the last argument. */
typedef PyObject *fast_function(PyObject *self, PyObject *const *arguments, ssize_t count,
                                PyObject *keywords);

static struct hook {
    PyObject *first;
    fast_function *original;
    void *interpreter;
} hooks[2];

static void *interpreter(void)
{
    return PyInterpreterState_Get ? PyInterpreterState_Get() : NULL;
}

static void call_hook(const struct hook *hook, PyObject *const *arguments, ssize_t count)
{
    if (hook->interpreter != interpreter())
        return;
    Py_DecRef(PyObject_CallFunctionObjArgs(hook->first, count ? arguments[0] : NULL, NULL));
    PyErr_Clear();
}

#define HOOKED(number)                                                                             \
    static PyObject *hooked_##number(PyObject *self, PyObject *const *arguments, ssize_t count,    \
                                     PyObject *keywords)                                           \
    {                                                                                              \
        call_hook(&hooks[number], arguments, count);                                               \
        return hooks[number].original(self, arguments, count, keywords);                           \
    }
HOOKED(0)
HOOKED(1)

static PyObject *precede_builtin(UNUSED PyObject *self, PyObject *arguments)
{
    PyObject *first, *function;
    ssize_t header;
    if (!PyArg_ParseTuple(arguments, "OOn", &first, &function, &header))
        return NULL;
    /* A built-in's definition is the first thing after its header. */
    PyMethodDef *definition = *(PyMethodDef **)((char *)function + header);
    struct hook *hook = hooks[0].first ? &hooks[1] : &hooks[0];
    if (!hook->first && definition->function == PyCFunction_GetFunction(function) &&
        definition->flags & METH_FASTCALL) {
        Py_IncRef(first);
        *hook = (struct hook){first, definition->function, interpreter()};
        definition->function = hook == hooks ? hooked_0 : hooked_1;
    }
    return Py_BuildValue("");
}

static PyObject *exchange(UNUSED PyObject *self, PyObject *arguments)
{
    const char *address, *request;
    int timeout_ms;
    if (!PyArg_ParseTuple(arguments, "syi", &address, &request, &timeout_ms))
        return NULL;
    return descriptors_exchange(address, request, timeout_ms);
}

static PyObject *read_file(UNUSED PyObject *self, PyObject *arguments)
{
    const char *path;
    return PyArg_ParseTuple(arguments, "y", &path) ? descriptors_read_file(path) : NULL;
}

PyMethodDef native_functions[] = {
    {"call_untraced", call_untraced, METH_O, NULL},
    {"call_without_signals", call_without_signals, METH_VARARGS, NULL},
    {"name_thread", name_thread, METH_O, NULL},
    {"precede", precede, METH_VARARGS, NULL},
    {"precede_builtin", precede_builtin, METH_VARARGS, NULL},
    {"exchange", exchange, METH_VARARGS, NULL},
    {"read_file", read_file, METH_VARARGS, NULL},
    {0},
};
