// Quantities that all layers use. Each has its own type name, to keep them distinct.
#pragma once

#include <stdcountof.h>
#include <stddef.h>
#include <stdint.h>

typedef int64_t nanos;        // A time or a duration.
typedef uint64_t run_address; // An address in a running task or in the kernel.
typedef uint64_t elf_address; // An address as an ELF file's own tables give it.
typedef uint64_t file_offset; // A byte offset in an object's content.
typedef uint64_t identity;    // A hash of names: the same in every snapshot, run and file.
typedef uint16_t cpu_index;

constexpr nanos MICROSECOND = 1000;
constexpr nanos MILLISECOND = 1000000;
constexpr nanos SECOND = 1000000000;
constexpr size_t KIB = 1 << 10;
constexpr size_t MIB = 1 << 20;
constexpr cpu_index CPU_UNKNOWN = UINT16_MAX;

#define PRINTF_LIKE(text, first) __attribute__((format(printf, text, first)))
#define COUNTED_BY(member) __attribute__((counted_by(member)))

constexpr int BUILD_ID_MAX = 20;

struct build_id {
    uint8_t size; // 0 when there is none.
    uint8_t bytes[BUILD_ID_MAX];
};

enum machine : uint8_t { MACHINE_UNKNOWN, MACHINE_X86_64, MACHINE_I386, MACHINE_AARCH64 };

#if defined(__x86_64__)
#define MACHINE_NATIVE MACHINE_X86_64
#elif defined(__aarch64__)
#define MACHINE_NATIVE MACHINE_AARCH64
#else
#error "stacktop runs on x86-64 and aarch64"
#endif
