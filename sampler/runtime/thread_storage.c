#include "sampler/runtime/thread_storage.h"

#include "base/hash.h"
#include "sampler/collector/maps/maps.h"
#include "symbols/elf/symtab.h"
#include "symbols/object.h"

#include <sys/syscall.h>

struct thread_storage_abi {
    uint32_t module_relocation, offset_relocation, descriptor_relocation;
    int32_t glibc_dtv_offset, musl_dtv_offset, musl_keys_offset; // From the thread pointer.
    uint32_t robust_list_offset;                                 // In glibc's struct pthread.
    bool is_tls_above; // TLS is above the thread pointer, and struct pthread is below it.
};

static const struct thread_storage_abi *get_abi(const struct runtime_target *target)
{
    static const struct thread_storage_abi X86_64 = {
        R_X86_64_DTPMOD64, R_X86_64_TPOFF64, R_X86_64_TLSDESC, 8, 8, 0x80, 0x2e0, false};
    static const struct thread_storage_abi AARCH64 = {
        R_AARCH64_TLS_DTPMOD, R_AARCH64_TLS_TPREL, R_AARCH64_TLSDESC, 0, -8, -88, 0xe0, true};
    return target->machine == MACHINE_AARCH64 ? &AARCH64 : &X86_64;
}

// Opens the file that is mapped at `address`. `load_bias` is a run_address less its elf_address.
static bool open_mapped_file(const struct runtime_target *target, run_address address,
                             struct elf_file *file, uint64_t *load_bias)
{
    const struct mapping *code = target->maps ? maps_find(target->maps, address) : nullptr;
    elf_address start;
    if (!code || !code->object || !maps_find_elf_start(code, &start))
        return false;
    *load_bias = code->start - start;
    return elf_file_init(file, object_open(code->object));
}

// glibc's soname has a version. That of musl has none, except on Alpine.
static bool is_linked_with_musl(struct elf_file *file)
{
    struct bytes names = elf_file_bytes_of(file, ".dynstr");
    return names.size && (memmem(names.data, names.size, "libc.so", sizeof "libc.so") ||
                          memmem(names.data, names.size, "libc.musl-", strlen("libc.musl-")));
}

static void bind_module(const struct thread_storage_abi *abi, bool is_musl, uint64_t module_id,
                        struct capture_binding *binding)
{
    binding->lookup = CAPTURE_LOOKUP_DYNAMIC_TLS;
    binding->vector_offset = is_musl ? abi->musl_dtv_offset : abi->glibc_dtv_offset;
    binding->module_offset = (uint32_t)module_id * (is_musl ? 8 : 16);
}

static void bind_static_block(uint64_t block_offset, struct capture_binding *binding)
{
    binding->lookup = CAPTURE_LOOKUP_STATIC_TLS;
    binding->tls_offset = (int64_t)((uint64_t)binding->tls_offset + block_offset);
}

// The executable's block is next to the thread pointer.
static bool bind_executable(const struct thread_storage_abi *abi, struct elf_file *file,
                            struct capture_binding *binding)
{
    constexpr uint64_t CONTROL_BLOCK_SIZE = 16;
    GElf_Phdr header;
    for (int i = 0; gelf_getphdr(file->elf, i, &header); i++) {
        if (header.p_type != PT_TLS)
            continue;
        uint64_t mask = MAX(header.p_align, 1) - 1;
        bind_static_block(abi->is_tls_above
                              ? CONTROL_BLOCK_SIZE + ((header.p_vaddr - CONTROL_BLOCK_SIZE) & mask)
                              : -(header.p_memsz + (-(header.p_vaddr + header.p_memsz) & mask)),
                          binding);
        return true;
    }
    return false;
}

// Uses what the dynamic linker has stored at `slot` for the variable at `variable_offset`.
static bool bind_relocation(struct runtime_target *target, uint32_t type, run_address slot,
                            uint64_t variable_offset, bool is_musl, struct capture_binding *binding)
{
    constexpr uint64_t STATIC_OFFSET_MAX = 1 << 21; // The addresses of the heap are higher.
    const struct thread_storage_abi *abi = get_abi(target);
    uint64_t value = runtime_target_read_u64(target, slot);
    if (!value)
        return false;
    bool is_dynamic = type == abi->module_relocation;
    if (type == abi->descriptor_relocation) { // A function, then an offset or a tls_index pointer.
        value = runtime_target_read_u64(target, slot + sizeof value);
        is_dynamic = value + STATIC_OFFSET_MAX > 2 * STATIC_OFFSET_MAX;
        value = is_dynamic ? runtime_target_read_u64(target, value) : value;
    }
    if (is_dynamic)
        bind_module(abi, is_musl, value, binding);
    else
        bind_static_block(value - variable_offset, binding);
    return value;
}

// Any relocation for one of the library's own variables locates its block.
static bool bind_library(struct runtime_target *target, struct elf_file *file, uint64_t load_bias,
                         struct capture_binding *binding)
{
    const struct thread_storage_abi *abi = get_abi(target);
    struct elf_section section;
    struct symtab symtab;
    if (!elf_file_find_type(file, SHT_DYNSYM, &section) || !symtab_init(&symtab, file, &section))
        return false;
    for (section = (struct elf_section){}; elf_file_next(file, &section);) {
        Elf_Data *data =
            section.header.sh_type == SHT_RELA ? elf_file_data(file, &section) : nullptr;
        GElf_Rela relocation;
        for (int i = 0; data && gelf_getrela(data, i, &relocation); i++) {
            uint32_t type = GELF_R_TYPE(relocation.r_info), index = GELF_R_SYM(relocation.r_info);
            GElf_Sym symbol = {};
            if ((type == abi->module_relocation || type == abi->offset_relocation ||
                 type == abi->descriptor_relocation) &&
                (!index || (gelf_getsym(symtab.symbols, (int)index, &symbol) &&
                            symbol.st_shndx != SHN_UNDEF)))
                return bind_relocation(target, type, load_bias + relocation.r_offset,
                                       symbol.st_value + (uint64_t)relocation.r_addend,
                                       is_linked_with_musl(file), binding);
        }
    }
    return false;
}

static bool choose_lookup(struct runtime_target *target, struct capture_binding *binding)
{
    const struct capture_descriptor *descriptor = &binding->descriptor;
    binding->lookup = CAPTURE_LOOKUP_ADDRESS;
    if (descriptor->root_kind == CAPTURE_ROOT_ADDRESS)
        return true;
    if (descriptor->root_kind == CAPTURE_ROOT_THREAD_POINTER) {
        bind_static_block(descriptor->root, binding);
        return true;
    }
    AUTO_ELF struct elf_file file = {};
    uint64_t load_bias;
    if (!open_mapped_file(target, target->code.start, &file, &load_bias))
        return false;
    if (descriptor->root_kind == CAPTURE_ROOT_KEY) {
        binding->lookup =
            is_linked_with_musl(&file) ? CAPTURE_LOOKUP_MUSL_KEY : CAPTURE_LOOKUP_GLIBC_KEY;
        binding->vector_offset = get_abi(target)->musl_keys_offset;
        return true;
    }
    binding->tls_offset = (int64_t)(descriptor->root - 1);
    return file.header.e_type == ET_EXEC || elf_file_has(&file, ".interp")
               ? bind_executable(get_abi(target), &file, binding)
               : bind_library(target, &file, load_bias, binding);
}

bool thread_storage_bind(struct runtime_target *target, struct capture_binding *binding)
{
    if (!choose_lookup(target, binding))
        return false;
    binding->hash = (uint32_t)XXH3_64bits(binding, offsetof(struct capture_binding, hash));
    return true;
}

// glibc 2.34 and later export it for debuggers. Returns 0 otherwise.
static uint32_t read_pthread_size(struct runtime_target *target)
{
    static const char NAME[] = "_thread_db_sizeof_pthread";
    AUTO_ARRAY struct mapping_event *files = maps_list_files(target->maps);
    size_t index = 0;
    while (index < arrlenu(files) && !strstr(files[index].path, "/libc.so.6"))
        index++;
    AUTO_ELF struct elf_file file = {};
    uint64_t load_bias;
    struct elf_section section;
    struct symtab symtab;
    if (index == arrlenu(files) ||
        !open_mapped_file(target, files[index].start, &file, &load_bias) ||
        !elf_file_find_type(&file, SHT_DYNSYM, &section) || !symtab_init(&symtab, &file, &section))
        return 0;
    GElf_Sym symbol;
    const char *name;
    for (size_t i = 0, length; symtab_get(&symtab, i, &symbol, &name, &length); i++)
        if (length == strlen(NAME) && memcmp(name, NAME, length) == 0)
            return runtime_target_read_u32(target, load_bias + symbol.st_value);
    return 0;
}

// The kernel gives a thread's robust list to others, but its thread pointer only to a tracer.
static struct capture_thread find_thread(struct runtime_target *target,
                                         const struct capture_binding *binding, pid_t tid)
{
    const struct thread_storage_abi *abi = get_abi(target);
    struct capture_thread thread = {.is_main = tid == target->pid};
    size_t length;
    if (binding->descriptor.root_kind == CAPTURE_ROOT_ADDRESS ||
        syscall(SYS_get_robust_list, tid, &thread.robust_list, &length) < 0 ||
        !thread.robust_list || binding->lookup == CAPTURE_LOOKUP_GLIBC_KEY)
        return thread;
    run_address pthread = thread.robust_list - abi->robust_list_offset;
    if (abi->is_tls_above) {
        uint32_t size = read_pthread_size(target);
        thread.thread_pointer = size ? pthread + size : 0;
    } else if (runtime_target_read_u64(target, pthread) == pthread) {
        thread.thread_pointer = pthread;
    }
    return thread;
}

static bool read_target_memory(struct capture_walk *walk, uint64_t address, void *out,
                               uint32_t size)
{
    return runtime_target_read(((struct thread_storage_walk *)walk)->target, address, out, size);
}

struct bytes thread_storage_capture(struct thread_storage_walk *walk, struct runtime_target *target,
                                    const struct capture_binding *binding, pid_t tid)
{
    walk->target = target;
    walk->walk.binding = *binding;
    struct capture_thread thread = find_thread(target, binding, tid);
    capture_walk_begin(&walk->walk, read_target_memory, nullptr, &thread);
    while (capture_walk_step(&walk->walk, read_target_memory, nullptr))
        continue;
    return bytes_of(&walk->walk.header, capture_walk_get_size(&walk->walk));
}
