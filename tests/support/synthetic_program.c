#include "tests/support/synthetic_program.h"

#include "base/alloc.h"

#include <dwarf.h>
#include <elf.h>

enum { NAMES = 0x400, INDEX = 0x800, FRAMES = 0x3000 };

static const char names[] = "\0.shstrtab\0.eh_frame_hdr\0.eh_frame";

struct writer {
    uint8_t *image;
    uint32_t at;
};

static void put(struct writer *writer, struct bytes bytes)
{
    if (bytes.size)
        memcpy(writer->image + writer->at, bytes.data, bytes.size);
    writer->at += bytes.size;
}

static void put_u32(struct writer *writer, uint32_t value)
{
    put(writer, bytes_of(&value, sizeof value));
}

static void put_common_entry(struct writer *frames, enum machine machine)
{
    enum { POINTER = DW_EH_PE_pcrel | DW_EH_PE_sdata4, MINUS_ONE = 0x7f };
    struct bytes x86 = BYTES(1, 'z', 'R', 0, 1, MINUS_ONE, 16, 1, POINTER, DW_CFA_def_cfa, 7, 8,
                             DW_CFA_offset | 16, 8);
    struct bytes arm = BYTES(1, 'z', 'R', 0, 1, MINUS_ONE, 30, 1, POINTER, DW_CFA_def_cfa, 31, 0);
    struct bytes body = machine == MACHINE_AARCH64 ? arm : x86;
    put_u32(frames, 4 + body.size);
    put_u32(frames, 0);
    put(frames, body);
}

static void put_function_entry(struct writer *frames, uint32_t start, struct bytes table)
{
    put_u32(frames, 13 + table.size);
    put_u32(frames, frames->at - FRAMES);
    put_u32(frames, start - frames->at);
    put_u32(frames, PROGRAM_FUNCTION_SIZE);
    put(frames, (struct bytes)BYTES(0));
    put(frames, table);
}

static void put_headers(uint8_t *image, enum machine machine, uint32_t entry, uint32_t index_end,
                        uint32_t frames_end)
{
    struct headers {
        Elf64_Ehdr file;
        Elf64_Phdr segments[2];
        Elf64_Shdr sections[4];
    } headers = {
        .file = {.e_ident = ELFMAG "\2\1\1",
                 .e_type = ET_DYN,
                 .e_machine = machine == MACHINE_AARCH64 ? EM_AARCH64 : EM_X86_64,
                 .e_version = EV_CURRENT,
                 .e_entry = entry,
                 .e_phoff = offsetof(struct headers, segments),
                 .e_shoff = offsetof(struct headers, sections),
                 .e_ehsize = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2,
                 .e_shentsize = sizeof(Elf64_Shdr),
                 .e_shnum = 4,
                 .e_shstrndx = 1},
        .segments = {{PT_LOAD, PF_R | PF_X, 0, 0, 0, PROGRAM_SIZE, PROGRAM_SIZE, 1},
                     {PT_GNU_EH_FRAME, PF_R, INDEX, INDEX, 0, index_end - INDEX, index_end - INDEX,
                      1}},
        .sections = {{0},
                     {1, SHT_STRTAB, 0, 0, NAMES, .sh_size = sizeof names},
                     {11, SHT_PROGBITS, SHF_ALLOC, INDEX, INDEX, .sh_size = index_end - INDEX},
                     {25, SHT_PROGBITS, SHF_ALLOC, FRAMES, FRAMES, .sh_size = frames_end - FRAMES}},
    };
    memcpy(image, &headers, sizeof headers);
    memcpy(image + NAMES, names, sizeof names);
}

void synthetic_program_init(struct synthetic_program *program, enum machine machine,
                            const struct synthetic_function *functions, size_t count)
{
    AUTO_FREE uint8_t *image = alloc_zeroed(1, PROGRAM_SIZE);
    struct writer frames = {image, FRAMES}, head = {image, INDEX}, index = {image, INDEX + 12};
    put_common_entry(&frames, machine);
    uint32_t start = 0;
    for (size_t i = 0; i < count; i++) {
        start = PROGRAM_TEXT + i * PROGRAM_FUNCTION_SIZE;
        put(&(struct writer){image, start}, functions[i].code);
        if (!functions[i].table.data)
            continue;
        put_u32(&index, start - INDEX);
        put_u32(&index, frames.at - INDEX);
        put_function_entry(&frames, start, functions[i].table);
    }
    put(&head, (struct bytes)BYTES(1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
                                   DW_EH_PE_datarel | DW_EH_PE_sdata4));
    put_u32(&head, FRAMES - head.at);
    put_u32(&head, (index.at - INDEX - 12) / 8);
    put_headers(image, machine, start, index.at, frames.at + 4);

    program->path = alloc_printf("%s/program-XXXXXX", getenv("TMPDIR") ?: "/tmp");
    program->descriptor = mkstemp(program->path);
    if (program->descriptor < 0 || write(program->descriptor, image, PROGRAM_SIZE) != PROGRAM_SIZE)
        abort();
}

void synthetic_program_deinit(struct synthetic_program *program)
{
    unlink(program->path);
    close(program->descriptor);
    free(program->path);
}
