#include "sampler/runtime/php/leaf.h"

#include "base/hash.h"
#include "sampler/unwind/registers.h"

static constexpr size_t KNOWN_FUNCTIONS_MAX = 2048;

struct php_known_function {
    struct php_oplines oplines;
    struct php_function function;
};

void php_leaf_cache_deinit(struct php_leaf_cache *cache)
{
    arrfree(cache->functions);
}

size_t php_leaf_cache_get_size(const struct php_leaf_cache *cache)
{
    return arrcap(cache->functions) * sizeof *cache->functions;
}

static run_address get_frame_register(const struct unwind_input *input)
{
    return unwind_input_get_register(input, input->machine == MACHINE_AARCH64 ? 27 : 14);
}

static run_address get_opline_register(const struct unwind_input *input)
{
    return unwind_input_get_register(input, input->machine == MACHINE_AARCH64 ? 28 : 15);
}

uint32_t php_leaf_find_line(struct php_leaf_cache *cache, struct runtime_target *target,
                            const struct unwind_input *input, const struct php_function *function,
                            struct php_oplines oplines)
{
    run_address opline = get_opline_register(input);
    if (!php_oplines_contain(oplines, opline))
        return 0;
    identity key =
        identity_join(php_function_get_identity(function) + oplines.count, opline - oplines.start);
    struct php_cached_line *cached = &cache->lines[key % countof(cache->lines)];
    if (!cached->line || cached->key != key >> 32) {
        uint32_t line = runtime_target_read_u32(target, opline + PHP_OPLINE_LINE);
        *cached =
            (struct php_cached_line){key >> 32, php_function_has_line(function, line) ? line : 0};
    }
    return cached->line;
}

static uint64_t get_word(struct bytes structure, size_t offset)
{
    struct bytes field = bytes_from(structure, offset);
    return bytes_u64(&field);
}

static struct php_string read_string_hash(struct runtime_target *target, run_address address)
{
    return (struct php_string){
        address, address ? runtime_target_read_u64(target, address + PHP_STRING_HASH) : 0};
}

// The command line has one request, and a function in opcache's shared memory outlives requests.
static bool is_permanent(const struct runtime_target *target, uint32_t flags)
{
    constexpr uint32_t ZEND_ACC_IMMUTABLE = 1 << 7;
    const char *name = basename(target->path);
    return flags & ZEND_ACC_IMMUTABLE ||
           (strncmp(name, "php", strlen("php")) == 0 && !strchr(name, '-'));
}

// The frame has probably been reused since the sample, but what is read of its function is true.
static bool read_function(struct runtime_target *target, const struct php_layout *layout,
                          run_address frame, struct php_known_function *known)
{
    constexpr uint8_t ZEND_USER_FUNCTION = 2;
    uint8_t copy[UINT8_MAX + 16] = {};
    struct bytes bytes = bytes_of(copy, layout->file + 16);
    run_address address = runtime_target_read_u64(target, frame + PHP_FRAME_FUNCTION);
    if (!address || !runtime_target_read(target, address, copy, bytes.size) ||
        copy[0] != ZEND_USER_FUNCTION || !get_word(bytes, PHP_FUNCTION_NAME) ||
        !is_permanent(target, get_word(bytes, 0) >> 32))
        return false;
    run_address scope = get_word(bytes, PHP_FUNCTION_SCOPE);
    uint64_t line_range = get_word(bytes, layout->file + 8);
    *known = (struct php_known_function){
        {get_word(bytes, layout->oplines), (uint32_t)get_word(bytes, layout->opline_count)},
        {.name = read_string_hash(target, get_word(bytes, PHP_FUNCTION_NAME)),
         .class_name = read_string_hash(
             target, scope ? runtime_target_read_u64(target, scope + PHP_CLASS_NAME) : 0),
         .file = read_string_hash(target, get_word(bytes, layout->file)),
         .first_line = (uint32_t)line_range,
         .last_line = line_range >> 32}};
    return true;
}

// The number of known functions whose oplines start at or before `address`.
static size_t count_preceding(const struct php_leaf_cache *cache, run_address address)
{
    size_t low = 0, high = arrlenu(cache->functions);
    while (low < high) {
        size_t middle = (low + high) / 2;
        if (cache->functions[middle].oplines.start <= address)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

static const struct php_known_function *find_function(const struct php_leaf_cache *cache,
                                                      run_address opline)
{
    size_t count = count_preceding(cache, opline);
    return count && php_oplines_contain(cache->functions[count - 1].oplines, opline)
               ? &cache->functions[count - 1]
               : nullptr;
}

bool php_leaf_find_frame(struct php_leaf_cache *cache, struct runtime_target *target,
                         const struct php_layout *layout, const struct unwind_input *input,
                         struct php_frame *frame)
{
    run_address opline = get_opline_register(input);
    struct php_known_function added;
    if (opline && !find_function(cache, opline) &&
        read_function(target, layout, get_frame_register(input), &added) &&
        !find_function(cache, added.oplines.start)) {
        if (arrlenu(cache->functions) == KNOWN_FUNCTIONS_MAX)
            arrclear(cache->functions);
        size_t index = count_preceding(cache, added.oplines.start);
        arrins(cache->functions, index, added);
    }
    const struct php_known_function *known = find_function(cache, opline);
    if (!known)
        return false;
    *frame = (struct php_frame){
        .kind = PHP_FRAME_USER,
        .line = php_leaf_find_line(cache, target, input, &known->function, known->oplines),
        .function = known->function};
    return true;
}
