// Loads an input into memory incrementally, decompressing gzip, within size limits.
#pragma once

#include "agg/sink.h"
#include "base/bytes.h"

constexpr size_t CONTENT_BYTES_MAX = 1024 * MIB;

// Beyond CONTENT_UNCHECKED_BYTES, gzip may expand at most CONTENT_RATIO_MAX times.
constexpr size_t CONTENT_UNCHECKED_BYTES = 32 * MIB;
constexpr int CONTENT_RATIO_MAX = 200;

struct content;

struct content *content_open(struct input *input, struct error *error); // Failures set `error`.
void content_close(struct content *content);

// Loads at least `size` more bytes, or all that remain. None remain in a cancelled input.
[[nodiscard]] bool content_load(struct content *content, size_t size);
bool content_has_ended(const struct content *content);
bool content_is_concatenated(const struct content *content); // It has several gzip members.

// The bytes that are loaded and not discarded. Valid until the next load or discard.
struct bytes content_get_bytes(const struct content *content);
void content_discard_prefix(struct content *content, size_t size);
