#include "sampler/unwind/code.h"

#include "base/alloc.h"
#include "base/bytes.h"
#include "base/procfs/memory.h"
#include "symbols/object.h"

static constexpr uint8_t X86_CALL = 0xe8;
static constexpr int X86_CALL_SIZE_MAX = 7;
static constexpr int PROLOGUE_SIZE_MAX = 64;
static constexpr uint32_t AARCH64_BL = 0x25;
static constexpr uint32_t AARCH64_BLR = 0x358fc0;
static constexpr uint32_t AARCH64_MOV_X8_SIGRETURN = 0xd2801168;
static constexpr uint32_t AARCH64_SVC = 0xd4000001;

static bool read_code(struct object *object, file_offset offset, void *out, size_t size)
{
    AUTO_CLOSE int descriptor = object_open(object);
    return descriptor >= 0 && pread(descriptor, out, size, (off_t)offset) == (ssize_t)size;
}

// The size of a ModRM byte and of the SIB byte and the displacement that follow it.
static int get_operand_size(uint8_t modrm, uint8_t sib)
{
    int mode = modrm >> 6;
    bool has_sib = mode != 3 && (modrm & 7) == 4;
    bool is_absolute = mode == 0 && ((has_sib ? sib : modrm) & 7) == 5;
    return 1 + has_sib + (mode == 1 ? 1 : mode == 2 || is_absolute ? 4 : 0);
}

// An indirect call is 0xff, and an operand whose ModRM byte has 2 in its reg field.
static bool ends_in_indirect_call(const uint8_t code[X86_CALL_SIZE_MAX])
{
    for (int at = 0; at < X86_CALL_SIZE_MAX - 1; at++)
        if (code[at] == 0xff && (code[at + 1] >> 3 & 7) == 2 &&
            at + 1 + get_operand_size(code[at + 1], code[MIN(at + 2, X86_CALL_SIZE_MAX - 1)]) ==
                X86_CALL_SIZE_MAX)
            return true;
    return false;
}

struct unwind_call code_read_call_at(int descriptor, uint64_t next, const struct unwind_abi *abi)
{
    uint8_t code[X86_CALL_SIZE_MAX] = {};
    // The shortest call is 2 bytes, and may be the first code in its mapping.
    size_t size = sizeof code;
    while (size >= 2 &&
           procfs_read_memory(descriptor, next - size, code + sizeof code - size, size) != size)
        size--;
    uint32_t word;
    memcpy(&word, code + sizeof code - sizeof word, sizeof word);
    if (abi->machine == MACHINE_AARCH64) {
        bool is_direct = word >> 26 == AARCH64_BL;
        return (struct unwind_call){is_direct || word >> 10 == AARCH64_BLR, is_direct,
                                    next - 4 + ((int32_t)(word << 6) >> 4)};
    }
    bool is_direct = code[sizeof code - sizeof word - 1] == X86_CALL;
    return (struct unwind_call){is_direct || ends_in_indirect_call(code), is_direct,
                                next + (int32_t)word};
}

struct unwind_call code_read_call(struct frame caller, const struct unwind_abi *abi)
{
    AUTO_CLOSE int descriptor = object_open(caller.object);
    return code_read_call_at(descriptor, caller.offset + 1, abi);
}

// The frame is just before `mov $15,%rax; syscall`, or in it.
static bool is_x86_64_sigreturn(struct frame frame)
{
    static const uint8_t SIGRETURN[] = {0x48, 0xc7, 0xc0, 0x0f, 0, 0, 0, 0x0f, 0x05};
    uint8_t code[2 * sizeof SIGRETURN];
    return read_code(frame.object, frame.offset + 1 - sizeof SIGRETURN, code, sizeof code) &&
           memmem(code, sizeof code, SIGRETURN, sizeof SIGRETURN);
}

bool code_is_sigreturn(struct frame frame, const struct unwind_abi *abi)
{
    if (abi->machine == MACHINE_X86_64)
        return is_x86_64_sigreturn(frame);
    uint32_t code[3]; // The previous, current and next instructions.
    file_offset next = (frame.offset + 1) & ~(file_offset)3;
    if (abi->machine != MACHINE_AARCH64 || !read_code(frame.object, next - 4, code, sizeof code))
        return false;
    return (code[0] == AARCH64_MOV_X8_SIGRETURN && code[1] == AARCH64_SVC) ||
           (code[1] == AARCH64_MOV_X8_SIGRETURN && code[2] == AARCH64_SVC);
}

static const struct code_pattern {
    const char *before, *after; // The bytes around the operand.
    uint8_t operand_size;
    uint8_t addend; // To the operand, for the distance.
    bool is_go_only;
} patterns[] = {
    {"\xc3", "", 0, 0, false},             // ret
    {"\x55\x48\x89\xe5", "", 0, 0, false}, // push %rbp; mov %rsp,%rbp
    {"\x48\x89\xe5", "", 0, 8, false},     // mov %rsp,%rbp
    {"\x48\x83\xc4", "\xc3", 1, 0, false}, // add $N,%rsp; ret
    {"\x48\x81\xc4", "\xc3", 4, 0, false},
    {"\x48\x89\x6c\x24", "", 1, 8, true}, // mov %rbp,N(%rsp), up to Go 1.20
    {"\x48\x89\xac\x24", "", 4, 8, true},
    {"\x48\x8d\x6c\x24", "", 1, 8, true}, // lea N(%rsp),%rbp
    {"\x48\x8d\xac\x24", "", 4, 8, true},
};

bool code_is_outside_frame(struct frame frame, const struct unwind_abi *abi, bool is_go,
                           int32_t *distance)
{
    uint8_t code[8];
    if (abi->machine != MACHINE_X86_64 || !read_code(frame.object, frame.offset, code, sizeof code))
        return false;
    for (const struct code_pattern *pattern = patterns; pattern < patterns + countof(patterns);
         pattern++) {
        size_t size = strlen(pattern->before);
        if (memcmp(code, pattern->before, size) == 0 && (is_go || !pattern->is_go_only) &&
            memcmp(code + size + pattern->operand_size, pattern->after, strlen(pattern->after)) ==
                0) {
            uint32_t operand = 0;
            memcpy(&operand, code + size, pattern->operand_size);
            *distance = (int32_t)(operand + pattern->addend);
            return true;
        }
    }
    return false;
}

uint32_t code_read_frame_size(struct frame function, file_offset end)
{
    uint8_t code[PROLOGUE_SIZE_MAX];
    size_t size = MIN(sizeof code, end - function.offset);
    if (!read_code(function.object, function.offset, code, size))
        return 0;
    for (size_t at = 0; at + 3 < size; at++) {
        struct bytes operand = bytes_from(bytes_of(code, size), at + 3);
        if (memcmp(code + at, "\x48\x83\xec", 3) == 0) // sub $N,%rsp
            return bytes_u8(&operand);
        if (memcmp(code + at, "\x48\x81\xec", 3) == 0)
            return bytes_u32(&operand);
    }
    return 0;
}
