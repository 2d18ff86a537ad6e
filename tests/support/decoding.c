#include "tests/support/decoding.h"

#include "base/alloc.h"
#include "tests/support/unit.h"

#include <inttypes.h>

void skip_unless_native(enum machine machine)
{
    if ((machine == MACHINE_I386 ? MACHINE_X86_64 : machine) != MACHINE_NATIVE)
        skip();
}

struct disassembler *disassembler_or_skip(enum machine machine, enum disassembler_syntax syntax)
{
    skip_unless_native(machine);
    struct error error;
    struct disassembler *disassembler = disassembler_create(machine, syntax, &error);
    assert_non_null(disassembler);
    return disassembler;
}

struct decoded decode_next(struct disassembler *disassembler, struct bytes *code,
                           elf_address address)
{
    struct instruction_text text;
    struct decoded decoded = {.instruction = disassembler_next(disassembler, code, address, &text)};
    if (decoded.instruction.reference == INSTRUCTION_REFERENCE_CODE)
        snprintf(decoded.text, sizeof decoded.text, "%s %s%" PRIx64, text.mnemonic, text.operands,
                 decoded.instruction.target);
    else
        snprintf(decoded.text, sizeof decoded.text, "%s%s%s", text.mnemonic,
                 text.operands[0] ? " " : "", text.operands);
    return decoded;
}

struct decoded decode_hex(enum machine machine, enum disassembler_syntax syntax, const char *hex)
{
    struct disassembler *disassembler = disassembler_or_skip(machine, syntax);
    uint8_t *code = nullptr;
    size_t size = append_hex(&code, hex);
    struct decoded decoded = {0};
    for (struct bytes rest = bytes_of(code, size); rest.size;)
        decoded = decode_next(disassembler, &rest, 0x1000 + size - rest.size);
    arrfree(code);
    disassembler_destroy(disassembler);
    return decoded;
}

size_t append_hex(uint8_t **code, const char *hex)
{
    for (size_t count = 0;; count++) {
        char *end;
        uint8_t byte = strtoul(hex, &end, 16);
        if (end == hex)
            return count;
        arrput(*code, byte);
        hex = end;
    }
}
