// Runs a context on Python's arrays. A call through ctypes would cost more than a
// small model does. This uses only what is the same in every CPython 3, and so needs no headers.
#include <string.h>

#include "graphcc.h"

typedef struct {
    void *data, *owner;
    ptrdiff_t bytes, item_bytes;
    int is_read_only, rank;
    char *format;
    ptrdiff_t *shape, *strides, *suboffsets;
    void *internal;
} View; // Py_buffer

typedef struct {
    const char *name;
    void *(*function)(void *self, void *arguments);
    int flags;
    const char *doc;
} Method; // PyMethodDef

int PyObject_GetBuffer(void *object, View *view, int flags);
void PyBuffer_Release(View *view);
void *PyTuple_GetItem(void *tuple, ptrdiff_t position);
void *PyLong_AsVoidPtr(void *number);
void *PyLong_FromLong(long number);
void *PyCFunction_NewEx(const Method *method, void *self, void *module);
void PyErr_Clear(void);
void *PyEval_SaveThread(void);
void PyEval_RestoreThread(void *thread);

// As in _library.py.
enum { NOT_DENSE = -1, OTHER_SHAPES = -2 };
typedef struct {
    graphcc_status (*run)(graphcc_context *, const graphcc_tensor *, int, graphcc_tensor *, int,
                          graphcc_error *);
    graphcc_context *context;
    int input_count, output_count;
    graphcc_tensor *tensors; // the inputs, with their types; the outputs; the outputs as given
    graphcc_error error;
} Call;

// The tuple keeps the array alive.
static int take(void *array, graphcc_tensor *tensor) {
    enum { DENSE_WITH_SHAPE = 8 }; // PyBUF_ND
    View view;
    if (PyObject_GetBuffer(array, &view, DENSE_WITH_SHAPE) != 0) {
        PyErr_Clear();
        return 0;
    }
    int is_usable = view.rank <= GRAPHCC_MAX_RANK && (uintptr_t)view.data % view.item_bytes == 0;
    tensor->data = view.data, tensor->bytes = (size_t)view.bytes, tensor->rank = view.rank;
    for (int axis = 0; is_usable && axis < view.rank; axis++)
        tensor->shape[axis] = view.shape[axis];
    PyBuffer_Release(&view);
    return is_usable;
}

static int run(Call *call, void *arguments) {
    graphcc_tensor *outputs = call->tensors + call->input_count;
    graphcc_tensor *given = outputs + call->output_count;
    for (int k = 0; k < call->input_count + call->output_count; k++)
        if (!take(PyTuple_GetItem(arguments, 1 + k), &call->tensors[k]))
            return NOT_DENSE;
    memcpy(given, outputs, (size_t)call->output_count * sizeof *given);
    void *thread = PyEval_SaveThread();
    int status = (int)call->run(call->context, call->tensors, call->input_count, outputs,
                                call->output_count, &call->error);
    PyEval_RestoreThread(thread);
    for (int k = 0; !status && k < call->output_count; k++)
        if (memcmp(outputs[k].shape, given[k].shape, (size_t)outputs[k].rank * sizeof(int64_t)) !=
            0)
            status = OTHER_SHAPES;
    return status;
}

// Its arguments are the address of a Call, the inputs and the outputs.
static void *run_call(void *self, void *arguments) {
    (void)self;
    return PyLong_FromLong(run(PyLong_AsVoidPtr(PyTuple_GetItem(arguments, 0)), arguments));
}

void *graphcc_python_function(void);
void *graphcc_python_function(void) {
    enum { TAKES_TUPLE = 1 }; // METH_VARARGS
    static const Method method = {"run_call", run_call, TAKES_TUPLE, NULL};
    return PyCFunction_NewEx(&method, NULL, NULL);
}
