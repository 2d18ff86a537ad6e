#include "sampler/runtime/php/layout.h"

#include <string.h>

static const struct php_layout LAYOUTS[] = {
    {20190902, 488, 60, 64, 136},  // 7.4
    {20200930, 488, 68, 72, 144},  // 8.0
    {20210902, 488, 68, 72, 144},  // 8.1
    {20220829, 488, 80, 88, 152},  // 8.2
    {20230831, 488, 76, 80, 144},  // 8.3
    {20240924, 488, 96, 104, 168}, // 8.4
    {20250925, 512, 96, 104, 168}, // 8.5
};

// The start of a HashTable.
struct php_hash_table {
    uint64_t header[2];
    run_address buckets;
    uint32_t used_count, element_count;
};

// The start of a zend_module_entry.
struct php_module {
    uint32_t size, api;
    uint8_t is_debug, is_thread_safe;
    run_address pointers[9];
    run_address version;
};

// The first module is Core, which has PHP's own version.
enum php_detection php_layout_detect(struct runtime_target *target, run_address registry,
                                     const struct php_layout **layout)
{
    struct php_hash_table table;
    struct php_module core;
    if (!runtime_target_read(target, registry, &table, sizeof table) || !table.element_count ||
        !runtime_target_read(target, runtime_target_read_u64(target, table.buckets), &core,
                             sizeof core))
        return PHP_NOT_STARTED;
    for (size_t i = 0; i < countof(LAYOUTS) && !core.is_thread_safe; i++) {
        if (LAYOUTS[i].module_api == core.api) {
            *layout = &LAYOUTS[i];
            return PHP_SUPPORTED;
        }
    }
    char version[16] = "";
    runtime_target_read_some(target, core.version, version, sizeof version - 1);
    notices_post(target->notices, "php version",
                 "no php frames for PHP %s%s in %s: only 7.4 to 8.5 without ZTS are supported",
                 version, core.is_thread_safe ? " (ZTS)" : "", target->path);
    return PHP_UNSUPPORTED;
}
