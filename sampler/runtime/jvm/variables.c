#include "sampler/runtime/jvm/variables.h"

#include "base/alloc.h"

static constexpr size_t VARIABLES_MAX = 4096;

static bool has_name(struct jvm_reader *reader, run_address text, const char *name)
{
    char actual[64];
    return jvm_read_string(reader, text, actual, sizeof actual) && strcmp(actual, name) == 0;
}

bool jvm_read_boolean_flag(struct jvm_reader *reader, const char *name)
{
    run_address flag = jvm_read_field(reader, 0, JVM_FLAG_TABLE);
    uint64_t count = jvm_read_field(reader, 0, JVM_FLAG_COUNT);
    for (size_t i = 0; i < MIN(count, VARIABLES_MAX); i++) {
        if (has_name(reader, jvm_read_field(reader, flag, JVM_FLAG_NAME), name))
            return jvm_read_integer(
                reader, jvm_read_pointer(reader, flag + reader->layout->offsets[JVM_FLAG_VALUE]),
                1);
        flag += reader->layout->offsets[JVM_SIZEOF_FLAG];
    }
    return false;
}

// The offsets are those of the hsperfdata file format, which jstat reads.
run_address jvm_find_counter(struct jvm_reader *reader, const char *name)
{
    enum { FIRST_ENTRY = 24, ENTRY_COUNT = 28, ENTRY_SIZE = 0, ENTRY_NAME = 4, ENTRY_VALUE = 16 };
    run_address prologue = jvm_read_field(reader, 0, JVM_PERF_PROLOGUE);
    run_address entry = prologue + jvm_read_integer(reader, prologue + FIRST_ENTRY, 4);
    uint64_t count = jvm_read_integer(reader, prologue + ENTRY_COUNT, 4);
    for (size_t i = 0; i < MIN(count, VARIABLES_MAX); i++) {
        if (has_name(reader, entry + jvm_read_integer(reader, entry + ENTRY_NAME, 4), name))
            return entry + jvm_read_integer(reader, entry + ENTRY_VALUE, 4);
        entry += jvm_read_integer(reader, entry + ENTRY_SIZE, 4);
    }
    return 0;
}
