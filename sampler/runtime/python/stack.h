// Turns a capture into frames, each placed in the native frame that evaluates it.
#pragma once

#include "sampler/capture/capture.h"
#include "sampler/runtime/ops.h"
#include "sampler/runtime/python/code.h"
#include "sampler/runtime/python/native_frames.h"

// A runtime_frame holds the serial of a python_code and a line, or one of these.
constexpr uint64_t PYTHON_FUNCTION_UNKNOWN = UINT64_MAX;
constexpr uint64_t PYTHON_FUNCTION_GC = UINT64_MAX - 1;
constexpr uint64_t PYTHON_FUNCTION_GIL = UINT64_MAX - 2;

// Appends to the empty `list`. Returns false if outer frames are missing from it.
bool python_stack_list_frames(struct python_code_cache *codes,
                              struct python_native_code *native_code,
                              const struct python_native_stack *stack,
                              const struct capture *capture, struct runtime_frame_list *list);
