// Compares sampler/runtime/python/layout.c with the headers that it is compiled against, and prints
// each difference.
#define Py_BUILD_CORE 1
#include <Python.h>

#include <frameobject.h>
#include <internal/pycore_pystate.h>
#if PY_MINOR_VERSION >= 9
#include <internal/pycore_interp.h>
#include <internal/pycore_runtime.h>
#endif
#if PY_MINOR_VERSION >= 14
#include <internal/pycore_interpframe.h>
#elif PY_MINOR_VERSION >= 11
#include <internal/pycore_frame.h>
#endif

#include "sampler/runtime/python/layout.h"

static int difference_count;

static void check_value(const char *name, long actual, long expected)
{
    if (actual != expected) {
        printf("%s is %ld, expected %ld\n", name, actual, expected);
        difference_count++;
    }
}

#define CHECK_VALUE(actual, expected) check_value(#actual, actual, expected)
#define CHECK(actual, type, member) CHECK_VALUE(actual, offsetof(type, member))
#define CHECK_AFTER_HEADER(actual, type, member)                                                   \
    CHECK_VALUE(actual, offsetof(type, member) - sizeof(PyObject))

static void check_objects(const struct python_layout *layout)
{
    CHECK_VALUE(python_layout_get_header_size(layout), sizeof(PyObject));
    CHECK_AFTER_HEADER(PYTHON_OBJECT_TYPE, PyObject, ob_type);
    CHECK_AFTER_HEADER(PYTHON_OBJECT_LENGTH, PyVarObject, ob_size);
    CHECK_AFTER_HEADER(PYTHON_OBJECT_LENGTH, PyASCIIObject, length);
    CHECK_AFTER_HEADER(PYTHON_BYTES_DATA, PyBytesObject, ob_sval);
    CHECK_AFTER_HEADER(PYTHON_STRING_HASH, PyASCIIObject, hash);
    CHECK_AFTER_HEADER(PYTHON_STRING_STATE, PyASCIIObject, state);
    CHECK_AFTER_HEADER(PYTHON_TYPE_NAME, PyTypeObject, tp_name);
    CHECK_AFTER_HEADER(PYTHON_TYPE_FLAGS, PyTypeObject, tp_flags);
    CHECK_VALUE(layout->string.ascii_size, sizeof(PyASCIIObject));
    CHECK_VALUE(layout->string.compact_size, sizeof(PyCompactUnicodeObject));
    static const PyASCIIObject string = {.state = {.kind = 1, .compact = 1, .ascii = 1}};
    uint32_t state;
    memcpy(&state, &string.state, sizeof state);
    CHECK_VALUE(0b11001 << layout->string.kind_shift, state);
}

static void check_runtime(const struct python_layout *layout)
{
    [[maybe_unused]] long thread_key = MACHINE_NATIVE == MACHINE_AARCH64
                                           ? layout->runtime.aarch64_thread_key
                                           : layout->runtime.thread_key;
    CHECK_VALUE(sizeof(struct _gil_runtime_state) <= PYTHON_GIL_SIZE_MAX, true);
#if PY_MINOR_VERSION <= 11
    CHECK(thread_key, _PyRuntimeState, gilstate.autoTSSkey._key);
    CHECK(layout->runtime.gil, _PyRuntimeState, ceval.gil);
#else
    CHECK(layout->interpreter.gil_pointer, PyInterpreterState, ceval.gil);
#endif
#if PY_MINOR_VERSION >= 12 && PY_MINOR_VERSION <= 14
    CHECK(thread_key, _PyRuntimeState, autoTSSkey._key);
#endif
#if PY_MINOR_VERSION == 8
    CHECK(layout->runtime.collecting, _PyRuntimeState, gc.collecting);
#elif PY_MINOR_VERSION <= 12
    CHECK(layout->interpreter.collecting, PyInterpreterState, gc.collecting);
#else
    CHECK(layout->runtime.debug_gc, _Py_DebugOffsets, interpreter_state.gc);
    CHECK(layout->runtime.debug_collecting, _Py_DebugOffsets, gc.collecting);
#endif
}

static void check_frames(const struct python_layout *layout)
{
    CHECK(layout->thread.interpreter, PyThreadState, interp);
#if PY_MINOR_VERSION <= 10
    CHECK(layout->thread.frame, PyThreadState, frame);
    CHECK(layout->frame.code, PyFrameObject, f_code);
    CHECK(layout->frame.previous, PyFrameObject, f_back);
    CHECK(layout->frame.position, PyFrameObject, f_lasti);
    CHECK(layout->frame.globals, PyFrameObject, f_globals);
#elif PY_MINOR_VERSION <= 12
    CHECK(layout->thread.cframe, PyThreadState, cframe);
    CHECK(layout->cframe.frame, _PyCFrame, current_frame);
    CHECK(layout->cframe.previous, _PyCFrame, previous);
    CHECK(layout->frame.code, _PyInterpreterFrame, f_code);
    CHECK(layout->frame.position, _PyInterpreterFrame, prev_instr);
#else
    CHECK(layout->thread.frame, PyThreadState, current_frame);
    CHECK(layout->frame.code, _PyInterpreterFrame, f_executable);
    CHECK(layout->frame.position, _PyInterpreterFrame, instr_ptr);
#endif
#if PY_MINOR_VERSION == 11
    CHECK(layout->frame.entry, _PyInterpreterFrame, is_entry);
#elif PY_MINOR_VERSION >= 12
    CHECK(layout->frame.entry, _PyInterpreterFrame, owner);
#endif
#if PY_MINOR_VERSION >= 11
    CHECK(layout->frame.previous, _PyInterpreterFrame, previous);
#endif
#if PY_MINOR_VERSION >= 14
    CHECK_VALUE(PYTHON_SHIM_OWNER, FRAME_OWNED_BY_INTERPRETER);
#elif PY_MINOR_VERSION >= 12
    CHECK_VALUE(PYTHON_SHIM_OWNER, FRAME_OWNED_BY_CSTACK);
#endif
}

static void check_code(const struct python_layout *layout)
{
    CHECK(layout->code.name, PyCodeObject, co_name);
    CHECK(layout->code.filename, PyCodeObject, co_filename);
    CHECK(layout->code.first_line, PyCodeObject, co_firstlineno);
#if PY_MINOR_VERSION <= 9
    CHECK(layout->code.line_table, PyCodeObject, co_lnotab);
#else
    CHECK(layout->code.line_table, PyCodeObject, co_linetable);
#endif
#if PY_MINOR_VERSION <= 10
    CHECK(layout->code.bytecode, PyCodeObject, co_code);
    CHECK(PYTHON_CODE_FLAGS, PyCodeObject, co_flags);
    CHECK(PYTHON_CODE_CONSTANTS, PyCodeObject, co_consts);
    CHECK(layout->function.code, PyFunctionObject, func_code);
    CHECK(layout->function.globals, PyFunctionObject, func_globals);
    CHECK(layout->function.closure, PyFunctionObject, func_closure);
    CHECK(layout->function.qualified_name, PyFunctionObject, func_qualname);
    CHECK(PYTHON_TUPLE_ITEMS, PyTupleObject, ob_item);
    CHECK(PYTHON_WRAPPED_OBJECT, PyCellObject, ob_ref);
    CHECK(PYTHON_TYPE_DICT, PyTypeObject, tp_dict);
    CHECK(PYTHON_TYPE_DESCRIPTOR_GET, PyTypeObject, tp_descr_get);
    CHECK(PYTHON_TYPE_DICT_OFFSET, PyTypeObject, tp_dictoffset);
    CHECK(PYTHON_DICT_USED, PyDictObject, ma_used);
    CHECK(PYTHON_DICT_KEYS, PyDictObject, ma_keys);
    CHECK(PYTHON_DICT_VALUES, PyDictObject, ma_values);
#else
    CHECK(layout->code.bytecode, PyCodeObject, co_code_adaptive);
    CHECK(layout->code.qualified_name, PyCodeObject, co_qualname);
#endif
#if PY_MINOR_VERSION >= 12
    CHECK(layout->code.version, PyCodeObject, co_version);
#endif
#if PY_MINOR_VERSION >= 14 && defined Py_GIL_DISABLED
    CHECK(layout->code.thread_local_bytecode, PyCodeObject, co_tlbc);
#endif
}

int main(void)
{
#ifdef Py_GIL_DISABLED
    const struct python_layout *layout = python_layout_find(PY_MINOR_VERSION, true);
#else
    const struct python_layout *layout = python_layout_find(PY_MINOR_VERSION, false);
#endif
    if (!layout) {
        puts("no layout for " PY_VERSION);
        return 1;
    }
    check_objects(layout);
    check_runtime(layout);
    check_frames(layout);
    check_code(layout);
    return difference_count != 0;
}
