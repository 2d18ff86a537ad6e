// Any bytes are a perf map and a jitdump, and all the code that they describe can be looked up.
#include "symbols/jit/formats.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct bytes bytes = bytes_of(data, size);
    struct code_map map = {0};
    struct jitdump dump = {0};
    size_t invalid_count = 0;
    jitdump_parse(&dump, &map, bytes, 0, size, INT64_MAX);
    perf_map_parse(&map, bytes, 0, &invalid_count);
    for (size_t i = 0; i < arrlenu(map.codes); i++) {
        const struct code_map_entry *code = &map.codes[i];
        if (code->code_offset && code->code_offset + code->size > size)
            abort();
        code_map_find_offset(&map, code_map_get_offset(&map, code->start, code->start_time));
        struct lookup_source source;
        jitdump_find_source(&dump, bytes_from(bytes, code->lines_offset), code->size / 2, &source);
    }
    code_map_shrink(&map, code_map_get_size(&map) / 2);
    code_map_deinit(&map);
    return 0;
}
