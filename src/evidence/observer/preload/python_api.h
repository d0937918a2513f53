/*
 * The part of CPython's interface that the library uses. It is the same from 3.8 on, with the
 * global lock or without. Every symbol is weak, and so is NULL in a program that is not Python.
 */
#pragma once

#include <sys/types.h>

#define WEAK __attribute__((weak, visibility("default")))

typedef struct python_object PyObject;
typedef struct python_thread PyThreadState;

enum { METH_VARARGS = 1, METH_KEYWORDS = 2, METH_O = 8, METH_FASTCALL = 128, Py_file_input = 257 };

typedef struct {
    const char *name;
    void *function;
    int flags;
    const char *documentation;
} PyMethodDef;

struct builtin_module {
    const char *name;
    PyObject *(*initialize)(void);
};

WEAK extern struct builtin_module *PyImport_Inittab;

/* This one came with 3.8, and is declared only to tell the version. */
WEAK int Py_BytesMain(int count, char **words);
/* This one came with 3.9. */
WEAK void *PyInterpreterState_Get(void);
/* These two came with 3.11. */
WEAK void PyThreadState_EnterTracing(PyThreadState *thread);
WEAK void PyThreadState_LeaveTracing(PyThreadState *thread);

WEAK int PyArg_ParseTuple(PyObject *arguments, const char *format, ...);
WEAK char *PyBytes_AsString(PyObject *bytes);
WEAK PyObject *PyBytes_FromStringAndSize(const char *bytes, ssize_t size);
WEAK void *PyCFunction_GetFunction(PyObject *function);
WEAK PyObject *PyCFunction_NewEx(PyMethodDef *definition, PyObject *self, PyObject *module);
WEAK PyObject *PyDict_New(void);
WEAK int PyDict_SetItemString(PyObject *dictionary, const char *key, PyObject *value);
WEAK void PyErr_Clear(void);
WEAK PyObject *PyEval_EvalCode(PyObject *code, PyObject *globals, PyObject *locals);
WEAK PyObject *PyEval_GetBuiltins(void);
WEAK void PyEval_RestoreThread(PyThreadState *thread);
WEAK PyThreadState *PyEval_SaveThread(void);
WEAK int PyModule_AddFunctions(PyObject *module, PyMethodDef *functions);
WEAK PyObject *PyModule_GetDict(PyObject *module);
WEAK PyObject *PyModule_New(const char *name);
WEAK PyObject *PyObject_Call(PyObject *function, PyObject *arguments, PyObject *keywords);
WEAK PyObject *PyObject_CallFunctionObjArgs(PyObject *function, ...);
WEAK PyObject *PyObject_CallObject(PyObject *function, PyObject *arguments);
WEAK PyThreadState *PyThreadState_Get(void);
WEAK PyObject *Py_BuildValue(const char *format, ...);
WEAK PyObject *Py_CompileString(const char *source, const char *filename, int start);
WEAK void Py_DecRef(PyObject *object);
WEAK void Py_IncRef(PyObject *object);
