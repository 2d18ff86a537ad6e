// Decodes a pprof file one message at a time, so that memory use does not grow with its samples.
// The first error sets the import's error and `has_failed`, after which calls return nothing.
#pragma once

#include "agg/formats/import/import.h"
#include "agg/formats/pprof/label_keys.h"
#include "base/arena.h"
#include "base/bytes.h"
#include "pprof.pb-c.h"

// The numbers of the repeated fields of Profile that can be large.
enum decoder_field : uint8_t {
    DECODER_SAMPLES = 2,
    DECODER_MAPPINGS,
    DECODER_LOCATIONS,
    DECODER_FUNCTIONS,
    DECODER_STRINGS,
};

struct decoder {
    struct import *import;
    struct bytes content;
    Pprof__Profile *header; // All the other fields.
    bool has_failed;

    struct decoded_string *strings;
    struct arena header_arena, message_arena;
    uint64_t budget;
};

// Reads the header and the strings. Call decoder_deinit even if it fails.
[[nodiscard]] bool decoder_init(struct decoder *decoder, struct import *import,
                                struct bytes content);
void decoder_deinit(struct decoder *decoder);

// The next message of field `number` in `rest`, which starts as `content`. Valid until the next
// call.
const void *decoder_read_message(struct decoder *decoder, struct bytes *rest,
                                 enum decoder_field number);

const char *decoder_get_string(struct decoder *decoder, int64_t index); // "" on an error.
enum pprof_key decoder_get_key(struct decoder *decoder, int64_t index); // Or PPROF_KEY_COUNT.

// Charges one use of a name or a stack. See IMPORT_BUDGET_PER_BYTE.
bool decoder_charge_budget(struct decoder *decoder, uint64_t amount);

// Both return false.
bool decoder_fail_corrupt(struct decoder *decoder, const char *defect);
bool decoder_fail_limit(struct decoder *decoder, uint64_t limit, const char *unit);

// False if `prefix` cannot start a pprof file. It is always true for up to 17 MiB.
bool decoder_is_valid_prefix(struct bytes prefix);
