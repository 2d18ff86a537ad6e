// The code is what GCC emits for `return variable;` with each TLS model.
#include "sampler/runtime/tls_getter.h"
#include "tests/support/unit.h"

#include <string.h>
#include <sys/param.h>

static constexpr run_address BASE = 0x1000;
static constexpr size_t GOT_OFFSET = 0x100;

struct memory_target {
    struct runtime_target base;
    uint8_t memory[0x200];
};

static size_t read_memory(struct runtime_target *base, run_address address, void *out, size_t size)
{
    const struct memory_target *target = (struct memory_target *)base;
    if (address - BASE >= sizeof target->memory)
        return 0;
    size = MIN(size, sizeof target->memory - (address - BASE));
    memcpy(out, target->memory + (address - BASE), size);
    return size;
}

#define CODE(text) text, sizeof(text) - 1

TEST(each_model_gives_its_root)
{
    static const struct runtime_target_ops ops = {.read = read_memory};
    // Each %rip-relative operand refers to GOT_OFFSET.
    static const struct {
        const char *code;
        size_t code_size;
        int64_t got[4];
        enum tls_getter_result result;
        enum capture_root_kind root_kind;
        int64_t root;
    } cases[] = {
        // clang-format off
        {CODE("\x64\x48\x8b\x04\x25\xe8\xff\xff\xff\xc3"), {},
         TLS_GETTER_FOUND, CAPTURE_ROOT_THREAD_POINTER, -24},
        {CODE("\x48\xc7\xc0\xf0\xff\xff\xff\x64\x48\x8b\x00\xc3"), {},
         TLS_GETTER_FOUND, CAPTURE_ROOT_THREAD_POINTER, -16},
        {CODE("\x48\x8b\x05\xf9\0\0\0\x64\x48\x8b\x00\xc3"), {-40},
         TLS_GETTER_FOUND, CAPTURE_ROOT_THREAD_POINTER, -40},
        {CODE("\x48\x8b\x05\xf9\0\0\0\x64\x48\x8b\x00\xc3"), .result = TLS_GETTER_UNRELOCATED},
        {CODE("\x50\x48\x8d\x05\xf8\0\0\0\xff\x10\x64\x48\x8b\x00\x5a\xc3"), {0x7000, -48},
         TLS_GETTER_FOUND, CAPTURE_ROOT_THREAD_POINTER, -48},
        {CODE("\x50\x48\x8d\x05\xf8\0\0\0\xff\x10\x64\x48\x8b\x80\x08\0\0\0\x5a\xc3"),
         {0x7000, BASE + GOT_OFFSET + 16, 3, 16}, TLS_GETTER_FOUND, CAPTURE_ROOT_TLS, 25},
        {CODE("\x50\x48\x8d\x3d\xf8\0\0\0\xe8\1\2\3\4\x48\x8b\x80\x08\0\0\0\x5a\xc3"), {2, 0},
         TLS_GETTER_FOUND, CAPTURE_ROOT_TLS, 9},
        {CODE("\x50\x48\x8d\x3d\xf8\0\0\0\xff\x15\1\2\3\4\x48\x8b\x80\x10\0\0\0\x5a\xc3"), {2, 0},
         TLS_GETTER_FOUND, CAPTURE_ROOT_TLS, 17},
        {CODE("\x66\x48\x8d\x3d\xf8\0\0\0\x66\x66\x48\xe8\1\2\3\4\x48\x8b\x00\xc3"), {2, 32},
         TLS_GETTER_FOUND, CAPTURE_ROOT_TLS, 33},
        {CODE("\x66\x48\x8d\x3d\xf8\0\0\0\x66\x66\x48\xe8\1\2\3\4\x48\x8b\x00\xc3"), {0, 32},
         .result = TLS_GETTER_UNRELOCATED},
        {CODE("\x48\x8b\x05\xf9\0\0\0\xc3"), .result = TLS_GETTER_UNRECOGNIZED}, // A global.
        {CODE("\x64\x48\x8b\x04\x25\xe8"), .result = TLS_GETTER_UNRECOGNIZED},
        // clang-format on
    };
    for (size_t i = 0; i < countof(cases); i++) {
        struct memory_target target = {.base = {&ops, .machine = MACHINE_X86_64}};
        memcpy(target.memory, cases[i].code, cases[i].code_size);
        memcpy(target.memory + GOT_OFFSET, cases[i].got, sizeof cases[i].got);
        struct capture_descriptor descriptor = {};
        struct runtime_range function = {BASE, cases[i].code_size};
        assert_int_equal(tls_getter_find_root(&target.base, function, &descriptor),
                         cases[i].result);
        assert_int_equal(descriptor.root_kind, cases[i].root_kind);
        assert_int_equal(descriptor.root, cases[i].root);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(each_model_gives_its_root)};
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
