// The parts of the V8 runtime that need no running node.

#include "sampler/runtime/v8/frame_rule.h"
#include "sampler/runtime/v8/line_index.h"
#include "sampler/runtime/v8/name_index.h"
#include "sampler/runtime/v8/positions.h"
#include "sampler/runtime/v8/translation.h"
#include "sampler/runtime/v8/utf16.h"
#include "tests/support/unit.h"

#define LITERAL_BYTES(text) bytes_of(text, sizeof(text) - 1)

struct text_source {
    struct v8_source base;
    const char *text;
    uint32_t readable_length;
};

static bool read_text(const struct v8_source *base, uint32_t start, uint32_t count, char16_t *out)
{
    const struct text_source *source = (const struct text_source *)base;
    for (uint32_t i = 0; i < count; i++)
        out[i] = (uint8_t)source->text[start + i];
    return start + count <= source->readable_length;
}

static struct text_source create_source(const char *text)
{
    return (struct text_source){{strlen(text), read_text}, text, UINT32_MAX};
}

TEST(every_offset_has_its_line_and_column)
{
    static const char *const TERMINATORS[] = {"\n", "\r\n", "\r"};
    struct random random = {1};
    AUTO_ARRAY char *text = nullptr;
    AUTO_ARRAY struct v8_source_location *expected = nullptr;
    for (uint32_t line = 1; line <= 500; line++) {
        uint32_t column = 1;
        for (uint64_t length = 1 + random_next(&random) % 300; length--;) {
            arrput(text, 'x');
            arrput(expected, ((struct v8_source_location){line, column++}));
        }
        for (const char *end = TERMINATORS[random_next(&random) % 3]; line < 500 && *end; end++) {
            arrput(text, *end);
            arrput(expected, ((struct v8_source_location){line, column++}));
        }
    }
    arrput(text, '\0');
    struct text_source source = create_source(text);
    struct v8_line_index index;
    assert_true(v8_line_index_init(&index, &source.base));
    for (uint32_t offset = 0; offset < arrlenu(expected); offset++) {
        struct v8_source_location location = v8_line_index_find(&index, offset);
        assert_memory_equal(&location, &expected[offset], sizeof location);
    }
    v8_line_index_deinit(&index);

    source.readable_length = source.base.length - 1;
    assert_false(v8_line_index_init(&index, &source.base));
    assert_int_equal(v8_line_index_find(&index, 0).line, 0);
}

// Checks the name for the parameter list after "target" in `text`. `expected` is "" for none.
static void assert_name(const char *text, const char *expected)
{
    struct text_source source = create_source(text);
    struct v8_name_index index;
    assert_true(v8_name_index_init(&index, &source.base));
    const char *name = v8_name_index_find(&index, strchr(strstr(text, "target"), '(') - text);
    if (strcmp(name ?: "", expected) != 0)
        fail_msg("name '%s', expected '%s', in: %s", name ?: "", expected, text);
    v8_name_index_deinit(&index);
}

TEST(a_method_has_the_class_that_directly_contains_it)
{
    assert_name("class A { first() {} static async target() {} }", "A");
    assert_name("class A extends mix(B, { c() {} }) { target() {} }", "A");
    assert_name("const A = class extends B { target() {} }", "A");
    assert_name("exports.A = class B { target = () => {} }", "B");
    assert_name("class A { m() { class B { target() {} } } }", "B");
    assert_name("class A { m() { class B {} } target() {} }", "A");
    assert_name("class A { m() { return { target() {} } } }", "");
    assert_name("class A {} use(class { target() {} })", "");
    assert_name("x = { class: 1, y: { target() {} } }", "");
    assert_name("a.class\nb\n{ target() }", "");
}

TEST(an_assigned_function_has_the_name_of_its_target)
{
    assert_name("A.prototype.target = function () {}", "A.target");
    assert_name("a.b; c[0].target = function () {}", "target");
    assert_name("a.target == function () {}", "");
    assert_name("a.target = function b() {}", "");
}

TEST(brackets_in_literals_and_comments_are_ignored)
{
    assert_name("#!/bin/node {\nclass A { // }\n /* } **/ target() {} }", "A");
    assert_name("class A { m() { return '}\\'' + \"}\" } target() {} }", "A");
    assert_name("class A { m() { return `}${{ a: `}${'`'}` }.a}{` } target() {} }", "A");
    assert_name("class A { m() { return /[/}]\\/}/ } target() {} }", "A");
    assert_name("class A { m() { if (a) /}/.test(b); } target() {} }", "A");
    assert_name("class A { m() { a = b / c; d = (e) / f[0] / g++ / h.in / 2 } target() {} }", "A");
}

TEST(an_unbalanced_source_has_no_names)
{
    assert_name("class A { target() {}", "");
    assert_name("class A { target() {} } )", "");
    assert_name("class A { target() {} } '", "");
}

TEST(utf16_is_cut_at_a_whole_character)
{
    static const char16_t TEXT[] = {'a', 0xf6, 0x20ac, 0xd83d, 0xde00, 0xd83d, 0};
    char out[32];
    v8_utf16_convert(TEXT, countof(TEXT), out, sizeof out);
    assert_string_equal(out, "a\u00f6\u20ac\U0001f600\ufffd\ufffd");
    v8_utf16_convert(TEXT, countof(TEXT), out, 10);
    assert_string_equal(out, "a\u00f6\u20ac");
}

static void append_uleb128(uint8_t **bytes, uint64_t value)
{
    for (; value > 0x7f; value >>= 7)
        arrput(*bytes, value | 0x80);
    arrput(*bytes, value);
}

static uint64_t encode_zigzag(int64_t value)
{
    return (uint64_t)value << 1 ^ (value < 0 ? UINT64_MAX : 0);
}

static void assert_position(const struct v8_position_table *table, int32_t code_offset,
                            uint32_t script_offset, uint32_t inlining_id)
{
    struct v8_position position = v8_position_table_find(table, code_offset);
    assert_int_equal(position.script_offset, script_offset);
    assert_int_equal(position.inlining_id, inlining_id);
}

static void check_random_table(struct random *random, enum v8_position_encoding encoding)
{
    AUTO_ARRAY uint8_t *encoded = nullptr;
    AUTO_ARRAY struct v8_position *expected = nullptr; // By code offset plus one.
    struct v8_position position = {};
    for (int64_t count = 0, previous_bits = 0; count < 200; count++) {
        int64_t delta = (int64_t)(random_next(random) % 100);
        for (int64_t i = 0; i < delta; i++)
            arrput(expected, position);
        position = (struct v8_position){random_next(random) % (1 << 30), random_next(random) % 9};
        int64_t bits = (int64_t)position.inlining_id << 31 | (int64_t)position.script_offset << 1;
        uint64_t flags = random_next(random) % 4;
        append_uleb128(&encoded, encoding == V8_POSITION_BIT_FLAGS
                                     ? delta << 2 | flags
                                     : encode_zigzag(flags % 2 ? delta : -delta - 1));
        append_uleb128(&encoded, encode_zigzag(bits - previous_bits));
        previous_bits = bits;
    }
    int32_t end_offset = (int32_t)arrlenu(expected) - 500;
    struct v8_position_table table;
    v8_position_table_init(&table, bytes_of(encoded, arrlenu(encoded)), encoding, end_offset);
    for (int32_t offset = -1; offset < end_offset; offset++)
        assert_position(&table, offset, expected[offset + 1].script_offset,
                        expected[offset + 1].inlining_id);
    assert_position(&table, end_offset, 0, 0);
    v8_position_table_deinit(&table);

    v8_position_table_init(&table, bytes_of(encoded, arrlenu(encoded) - 1), encoding, 1 << 20);
    assert_null(table.entries);
}

TEST(position_tables_decode_in_both_encodings)
{
    struct random random = {2};
    check_random_table(&random, V8_POSITION_SIGN_FLAG);
    check_random_table(&random, V8_POSITION_BIT_FLAGS);
}

TEST(baseline_positions_follow_the_bytecode_sizes)
{
    // Opcode 0 is the prefix for the second scale. Opcode 2 has one operand, and opcode 3 has none.
    struct bytes sizes = LITERAL_BYTES("\1\1\2\1"
                                       "\1\1\3\1"
                                       "\1\1\5\1");
    struct bytes bytecode = LITERAL_BYTES("\2x"
                                          "\0\2xx"
                                          "\3");
    struct v8_position_table table = {};
    assert_true(v8_position_table_append(&table, -1, (struct v8_position){10, 0}));
    assert_true(v8_position_table_append(&table, 2, (struct v8_position){20, 0}));
    assert_true(v8_position_table_append(&table, 6, (struct v8_position){30, 0}));
    v8_position_table_convert_to_baseline(&table, bytecode, LITERAL_BYTES("\x10\4\x80\1\5"), sizes);
    assert_position(&table, 19, 10, 0);
    assert_position(&table, 20, 20, 0);
    assert_position(&table, 147, 20, 0);
    assert_position(&table, 148, 30, 0);
    v8_position_table_convert_to_baseline(&table, bytecode, LITERAL_BYTES("\x10\4\1"), sizes);
    assert_null(table.entries);
}

TEST(a_translation_repeats_instructions_of_its_basis)
{
    // Begin, frame, literal, frame. Then: begin, repeat 2 instructions, another frame.
    struct bytes translations = LITERAL_BYTES("\x0e\0\4\4"
                                              "\1\x0a\2\4\0"
                                              "\x26\2"
                                              "\1\3\6\x08\0"
                                              "\x0e\x10\4\4"
                                              "\x2f"
                                              "\1\x0e\x0a\x0c\0");
    static const struct v8_translated_frame EXPECTED[2][2] = {{{5, 1, 2}, {-1, 3, 4}},
                                                              {{5, 1, 2}, {7, 5, 6}}};
    struct v8_translated_frame frames[V8_TRANSLATED_FRAME_COUNT_MAX];
    for (uint32_t i = 0; i < 2; i++) {
        assert_int_equal(v8_translation_decode(translations, 16 * i, frames), 2);
        assert_memory_equal(frames, EXPECTED[i], sizeof EXPECTED[i]);
    }
    assert_int_equal(v8_translation_decode(translations, 4, frames), 0);
    translations.size--;
    assert_int_equal(v8_translation_decode(translations, 16, frames), 0);
}

struct code_target {
    struct runtime_target base;
    struct bytes code; // At address 0.
};

static size_t read_code(struct runtime_target *base, run_address address, void *out, size_t size)
{
    struct bytes rest = bytes_from(((struct code_target *)base)->code, address);
    size = MIN(size, rest.size);
    bytes_copy(&rest, out, size);
    return size;
}

// `operand` is the rule's stack offset or register.
static void assert_rule(struct bytes code, bool is_builtin, enum v8_frame_rule_kind kind,
                        unsigned operand)
{
    static const struct runtime_target_ops ops = {.read = read_code};
    struct code_target target = {{.ops = &ops}, code};
    struct v8_frame_rule rule = v8_frame_rule_infer(&target.base, 0, is_builtin);
    assert_int_equal(rule.kind, kind);
    assert_int_equal(kind == V8_RULE_REGISTER ? rule.return_register : rule.stack_offset, operand);
}

#define PUSH_RBP "\x55"
#define SET_RBP "\x48\x89\xe5"
#define RESTORE_RSP "\x48\x8b\xe5"
#define POP_RBP "\x5d"
#define RETURN "\xc3"
#define CALL "\xe8\0\0\0\0"
#define POP_RBX "\x5b"
#define PUSH_RBX "\x53"
#define PUSH_RAX "\x50"
#define JUMP_RCX "\xff\xe1"
#define LOAD_TABLE "\x4c\x8d\x15\0\0\0\0"

TEST(return_address_is_found_at_each_stage_of_a_frame)
{
    if (MACHINE_NATIVE != MACHINE_X86_64)
        skip();
    assert_rule(LITERAL_BYTES(PUSH_RBP SET_RBP), true, V8_RULE_STACK, 0);
    assert_rule(LITERAL_BYTES(SET_RBP), true, V8_RULE_STACK, 8);
    assert_rule(LITERAL_BYTES(CALL RESTORE_RSP POP_RBP RETURN), true, V8_RULE_FRAME_POINTER, 0);
    assert_rule(LITERAL_BYTES(RETURN), true, V8_RULE_STACK, 0);
    // A frameless call of the write barrier, with a saved register.
    assert_rule(LITERAL_BYTES(CALL POP_RBX RETURN), true, V8_RULE_STACK, 8);
    // Arguments are pushed under the return address, which is in rbx meanwhile.
    assert_rule(LITERAL_BYTES(POP_RBX PUSH_RAX PUSH_RBX JUMP_RCX), true, V8_RULE_STACK, 0);
    assert_rule(LITERAL_BYTES(PUSH_RAX PUSH_RBX JUMP_RCX), true, V8_RULE_REGISTER, 3);
    // Sparkplug's prologue creates the frame of the code that it returns to.
    assert_rule(LITERAL_BYTES(PUSH_RBP SET_RBP PUSH_RAX PUSH_RBX RETURN), true, V8_RULE_REGISTER,
                3);
    // sub %r10,%rsp makes room for more arguments.
    assert_rule(LITERAL_BYTES("\x4c\x29\xd4" JUMP_RCX), true, V8_RULE_STACK, 0);
    // A loop: je +3; push; jmp -5.
    assert_rule(LITERAL_BYTES("\x74\3" PUSH_RAX "\xeb\xfb" PUSH_RBX JUMP_RCX), true,
                V8_RULE_REGISTER, 3);
    // A switch is not a tail call: jae +9 leads to its default case.
    assert_rule(LITERAL_BYTES("\x73\x09" LOAD_TABLE JUMP_RCX POP_RBP RETURN), true,
                V8_RULE_FRAME_POINTER, 0);
    // A regular expression backtracks with an indirect jump.
    assert_rule(LITERAL_BYTES(JUMP_RCX), false, V8_RULE_FRAME_POINTER, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_offset_has_its_line_and_column),
        cmocka_unit_test(a_method_has_the_class_that_directly_contains_it),
        cmocka_unit_test(an_assigned_function_has_the_name_of_its_target),
        cmocka_unit_test(brackets_in_literals_and_comments_are_ignored),
        cmocka_unit_test(an_unbalanced_source_has_no_names),
        cmocka_unit_test(utf16_is_cut_at_a_whole_character),
        cmocka_unit_test(position_tables_decode_in_both_encodings),
        cmocka_unit_test(baseline_positions_follow_the_bytecode_sizes),
        cmocka_unit_test(a_translation_repeats_instructions_of_its_basis),
        cmocka_unit_test(return_address_is_found_at_each_stage_of_a_frame),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
