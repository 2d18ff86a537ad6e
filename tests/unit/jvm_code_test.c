// The analysis of HotSpot's x86-64 code, on instruction sequences like those that it generates.
#include "base/alloc.h"
#include "sampler/runtime/jvm/nearest_scope.h"
#include "tests/support/unit.h"

static constexpr run_address MEMORY = 0x10000;
static constexpr size_t POINTS_OFFSET = 0x800;
static constexpr size_t NULL_CHECKS_OFFSET = 0xc00;

static struct code_fixture {
    struct runtime_target target;
    struct jvm_layout layout;
    struct jvm_reader reader;
    struct jvm_code_reader code;
    struct jvm_blob blob;
    struct jvm_nmethod nmethod;
    uint8_t memory[JVM_PAGE_SIZE]; // The code is at its start.
} fixture;

static size_t read_memory(struct runtime_target *, run_address address, void *out, size_t size)
{
    struct bytes memory = bytes_from(bytes_of(fixture.memory, JVM_PAGE_SIZE), address - MEMORY);
    size = MIN(size, memory.size);
    bytes_copy(&memory, out, size);
    return size;
}

#define LOAD_CODE(text) load_code(text, sizeof(text) - 1)

static void load_code(const char *code, size_t size)
{
    static const struct runtime_target_ops ops = {.read = read_memory};
    if (MACHINE_NATIVE != MACHINE_X86_64)
        skip();
    fixture = (struct code_fixture){
        .target.ops = &ops,
        .layout = {.offsets = {[JVM_PC_DESC_SCOPE] = 4, [JVM_SIZEOF_PC_DESC] = 8},
                   .sizes = {[JVM_PC_DESC_OFFSET] = 4, [JVM_PC_DESC_SCOPE] = 4}},
        .code = {&fixture.reader, fixture.code.disassembler},
        .blob.code = {MEMORY, size},
        .nmethod = {.code = {MEMORY, size},
                    .pc_descs = MEMORY + POINTS_OFFSET,
                    .null_checks = MEMORY + NULL_CHECKS_OFFSET},
    };
    memcpy(fixture.memory, code, size);
    jvm_reader_init(&fixture.reader, &fixture.target, &fixture.layout);
}

static void append_entry(size_t table_offset, uint32_t *count, uint32_t pc_offset, uint32_t value)
{
    uint32_t entry[] = {pc_offset, value};
    memcpy(fixture.memory + table_offset + (*count)++ * sizeof entry, entry, sizeof entry);
}

static void add_point(uint32_t pc_offset, jvm_scope_offset scope)
{
    append_entry(POINTS_OFFSET, &fixture.nmethod.pc_desc_count, pc_offset, scope);
}

#define assert_rule(pc_offset, expected_state, expected_offset)                                    \
    do {                                                                                           \
        auto rule = jvm_infer_frame_rule(fixture.code, &fixture.blob, MEMORY + (pc_offset));       \
        assert_int_equal(rule.state, expected_state);                                              \
        assert_int_equal(rule.return_offset, expected_offset);                                     \
    } while (0)

static jvm_scope_offset find_scope(uint32_t pc_offset)
{
    return jvm_find_nearest_scope(fixture.code, &fixture.nmethod, MEMORY, MEMORY + pc_offset);
}

TEST(a_compiled_method_has_a_rule_at_each_step_of_its_prologue_and_epilogue)
{
    LOAD_CODE("\x89\x84\x24\x00\xc0\xfe\xff" // 0: mov %eax,-0x14000(%rsp)
              "\x55"                         // 7: push %rbp
              "\x48\x83\xec\x20"             // 8: sub $0x20,%rsp
              "\xe8\x00\x10\x00\x00"         // 12: call
              "\x48\x83\xc4\x20"             // 17: add $0x20,%rsp
              "\x5d"                         // 21: pop %rbp
              "\x49\x3b\x67\x28"             // 22: cmp 0x28(%r15),%rsp
              "\x77\x01"                     // 26: ja 29
              "\xc3"                         // 28: ret
              "\xe9\x00\x10\x00\x00");       // 29: jmp to the safepoint handler
    fixture.blob.is_nmethod = true;
    fixture.blob.frame_size = 48;
    fixture.blob.frame_complete = MEMORY + 12;
    assert_rule(7, JVM_FRAME_POINTER_LIVE, 0);
    assert_rule(8, JVM_FRAME_POINTER_SAVED, 8);
    assert_rule(12, JVM_FRAME_UNKNOWN, 0);
    assert_rule(17, JVM_FRAME_POINTER_SAVED, 40);
    assert_rule(21, JVM_FRAME_POINTER_SAVED, 8);
    assert_rule(22, JVM_FRAME_POINTER_LIVE, 0);
    assert_rule(29, JVM_FRAME_POINTER_LIVE, 0);
}

TEST(rbp_is_live_until_a_prologue_stores_it)
{
    LOAD_CODE("\x48\x81\xec\x18\x00\x00\x00" // 0: sub $0x18,%rsp
              "\x48\x89\x6c\x24\x10"         // 7: mov %rbp,0x10(%rsp)
              "\x74\x05"                     // 12: je 19
              "\xe8\x00\x10\x00\x00"         // 14: call the entry barrier
              "\x90");
    fixture.blob.is_nmethod = true;
    fixture.blob.frame_size = 32;
    fixture.blob.frame_complete = MEMORY + 19;
    assert_rule(0, JVM_FRAME_POINTER_LIVE, 0);
    assert_rule(7, JVM_FRAME_POINTER_LIVE, 24);
}

TEST(temporaries_extend_a_compiled_frame_until_they_are_popped)
{
    LOAD_CODE("\x50" // 0: push %rax
              "\x50" // 1: push %rax
              "\x5e" // 2: pop %rsi
              "\x5e" // 3: pop %rsi
              "\xe8\x00\x10\x00\x00");
    fixture.blob.is_nmethod = true;
    fixture.blob.frame_size = 32;
    assert_rule(0, JVM_FRAME_UNKNOWN, 0);
    assert_rule(1, JVM_FRAME_POINTER_SAVED, 32);
    assert_rule(2, JVM_FRAME_POINTER_SAVED, 40);
    assert_rule(3, JVM_FRAME_POINTER_SAVED, 32);
}

TEST(a_stub_uses_its_frame_pointer_only_while_that_is_set)
{
    LOAD_CODE("\x55"         // 0: push %rbp
              "\x48\x8b\xec" // 1: mov %rsp,%rbp
              "\x41\x54"     // 4: push %r12
              "\xc9"         // 6: leave
              "\xc3"         // 7: ret
              "\x50"         // 8: push %rax
              "\x58"         // 9: pop %rax
              "\xff\x63\x40" // 10: jmp *0x40(%rbx)
    );
    assert_rule(0, JVM_FRAME_POINTER_LIVE, 0);
    assert_rule(1, JVM_FRAME_POINTER_SAVED, 8);
    assert_rule(4, JVM_FRAME_POINTER_VALID, 0);
    assert_rule(7, JVM_FRAME_POINTER_LIVE, 0);
    assert_rule(8, JVM_FRAME_POINTER_LIVE, 0);
    assert_rule(9, JVM_FRAME_POINTER_LIVE, 8);
}

TEST(guards_give_their_scopes_to_the_code_around_them)
{
    LOAD_CODE("\x90"                 // 0
              "\x73\x0a"             // 1: jae 13
              "\x8b\x00"             // 3: mov (%rax),%eax, which continues at 18 for null
              "\x90"                 // 5
              "\xc3"                 // 6: ret
              "\xf4"                 // 7
              "\xe8\x00\x10\x00\x00" // 8: three uncommon traps
              "\xe8\x00\x10\x00\x00" // 13
              "\xe8\x00\x10\x00\x00" // 18
              "\xf4");
    add_point(13, 100);
    add_point(18, 200);
    add_point(23, 300);
    append_entry(NULL_CHECKS_OFFSET, &fixture.nmethod.null_check_count, 3, 18);
    assert_int_equal(find_scope(0), 200);
    assert_int_equal(find_scope(3), 300);
    assert_int_equal(find_scope(5), 300);
}

TEST(a_loop_keeps_its_own_scope)
{
    LOAD_CODE("\x73\x12"             // 0: jae 20, the predicate of the first loop
              "\x90"                 // 2
              "\x7c\xfd"             // 3: jl 2
              "\x73\x12"             // 5: jae 25
              "\x90"                 // 7
              "\x7c\xfd"             // 8: jl 7
              "\x85\x00"             // 10: the poll of the strip-mined second loop
              "\x85\x00"             // 12: a poll at the start of the third loop
              "\x90"                 // 14
              "\x7c\xfb"             // 15: jl 12
              "\x85\x00"             // 17: a poll of the caller
              "\xc3"                 // 19: ret
              "\xe8\x00\x10\x00\x00" // 20: two uncommon traps
              "\xe8\x00\x10\x00\x00" // 25
              "\xf4");
    add_point(10, 2);
    add_point(12, 3);
    add_point(17, 4);
    add_point(25, 1);
    add_point(30, 5);
    assert_int_equal(find_scope(2), 1);
    assert_int_equal(find_scope(7), 2);
    assert_int_equal(find_scope(14), 3);
}

int main(void)
{
    fixture.code.disassembler =
        disassembler_create(MACHINE_NATIVE, DISASSEMBLER_ATT, &(struct error){});
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_compiled_method_has_a_rule_at_each_step_of_its_prologue_and_epilogue),
        cmocka_unit_test(rbp_is_live_until_a_prologue_stores_it),
        cmocka_unit_test(temporaries_extend_a_compiled_frame_until_they_are_popped),
        cmocka_unit_test(a_stub_uses_its_frame_pointer_only_while_that_is_set),
        cmocka_unit_test(guards_give_their_scopes_to_the_code_around_them),
        cmocka_unit_test(a_loop_keeps_its_own_scope),
    };
    int failure_count = cmocka_run_group_tests(tests, nullptr, nullptr);
    disassembler_destroy(fixture.code.disassembler);
    return failure_count;
}
