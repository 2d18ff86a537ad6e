#include "sampler/runtime/v8/locator.h"

static constexpr nanos SEARCH_INTERVAL_MIN = 10 * MILLISECOND;
static constexpr nanos SEARCH_INTERVAL_MAX = 4 * SECOND;
static constexpr nanos UNVERIFIED_SITE_LIFETIME = SECOND;
static constexpr size_t CODE_CACHE_SIZE_MAX = 3 * MIB;
static constexpr size_t FUNCTION_CACHE_SIZE_MAX = 5 * MIB;
static constexpr size_t SITE_COUNT_MAX = 16384;

void v8_locator_init(struct v8_locator *locator, struct runtime_target *target,
                     const struct v8_layout *layout)
{
    *locator = (struct v8_locator){.functions.heap = &locator->heap,
                                   .codes.functions = &locator->functions};
    v8_heap_init(&locator->heap, target, layout);
    v8_builtins_init(&locator->builtins, &locator->heap);
}

static void clear_sites(struct v8_locator *locator)
{
    identity_table_deinit(&locator->site_ids);
    arrfree(locator->sites);
}

// With all that refers to them.
static void clear_functions(struct v8_locator *locator)
{
    v8_code_cache_clear(&locator->codes);
    v8_builtins_clear(&locator->builtins);
    v8_functions_clear(&locator->functions);
}

void v8_locator_deinit(struct v8_locator *locator)
{
    clear_sites(locator);
    clear_functions(locator);
}

size_t v8_locator_get_size(const struct v8_locator *locator)
{
    return v8_functions_get_size(&locator->functions) + v8_code_cache_get_size(&locator->codes) +
           v8_builtins_get_size(&locator->builtins) + identity_table_bytes(&locator->site_ids) +
           arrcap(locator->sites) * sizeof *locator->sites;
}

void v8_locator_trim(struct v8_locator *locator)
{
    if (arrlenu(locator->sites) >= SITE_COUNT_MAX)
        clear_sites(locator);
    if (v8_code_cache_get_size(&locator->codes) > CODE_CACHE_SIZE_MAX)
        v8_code_cache_clear(&locator->codes);
    if (v8_functions_get_size(&locator->functions) > FUNCTION_CACHE_SIZE_MAX)
        clear_functions(locator);
}

static struct v8_code *search_chunk(struct v8_locator *locator, struct v8_chunk *chunk,
                                    run_address address, nanos time)
{
    chunk->builtins_start =
        v8_builtins_find_copy(&locator->builtins, locator->heap.target, chunk->start);
    struct v8_code *code = chunk->builtins_start
                               ? nullptr
                               : v8_code_cache_load_machine_code(&locator->codes, address, time);
    chunk->search_time = time;
    chunk->search_interval =
        code ? 0 : MIN(MAX(2 * chunk->search_interval, SEARCH_INTERVAL_MIN), SEARCH_INTERVAL_MAX);
    chunk->has_wasm &= !code && !chunk->builtins_start;
    return code;
}

struct v8_location v8_locator_locate(struct v8_locator *locator, run_address address,
                                     v8_value closure, nanos time)
{
    if (runtime_range_contains(locator->builtins.code, address))
        return (struct v8_location){.builtins_start = locator->builtins.code.start};
    if (runtime_range_contains(locator->heap.target->code, address))
        return (struct v8_location){};
    struct v8_code *code = v8_code_cache_find(&locator->codes, address, closure, time);
    if (code && code->kind != V8_CODE_BYTECODE)
        return (struct v8_location){.code = code};

    struct v8_chunk *chunk = &locator->chunks[address / V8_CHUNK_SIZE % countof(locator->chunks)];
    if (chunk->start != (address & -V8_CHUNK_SIZE))
        *chunk = (struct v8_chunk){.start = address & -V8_CHUNK_SIZE};
    bool is_due = (uint64_t)time - chunk->search_time >= (uint64_t)chunk->search_interval;
    code = is_due ? search_chunk(locator, chunk, address, time) : nullptr;
    if (code)
        return (struct v8_location){.code = code};
    return chunk->builtins_start ? (struct v8_location){.builtins_start = chunk->builtins_start}
                                 : (struct v8_location){.chunk = chunk};
}

struct v8_site *v8_locator_get_site(struct v8_locator *locator, struct v8_location location,
                                    run_address pc, nanos time)
{
    // All copies of the builtins share their sites. Other code may be replaced at its address.
    identity key = location.builtins_start ? pc - location.builtins_start
                   : location.code         ? identity_join(location.code->fingerprint, pc)
                   : location.chunk        ? identity_join(time / UNVERIFIED_SITE_LIFETIME, pc)
                                           : pc;
    uint32_t id = identity_table_intern(&locator->site_ids, key);
    if (id == arrlenu(locator->sites)) {
        bool is_compiled = location.code || (location.chunk && location.chunk->has_wasm);
        arrput(locator->sites, ((struct v8_site){.rule = v8_frame_rule_infer(locator->heap.target,
                                                                             pc, !is_compiled)}));
    }
    return &locator->sites[id];
}
