// Compares inferred rules with the unwind tables of code that has both. With arguments, it prints
// the agreement for those ELF files instead, and each disagreement.
#include "base/alloc.h"
#include "sampler/unwind/inference.h"
#include "sampler/unwind/tables.h"
#include "symbols/object.h"
#include "tests/support/maps_fixture.h"
#include "tests/support/unit.h"

#include <dlfcn.h>
#include <fcntl.h>

enum { INSTRUCTION_COUNT = 3000, FUNCTION_SIZE_MAX = 1 << 16 };

struct agreement {
    size_t equal, different, missing;
};

struct comparison {
    struct object *object;
    struct unwind_tables tables;
    struct instruction_reader reader;
    struct agreement agreements[2]; // By is_interrupted.
    bool is_verbose;
};

static bool has_same_slot(const struct unwind_rule *a, const struct unwind_rule *b,
                          enum unwind_saved_register saved)
{
    return a->bases[saved] == b->bases[saved] && a->offsets[saved] == b->offsets[saved];
}

// A register can be both in its slot and unchanged. A function with a frame pointer has two
// descriptions of its CFA, which cannot be compared without the distance between them.
static bool are_equivalent(const struct unwind_rule *inferred, const struct unwind_rule *expected,
                           bool is_interrupted)
{
    if (inferred->kind != RULE_COMPACT || inferred->cfa_is_loaded != expected->cfa_is_loaded)
        return false;
    if (inferred->cfa_register == expected->cfa_register
            ? inferred->cfa_offset != expected->cfa_offset
            : !expected->has_record && !is_interrupted)
        return false;
    for (int saved = RULE_SAVED_PC; saved <= RULE_SAVED_FP; saved++)
        if (!has_same_slot(inferred, expected, saved) &&
            !(is_interrupted && (inferred->bases[saved] == RULE_BASE_NOT_SAVED ||
                                 expected->bases[saved] == RULE_BASE_NOT_SAVED)))
            return false;
    return true;
}

static void compare_rule(struct comparison *comparison, elf_address address, file_offset offset,
                         bool is_interrupted)
{
    const struct unwind_abi *abi = comparison->reader.abi;
    tables_prepare(&comparison->tables, comparison->object, address - !is_interrupted);
    struct unwind_rule expected = rule_decode(&comparison->tables, abi, address - !is_interrupted);
    if (expected.kind != RULE_COMPACT || expected.is_signal)
        return;
    struct unwind_rule inferred = inference_find_rule(&(struct inference_request){
        comparison->reader.descriptor, abi, offset, .is_interrupted = is_interrupted});
    struct agreement *agreement = &comparison->agreements[is_interrupted];
    if (inferred.kind == RULE_NONE) {
        agreement->missing++;
    } else if (are_equivalent(&inferred, &expected, is_interrupted)) {
        agreement->equal++;
    } else {
        agreement->different++;
        if (comparison->is_verbose)
            printf("%#lx%s: kind %d r%d%+d, expected r%d%+d\n", address,
                   is_interrupted ? "" : " (return address)", inferred.kind, inferred.cfa_register,
                   inferred.cfa_offset, expected.cfa_register, expected.cfa_offset);
    }
}

// Compares each `stride`th instruction from `start` to `end`, and calls four times as often.
static void compare_function(struct comparison *comparison, elf_address start, elf_address end,
                             uint64_t stride, struct random *random)
{
    file_offset offset;
    if (end - start > FUNCTION_SIZE_MAX ||
        !object_address_to_offset(comparison->object, start, &offset))
        return;
    for (elf_address address = start; address < end;) {
        struct stack_effect effect = instruction_reader_decode(&comparison->reader, offset);
        if (effect.flow != STACK_FLOW_PADDING && !random_below(random, stride))
            compare_rule(comparison, address, offset, true);
        address += effect.size;
        offset += effect.size;
        if ((effect.flow == STACK_FLOW_CALL || effect.flow == STACK_FLOW_INDIRECT_CALL) &&
            !random_below(random, stride / 4 + 1))
            compare_rule(comparison, address, offset, false);
    }
}

static void compare_file(struct comparison *comparison, const char *path)
{
    AUTO_ELF struct elf_file file;
    assert_true(elf_file_init(&file, open(path, O_RDONLY)));
    const struct unwind_abi *abi = abi_find(elf_file_machine(&file), false);
    struct maps_fixture *fixture = maps_fixture_create(0);
    maps_fixture_add_file(fixture, path, MIB, 1024 * MIB);
    comparison->object = maps_find(fixture->maps, MIB)->object;
    tables_init(&comparison->tables, comparison->object, abi);
    instruction_reader_init(&comparison->reader, file.descriptor, abi);

    struct elf_section text;
    assert_true(elf_file_find(&file, ".text", &text));
    const struct eh_frame_section *index = &comparison->tables.index_section;
    struct bytes entries = eh_frame_get_index_entries(index);
    struct random random = {1};
    struct eh_frame_index_entry entry, next;
    for (bytes_copy(&entries, &entry, sizeof entry); entries.size; entry = next) {
        bytes_copy(&entries, &next, sizeof next);
        compare_function(comparison, index->address + entry.function,
                         index->address + next.function,
                         text.header.sh_size / 4 / INSTRUCTION_COUNT + 1, &random);
    }
    tables_deinit(&comparison->tables);
    maps_fixture_destroy(fixture);
}

TEST(inferred_rules_agree_with_the_tables_of_the_c_library)
{
    Dl_info library;
    assert_true(dladdr(stdout, &library));
    struct comparison comparison = {};
    compare_file(&comparison, library.dli_fname);
    for (size_t i = 0; i < countof(comparison.agreements); i++) {
        struct agreement agreement = comparison.agreements[i];
        assert_in_range(agreement.equal, INSTRUCTION_COUNT / 10, SIZE_MAX);
        // Most differences are in exception handlers, which adjoin those of other functions.
        assert_in_range(agreement.different, 0, agreement.equal / (i ? 100 : 30));
        assert_in_range(agreement.missing, 0, agreement.equal / 15);
    }
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        struct comparison comparison = {.is_verbose = true};
        compare_file(&comparison, argv[i]);
        for (size_t kind = 0; kind < countof(comparison.agreements); kind++) {
            struct agreement agreement = comparison.agreements[kind];
            printf("%s, %s: %zu equal, %zu different, %zu missing\n", argv[i],
                   kind ? "instructions" : "return addresses", agreement.equal, agreement.different,
                   agreement.missing);
        }
    }
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(inferred_rules_agree_with_the_tables_of_the_c_library)};
    return argc > 1 ? 0 : cmocka_run_group_tests(tests, nullptr, nullptr);
}
