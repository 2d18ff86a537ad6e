#include "sampler/unwind/live_code.h"

#include "base/alloc.h"
#include "base/procfs/memory.h"
#include "sampler/collector/maps/maps.h"
#include "sampler/unwind/inference.h"

static constexpr int ENTRY_BITS = 12;
static constexpr nanos VALIDATION_INTERVAL = SECOND;
static constexpr size_t FINGERPRINT_SIZE = 64;

struct live_code_entry {
    run_address pc;
    nanos validation_time;
    uint64_t fingerprint; // Of the bytes from `pc` on.
    pid_t pid;
    bool is_interrupted, follows_call, has_rule;
    struct unwind_rule rule;
};

static void close_memory(struct live_code *code)
{
    if (code->pid && code->memory >= 0)
        close(code->memory);
}

void live_code_deinit(struct live_code *code)
{
    close_memory(code);
    free(code->entries);
}

// A descriptor stays with the address space that an exec replaces, which also changes the version.
static int get_memory(struct live_code *code, const struct unwind_input *input)
{
    uint64_t maps_version = maps_get_version(input->maps);
    if (code->pid != input->pid || code->maps_version != maps_version) {
        close_memory(code);
        code->pid = input->pid;
        code->maps_version = maps_version;
        code->memory = code->open_memory(input->pid, input->tid);
        if (code->memory < 0)
            code->memory = code->open_memory(input->pid, input->pid);
    }
    return code->memory;
}

static struct live_code_entry *get_entry(struct live_code *code, const struct unwind_input *input,
                                         run_address pc, bool is_interrupted)
{
    if (!code->open_memory || input->pid <= 0)
        return nullptr;
    if (!code->entries)
        code->entries = ALLOC_ARRAY(struct live_code_entry, 1 << ENTRY_BITS);
    uint64_t hash = (pc + ((uint64_t)input->pid << 32)) * 0x9e3779b97f4a7c15;
    struct live_code_entry *entry = &code->entries[hash >> (64 - ENTRY_BITS)];
    bool is_cached =
        entry->pc == pc && entry->pid == input->pid && entry->is_interrupted == is_interrupted;
    if (is_cached && input->time - entry->validation_time < VALIDATION_INTERVAL)
        return entry;

    int memory = get_memory(code, input);
    uint8_t bytes[FINGERPRINT_SIZE];
    size_t size = procfs_read_memory(memory, pc, bytes, sizeof bytes);
    uint64_t fingerprint = XXH3_64bits(bytes, size);
    // The last samples of a process are unwound after it has exited.
    if (!is_cached || (size && entry->fingerprint != fingerprint))
        *entry = (struct live_code_entry){
            .pc = pc,
            .fingerprint = fingerprint,
            .pid = input->pid,
            .is_interrupted = is_interrupted,
            .follows_call =
                !is_interrupted &&
                code_read_call_at(memory, pc, abi_find(input->machine, input->is_32_bit)).is_call,
            .has_rule = !size,
        };
    entry->validation_time = input->time;
    return entry;
}

struct unwind_rule live_code_infer_rule(struct live_code *code, const struct unwind_input *input,
                                        run_address pc, bool is_interrupted, bool is_generated)
{
    struct live_code_entry *entry = get_entry(code, input, pc, is_interrupted);
    if (!entry)
        return (struct unwind_rule){.kind = RULE_NONE};
    if (!entry->has_rule)
        entry->rule = inference_find_rule(&(struct inference_request){
            get_memory(code, input), abi_find(input->machine, input->is_32_bit), pc, is_interrupted,
            is_generated});
    entry->has_rule = true;
    return entry->rule;
}

bool live_code_follows_call(struct live_code *code, const struct unwind_input *input,
                            run_address return_address)
{
    const struct live_code_entry *entry = get_entry(code, input, return_address, false);
    return entry && entry->follows_call;
}
