// Ruby's decoders, on synthetic memory. The live tests cover the offsets of each version.

#include "sampler/runtime/ruby/iseq.h"
#include "sampler/runtime/ruby/jit.h"
#include "sampler/runtime/ruby/stack.h"
#include "tests/support/unit.h"

extern const struct runtime_ops ruby_runtime;

static constexpr run_address MEMORY = 0x7f0000000000;
static constexpr run_address STACK = 0x7ffd00000000;
static constexpr size_t CODE_SIZE = 256;
static constexpr ruby_value NIL = 4;

static struct {
    uint8_t bytes[1 << 16]; // The first CODE_SIZE are the interpreter's code.
    size_t size;
    const char *symbol_name;
    struct runtime_range symbol;
} memory;

static size_t read_memory(struct runtime_target *, run_address address, void *out, size_t size)
{
    struct bytes bytes = bytes_from(bytes_of(memory.bytes, memory.size), address - MEMORY);
    size = MIN(size, bytes.size);
    bytes_copy(&bytes, out, size);
    return size;
}

static struct runtime_range find_symbol(struct runtime_target *, const char *name)
{
    bool is_defined = memory.symbol_name && strcmp(name, memory.symbol_name) == 0;
    return is_defined ? memory.symbol : (struct runtime_range){};
}

static struct runtime_target target = {&(const struct runtime_target_ops){read_memory, find_symbol},
                                       .machine = MACHINE_X86_64, .path = "libruby.so",
                                       .code = {MEMORY, CODE_SIZE}};

static struct ruby_heap reset_memory(void)
{
    memset(&memory, 0, sizeof memory);
    memory.size = CODE_SIZE;
    return (struct ruby_heap){&target, .layout = ruby_layout_find("3.4.0")};
}

static run_address add_bytes(const void *data, size_t size)
{
    run_address address = MEMORY + memory.size;
    assert_true(memory.size + size + 32 < sizeof memory.bytes);
    memcpy(memory.bytes + memory.size, data, size);
    memory.size += roundup(size, 8) + 32;
    return address;
}

#define ADD_WORDS(...) add_bytes((uint64_t[]){__VA_ARGS__}, sizeof(uint64_t[]){__VA_ARGS__})

static void define_symbol(const char *name, const char *bytes, size_t size)
{
    memory.symbol_name = name;
    memory.symbol = (struct runtime_range){add_bytes(bytes, size), size};
}

static ruby_value add_string(const char *text)
{
    return ADD_WORDS(RUBY_TYPE_STRING | 1 << 13, 0, strlen(text), add_bytes(text, strlen(text)));
}

TEST(a_layout_covers_later_patch_releases_only)
{
    assert_int_equal(ruby_layout_find("4.0.5")->first_patch, 0);
    assert_int_equal(ruby_layout_find("4.0.12")->first_patch, 6);
    assert_int_equal(ruby_layout_find("3.1.7")->minor, 1);
    assert_null(ruby_layout_find("3.0.7"));
    assert_null(ruby_layout_find("4.1.0"));
    assert_null(ruby_layout_find("3.4"));
}

TEST(an_unknown_version_gets_a_notice_that_names_it)
{
    reset_memory();
    define_symbol("ruby_version", "2.7.8", sizeof "2.7.8");
    target.notices = notices_create();
    assert_null(ruby_runtime.create(&target));
    struct notice notices[NOTICES_MAX];
    assert_int_equal(notices_read(target.notices, notices), 1);
    assert_non_null(strstr(notices[0].text, "Ruby 2.7.8"));
    notices_destroy(target.notices);
}

TEST(each_pc_has_the_line_of_the_preceding_word)
{
    constexpr uint32_t WORDS_MAX = 2000;
    struct random random = {1};
    for (int round = 0; round < 50; round++) {
        struct ruby_heap heap = reset_memory();
        struct ruby_iseq iseq = {0x1000, .word_count = 1 + random_below(&random, WORDS_MAX)};
        uint32_t lines[WORDS_MAX], entries[WORDS_MAX][3] = {}, count = 0;
        uint32_t interval = 1 + random_below(&random, 100);
        uint64_t index[6 + 10 * 4] = {};
        for (uint32_t i = 0; i < iseq.word_count; i++) {
            uint64_t *block = i < 54 ? nullptr : &index[6 + (i - 54) / 512 * 10];
            if (block && (i - 54) % 512 == 0)
                block[0] = count;
            bool starts_entry = !i || !random_below(&random, interval);
            if (starts_entry)
                entries[count++][0] = 1 + random_below(&random, 9999);
            lines[i] = entries[count - 1][0];
            if (block)
                block[2 + (i - 54) % 512 / 64] |= (uint64_t)starts_entry << (i - 54) % 64;
            else
                index[i / 9] |= (uint64_t)count << i % 9 * 7;
        }
        iseq.lines = (struct ruby_line_table){add_bytes(entries, sizeof entries), 0, count,
                                              count > 1 ? add_bytes(index, sizeof index) : 0};
        for (uint32_t i = 0; i <= iseq.word_count; i++)
            assert_int_equal(ruby_iseq_find_line(&heap, &iseq, 0x1000 + 8 * i), lines[i - !!i]);
        assert_int_equal(ruby_iseq_find_line(&heap, &iseq, 0x1000 - 8), 0);
        assert_int_equal(ruby_iseq_find_line(&heap, &iseq, 0x1008 + 8 * iseq.word_count), 0);
    }
}

TEST(a_freed_or_replaced_instruction_sequence_is_unknown)
{
    struct ruby_heap heap = reset_memory();
    ruby_value label = add_string("<main>");
    ruby_value path = add_string("app.rb");
    run_address body = ADD_WORDS([8] = path, [10] = label, [20] = 0);
    const struct ruby_control_frame frames[] = {
        {.iseq = ADD_WORDS(0, 0, body), .label = label, .path = path},
        {.iseq = ADD_WORDS(RUBY_TYPE_ISEQ, 0, body), .label = add_string("other"), .path = path},
        {.iseq = ADD_WORDS(RUBY_TYPE_ISEQ, 0, body), .label = label, .path = add_string("other")},
        {.iseq = ADD_WORDS(RUBY_TYPE_ISEQ, 0, body), .label = label, .path = path},
    };
    struct ruby_methods methods = {};
    struct runtime_symbol symbol;
    for (size_t i = 0; i < countof(frames); i++) {
        uint32_t id = ruby_methods_intern(&methods, &heap, &frames[i]);
        assert_int_equal(ruby_methods_symbolize(&methods, &heap, id, 0, &symbol), i == 3);
    }
    assert_string_equal(symbol.function, "<main>");
    assert_string_equal(symbol.file, "app.rb");
    assert_false(ruby_methods_symbolize(&methods, &heap, RUBY_MARKER_UNKNOWN, 0, &symbol));
    ruby_methods_deinit(&methods);
}

// Each character of `native` is a frame, leaf first: 'V' is vm_exec, 'T' has another function's
// tag, 'N' is the same with a stale nil, 'i' is the interpreter's and 'x' is not. Each of the
// `activation_count` control frames starts an activation. `expected` is the native index of each.
static void assert_callers(const char *native, size_t activation_count, const char *expected)
{
    struct ruby_heap heap = reset_memory();
    struct unwound_frame native_frames[16];
    uint64_t stack[16][8] = {};
    run_address tag = 0;
    for (size_t i = strlen(native); i--;) {
        run_address address = STACK + i * sizeof *stack;
        native_frames[i] = (struct unwound_frame){
            {.object = native[i] == 'x' ? (struct object *)&memory : target.object}, address};
        if (strchr("VTN", native[i])) {
            stack[i][1] = native[i] == 'T' ? 0 : NIL;
            stack[i][3] = MEMORY + (native[i] == 'V');
            stack[i][7] = tag;
            tag = address;
        }
    }
    struct {
        struct capture_header header;
        struct ruby_control_frame frames[8];
    } capture = {.header = {.frame_count = activation_count,
                            .frame_value_count = RUBY_FRAME_VALUE_COUNT,
                            .status = CAPTURE_STATUS_COMPLETE,
                            .thread_values = {[4] = tag}}};
    for (size_t i = 0; i < activation_count; i++)
        capture.frames[i] =
            (struct ruby_control_frame){RUBY_FRAME_METHOD | RUBY_FRAME_FINISH, .iseq = 8};
    struct unwind_input input = {.stack = bytes_of(stack, sizeof stack),
                                 .capture = bytes_of(&capture, sizeof capture)};
    struct ruby_methods methods = {};
    struct runtime_frame frames[8];
    struct runtime_frame_list list = {frames, .capacity = countof(frames)};
    assert_true(
        ruby_stack_list_frames(&heap, &methods, &input, native_frames, strlen(native), &list));
    char indexes[countof(frames) + 1] = "";
    for (size_t i = 0; i < list.count; i++)
        indexes[i] = (char)('0' + (frames[i].stack_pointer - STACK) / sizeof *stack);
    assert_string_equal(indexes, expected);
    ruby_methods_deinit(&methods);
}

TEST(activations_pair_with_the_tags_of_vm_exec)
{
    assert_callers("iVxiVTx", 2, "14");
    assert_callers("iVxTxiVTx", 2, "16");
    assert_callers("iVxNxiVTx", 2, "16");
    assert_callers("xixiVTx", 2, "14"); // A frame is pushed, and its tag is not linked yet.
    assert_callers("VxiVTx", 1, "3");   // A frame is popped, and its tag is still linked.
}

TEST(generated_code_returns_after_an_indirect_call)
{
    reset_memory();
    memcpy(memory.bytes + 0x20, (uint8_t[]){0xff, 0xd0}, 2);
    const uint64_t stack[] = {MEMORY + 0x40, 0, 0, 0x1234, MEMORY + 0x22};
    struct ruby_jit jit = {};
    for (int has_record = 0; has_record < 2; has_record++) {
        const struct unwind_abi *abi = abi_find(MACHINE_X86_64, false);
        struct unwind_cursor cursor = {abi, bytes_of(stack, sizeof stack), .stack_start = STACK};
        cursor_set_register(&cursor, abi->sp, STACK);
        cursor_set_register(&cursor, abi->fp, has_record ? STACK + 24 : 0x5678);
        assert_true(ruby_jit_step(&jit, &target, &(struct unwind_input){}, &cursor));
        assert_int_equal(cursor.registers[abi->pc], MEMORY + 0x22);
        assert_int_equal(cursor.registers[abi->sp], STACK + sizeof stack);
        assert_int_equal(cursor.registers[abi->fp], has_record ? 0x1234 : 0x5678);
        assert_false(ruby_jit_step(&jit, &target, &(struct unwind_input){}, &cursor));
    }
    ruby_jit_deinit(&jit);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_layout_covers_later_patch_releases_only),
        cmocka_unit_test(an_unknown_version_gets_a_notice_that_names_it),
        cmocka_unit_test(each_pc_has_the_line_of_the_preceding_word),
        cmocka_unit_test(a_freed_or_replaced_instruction_sequence_is_unknown),
        cmocka_unit_test(activations_pair_with_the_tags_of_vm_exec),
        cmocka_unit_test(generated_code_returns_after_an_indirect_call),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
