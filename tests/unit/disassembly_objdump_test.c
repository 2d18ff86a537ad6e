// The x86 decoder and speller, held against `objdump -d` on whole system libraries.
#include "base/alloc.h"
#include "tests/support/decoding.h"
#include "tests/support/unit.h"

#include <inttypes.h>

// One line of objdump's.
struct listed {
    elf_address address;
    size_t place, size; // In the dump's code.
    char *text;
};

struct dump {
    uint8_t *code;
    struct listed *lines;
};

// Runs of spaces become one, and comments and symbol names go.
static char *normalised(const char *text)
{
    char *copy = alloc_substring(text, strcspn(text, "#<\n"));
    char *out = copy;
    for (const char *in = copy; *in; in++)
        if (*in != ' ' || (in[1] && in[1] != ' '))
            *out++ = *in;
    *out = 0;
    return copy;
}

static struct dump dump_of(const char *path, enum disassembler_syntax syntax)
{
    AUTO_FREE char *command = alloc_printf("objdump -dz --insn-width=16 -M%s %s 2>/dev/null",
                                           syntax == DISASSEMBLER_INTEL ? "intel" : "att", path);
    FILE *pipe = popen(command, "r"); // NOLINT(bugprone-command-processor): the test's command.
    if (!pipe)
        abort();
    struct dump dump = {0};
    for (char buffer[1024]; fgets(buffer, sizeof buffer, pipe);) {
        char *rest = buffer;
        const char *address = strsep(&rest, "\t");
        const char *bytes = strsep(&rest, "\t");
        if (!rest)
            continue;
        size_t place = arrlenu(dump.code);
        size_t size = append_hex(&dump.code, bytes);
        struct listed line = {strtoull(address, nullptr, 16), place, size, normalised(rest)};
        arrput(dump.lines, line);
    }
    pclose(pipe);
    return dump;
}

static void dump_deinit(struct dump *dump)
{
    for (size_t i = 0; i < arrlenu(dump->lines); i++)
        free(dump->lines[i].text);
    arrfree(dump->lines);
    arrfree(dump->code);
}

// objdump spells out the idle prefixes and registers of padding, and in Intel syntax it gives a
// negative displacement from rip as 64 unsigned bits.
static bool differs_on_purpose(const char *text)
{
    return strstr(text, "nop") || strstr(text, "eiz") || strstr(text, "data16") ||
           strcmp(text, "xchg %ax,%ax") == 0 || strcmp(text, "xchg ax,ax") == 0 ||
           strstr(text, "rip+0xffffffff");
}

// Every instruction must have objdump's length, and all but a stray few its spelling.
static void compare(const char *path, enum machine machine, enum disassembler_syntax syntax)
{
    struct disassembler *disassembler = disassembler_or_skip(machine, syntax);
    struct dump dump = dump_of(path, syntax);
    size_t count = arrlenu(dump.lines), odd = 0;
    for (size_t i = 0; i < count; i++) {
        const struct listed *line = &dump.lines[i];
        struct bytes code = bytes_from(bytes_of(dump.code, arrlenu(dump.code)), line->place);
        struct decoded ours = decode_next(disassembler, &code, line->address);
        if (ours.instruction.size != line->size)
            fail_msg("%" PRIx64 ": '%s' is %u bytes, but objdump's '%s' is %zu", line->address,
                     ours.text, ours.instruction.size, line->text, line->size);
        if (strcmp(ours.text, line->text) != 0 && !differs_on_purpose(line->text) && odd++ < 20)
            print_message("# '%s' for '%s'\n", ours.text, line->text);
    }
    disassembler_destroy(disassembler);
    dump_deinit(&dump);
    if (!count)
        skip();
    assert_near((double)odd / count, 0, 0.001);
}

TEST(libc_with_its_avx512_routines)
{
    compare("/lib/x86_64-linux-gnu/libc.so.6", MACHINE_X86_64, DISASSEMBLER_ATT);
}

TEST(libm_with_its_x87_routines)
{
    compare("/lib/x86_64-linux-gnu/libm.so.6", MACHINE_X86_64, DISASSEMBLER_ATT);
}

TEST(libmvec_with_its_masks_and_rounding)
{
    compare("/lib/x86_64-linux-gnu/libmvec.so.1", MACHINE_X86_64, DISASSEMBLER_ATT);
}

TEST(the_loader_in_intel_syntax)
{
    compare("/lib64/ld-linux-x86-64.so.2", MACHINE_X86_64, DISASSEMBLER_INTEL);
}

TEST(the_32_bit_loader)
{
    compare("/lib32/ld-linux.so.2", MACHINE_I386, DISASSEMBLER_ATT);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(libc_with_its_avx512_routines),
        cmocka_unit_test(libm_with_its_x87_routines),
        cmocka_unit_test(libmvec_with_its_masks_and_rounding),
        cmocka_unit_test(the_loader_in_intel_syntax),
        cmocka_unit_test(the_32_bit_loader),
    };
    return cmocka_run_group_tests(tests, nullptr, nullptr);
}
