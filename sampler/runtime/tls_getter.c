#include "sampler/runtime/tls_getter.h"

#include "base/bytes.h"

#include <sys/param.h>

static constexpr uint64_t TLS_VALUE_MAX = 1 << 20; // Of a module id or an offset.

enum tls_model : uint8_t {
    TLS_MODEL_LOCAL_EXEC,   // The operand is the offset from the thread pointer.
    TLS_MODEL_INITIAL_EXEC, // It refers to a GOT entry with that offset.
    TLS_MODEL_DESCRIPTOR,   // It refers to a resolver function and its argument.
    TLS_MODEL_DYNAMIC,      // It refers to a module id and an offset, for __tls_get_addr.
};

// A sequence is `opcode`, a 32-bit operand, `suffix`, and `skipped_size` bytes of any value.
static const struct tls_sequence {
    enum tls_model model;
    uint8_t skipped_size;
    const char *opcode, *suffix;
    const char *offset_opcode; // If this follows, its 32-bit operand is added to the offset.
} SEQUENCES[] = {
    {TLS_MODEL_LOCAL_EXEC, 0, "\x64\x48\x8b\x04\x25", "", nullptr},            // mov %fs:N, %rax
    {TLS_MODEL_LOCAL_EXEC, 0, "\x48\xc7\xc0", "\x64\x48\x8b", nullptr},        // mov $N, %rax
    {TLS_MODEL_INITIAL_EXEC, 0, "\x48\x8b\x05", "\x64\x48\x8b", nullptr},      // mov N(%rip), %rax
    {TLS_MODEL_DESCRIPTOR, 0, "\x48\x8d\x05", "\xff\x10", "\x64\x48\x8b\x80"}, // lea N(%rip), %rax
    // lea N(%rip), %rdi, and each form of the call. The padded ones are general-dynamic.
    {TLS_MODEL_DYNAMIC, 0, "\x48\x8d\x3d", "\x66", nullptr},
    {TLS_MODEL_DYNAMIC, 4, "\x48\x8d\x3d", "\xe8", "\x48\x8b\x80"},
    {TLS_MODEL_DYNAMIC, 4, "\x48\x8d\x3d", "\x67\xe8", "\x48\x8b\x80"},
    {TLS_MODEL_DYNAMIC, 4, "\x48\x8d\x3d", "\xff\x15", "\x48\x8b\x80"},
};

static bool take_opcode(struct bytes *code, const char *opcode)
{
    const uint8_t *taken = bytes_take(code, strlen(opcode));
    return taken && memcmp(taken, opcode, strlen(opcode)) == 0;
}

static enum tls_getter_result set_thread_pointer_root(struct capture_descriptor *descriptor,
                                                      uint64_t offset)
{
    descriptor->root_kind = CAPTURE_ROOT_THREAD_POINTER;
    descriptor->root = offset;
    return TLS_GETTER_FOUND;
}

// `index` is the address of a module id and an offset in that module's TLS block.
static enum tls_getter_result set_block_root(struct runtime_target *target,
                                             struct capture_descriptor *descriptor,
                                             run_address index, int32_t added_offset)
{
    uint64_t module_id = runtime_target_read_u64(target, index);
    uint64_t offset = runtime_target_read_u64(target, index + sizeof module_id) + added_offset;
    if (!module_id || module_id > TLS_VALUE_MAX || offset > TLS_VALUE_MAX)
        return TLS_GETTER_UNRELOCATED;
    descriptor->root_kind = CAPTURE_ROOT_TLS;
    descriptor->root = offset + 1;
    return TLS_GETTER_FOUND;
}

static bool is_static_offset(uint64_t offset)
{
    return offset >= -TLS_VALUE_MAX;
}

static enum tls_getter_result read_got_entry(struct runtime_target *target,
                                             struct capture_descriptor *descriptor,
                                             enum tls_model model, run_address entry,
                                             int32_t added_offset)
{
    if (model == TLS_MODEL_DYNAMIC)
        return set_block_root(target, descriptor, entry, added_offset);
    bool is_descriptor = model == TLS_MODEL_DESCRIPTOR;
    uint64_t value = runtime_target_read_u64(target, entry + is_descriptor * sizeof value);
    if (is_static_offset(value))
        return set_thread_pointer_root(descriptor, value + added_offset);
    return is_descriptor ? set_block_root(target, descriptor, value, added_offset)
                         : TLS_GETTER_UNRELOCATED;
}

enum tls_getter_result tls_getter_find_root(struct runtime_target *target,
                                            struct runtime_range function,
                                            struct capture_descriptor *descriptor)
{
    uint8_t buffer[64];
    size_t size =
        runtime_target_read_some(target, function.start, buffer, MIN(function.size, sizeof buffer));
    for (size_t start = 0; target->machine == MACHINE_X86_64 && start < size; start++) {
        for (const struct tls_sequence *sequence = SEQUENCES;
             sequence < SEQUENCES + countof(SEQUENCES); sequence++) {
            struct bytes code = bytes_of(buffer + start, size - start);
            if (!take_opcode(&code, sequence->opcode))
                continue;
            int32_t operand = (int32_t)bytes_u32(&code);
            run_address instruction_end = function.start + size - code.size;
            if (!take_opcode(&code, sequence->suffix))
                continue;
            if (sequence->model == TLS_MODEL_LOCAL_EXEC)
                return set_thread_pointer_root(descriptor, operand);
            bytes_take(&code, sequence->skipped_size);
            bool has_offset =
                sequence->offset_opcode && take_opcode(&code, sequence->offset_opcode);
            return read_got_entry(target, descriptor, sequence->model, instruction_end + operand,
                                  has_offset ? (int32_t)bytes_u32(&code) : 0);
        }
    }
    return TLS_GETTER_UNRECOGNIZED;
}
