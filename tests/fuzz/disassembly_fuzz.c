// The first byte picks the syntax, and 32-bit code where the build decodes it. The rest is code.
#include "symbols/disassembly/disassembler.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes code = bytes_of(data, size);
    uint8_t choice = bytes_u8(&code);
    struct error error;
    struct disassembler *disassembler =
        disassembler_create(choice & 1 ? MACHINE_I386 : MACHINE_NATIVE,
                            choice & 2 ? DISASSEMBLER_INTEL : DISASSEMBLER_ATT, &error);
    for (struct instruction_text text; disassembler && code.size;)
        disassembler_next(disassembler, &code, size - code.size, &text);
    disassembler_destroy(disassembler);
    return 0;
}
