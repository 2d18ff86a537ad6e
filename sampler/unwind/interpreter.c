#include "sampler/unwind/interpreter.h"

#include "base/alloc.h"
#include "sampler/unwind/tables.h"

#include <libunwind.h>

// libunwind exports this for remote unwinders, but no header declares it.
#define search_unwind_table UNW_OBJ(dwarf_search_unwind_table)
int search_unwind_table(unw_addr_space_t space, unw_word_t ip, unw_dyn_info_t *table,
                        unw_proc_info_t *info, int need_unwind_info, void *argument);

// Every byte of a table costs one read, so this also ends an expression that loops.
static constexpr unsigned READ_COUNT_MAX = 20000;

struct interpreter_context {
    const struct unwind_tables *tables;
    const struct unwind_cursor *cursor;
    run_address address;
    uint64_t bias; // From the tables' addresses to the task's.
    unsigned read_count;
};

static bool describe_index(const struct interpreter_context *step, unw_dyn_info_t *table)
{
    const struct eh_frame_section *index = &step->tables->index_section;
    struct bytes entries = eh_frame_get_index_entries(index);
    if (!entries.size)
        return false;
    run_address address = index->address + step->bias;
    *table = (unw_dyn_info_t){
        .start_ip = step->address,
        .end_ip = step->address + 1,
        .format = UNW_INFO_FORMAT_REMOTE_TABLE,
        .u.rti = {.segbase = address,
                  .table_data = address + (entries.data - index->bytes.data),
                  .table_len = entries.size / sizeof(unw_word_t)},
    };
    return true;
}

// Any error but UNW_ENOINFO keeps libunwind from guessing.
static int find_procedure(unw_addr_space_t space, unw_word_t ip, unw_proc_info_t *info,
                          int need_unwind_info, void *argument)
{
    const struct interpreter_context *step = argument;
    unw_dyn_info_t table;
    if (ip != step->address || !describe_index(step, &table) ||
        search_unwind_table(space, ip, &table, info, need_unwind_info, argument) < 0)
        return -UNW_EINVAL;
    return 0;
}

// Fills in the bytes that the word at `address` shares with a section.
static void copy_from_section(const struct eh_frame_section *section, elf_address address,
                              unw_word_t *word)
{
    for (size_t i = 0; i < sizeof *word; i++)
        if (address + i - section->address < section->bytes.size)
            ((uint8_t *)word)[i] = section->bytes.data[address + i - section->address];
}

// The rest of the image reads as zeros: libunwind reads code and personality routines, needs
// neither, and misbehaves if the read fails.
static int read_memory(unw_addr_space_t, unw_word_t address, unw_word_t *value, int write,
                       void *argument)
{
    struct interpreter_context *step = argument;
    if (write || ++step->read_count > READ_COUNT_MAX)
        return -UNW_EINVAL;
    if (cursor_read_word(step->cursor, address, value))
        return 0;
    copy_from_section(&step->tables->eh_frame_section, address - step->bias, value);
    copy_from_section(&step->tables->index_section, address - step->bias, value);
    return address - step->bias < step->tables->end ? 0 : -UNW_EINVAL;
}

static int read_register(unw_addr_space_t, unw_regnum_t index, unw_word_t *value, int write,
                         void *argument)
{
    const struct interpreter_context *step = argument;
    const struct unwind_cursor *cursor = step->cursor;
    if (write || index < 0 || index > cursor->abi->pc || !cursor_has_register(cursor, index))
        return -UNW_EBADREG;
    *value = index == cursor->abi->pc ? step->address : cursor->registers[index];
    return 0;
}

static int reject_float_access(unw_addr_space_t, unw_regnum_t, unw_fpreg_t *, int, void *)
{
    return -UNW_EBADREG;
}

static int reject_dynamic_info(unw_addr_space_t, unw_word_t *, void *)
{
    return -UNW_ENOINFO;
}

static void release_procedure(unw_addr_space_t, unw_proc_info_t *, void *)
{
}

struct unw_addr_space *interpreter_create(void)
{
    unw_accessors_t accessors = {
        .find_proc_info = find_procedure,
        .put_unwind_info = release_procedure,
        .get_dyn_info_list_addr = reject_dynamic_info,
        .access_mem = read_memory,
        .access_reg = read_register,
        .access_fpreg = reject_float_access,
    };

    // Caching stays off: libunwind's cache is keyed by address alone, and this serves many
    // processes.
    unw_addr_space_t interpreter = unw_create_addr_space(&accessors, 0);
    if (!interpreter)
        alloc_abort(sizeof accessors);
    return interpreter;
}

void interpreter_destroy(struct unw_addr_space *interpreter)
{
    unw_destroy_addr_space(interpreter);
}

bool interpreter_step(struct unw_addr_space *interpreter, const struct unwind_tables *tables,
                      run_address address, elf_address file_address, struct unwind_cursor *cursor)
{
    const struct unwind_abi *abi = cursor->abi;
    struct interpreter_context step = {tables, cursor, address, .bias = address - file_address};
    unw_cursor_t frame;
    unw_word_t pc, sp, value;
    if (abi->machine != MACHINE_NATIVE || unw_init_remote(&frame, interpreter, &step) < 0 ||
        unw_step(&frame) <= 0 || unw_get_reg(&frame, UNW_REG_IP, &pc) < 0 ||
        unw_get_reg(&frame, UNW_REG_SP, &sp) < 0)
        return false;

    struct unwind_cursor caller = *cursor;
    caller.known = 0;
    for (int index = 0; index < abi->pc; index++)
        if (unw_get_reg(&frame, index, &value) == 0)
            cursor_set_register(&caller, index, value);
    cursor_set_register(&caller, abi->pc, pc);
    cursor_set_register(&caller, abi->sp, sp);
    *cursor = caller;
    return true;
}
