// Small ELF files with unwinding tables, for any machine. Addresses equal file offsets.
#pragma once

#include "base/bytes.h"

enum {
    PROGRAM_TEXT = 0x1000, // Function N starts at PROGRAM_TEXT + N * PROGRAM_FUNCTION_SIZE.
    PROGRAM_FUNCTION_SIZE = 0x100,
    PROGRAM_SIZE = 0x4000,
};

struct synthetic_function {
    struct bytes table; // DW_CFA instructions, in bytes of code and of data. No data: no table.
    struct bytes code;  // Its first bytes. The rest are zeros.
};

#define BYTES(...) {(const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}), false}

struct synthetic_program {
    char *path; // Of a temporary file.
    int descriptor;
};

// A function starts as the machine's call instruction leaves it. The last is the entry point.
void synthetic_program_init(struct synthetic_program *program, enum machine machine,
                            const struct synthetic_function *functions, size_t count);
void synthetic_program_deinit(struct synthetic_program *program);
