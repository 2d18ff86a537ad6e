// Caches rules by (object, offset) for all processes, and the tables that they are decoded from.
// Both are evicted at `memory_limit`. It holds no reference to an object.
#pragma once

#include "sampler/unwind/code.h"
#include "sampler/unwind/rule.h"

struct unwind_rule_cache *rule_cache_create(size_t memory_limit);
void rule_cache_destroy(struct unwind_rule_cache *cache);

// The frames are in objects of kind OBJECT_FILE.
struct unwind_rule rule_cache_get_rule(struct unwind_rule_cache *cache, struct frame frame,
                                       const struct unwind_abi *abi);
struct unwind_call rule_cache_get_call(struct unwind_rule_cache *cache, struct frame caller,
                                       const struct unwind_abi *abi);
// These two cache the results of inference.h.
struct unwind_rule rule_cache_infer_rule(struct unwind_rule_cache *cache, struct frame frame,
                                         const struct unwind_abi *abi, bool is_interrupted);
bool rule_cache_never_returns(struct unwind_rule_cache *cache, struct frame frame,
                              const struct unwind_abi *abi);

// The tables of the frame's object, prepared for its ELF `address`, or nullptr if it has no such
// address. Valid until the next call on the cache.
const struct unwind_tables *rule_cache_get_tables(struct unwind_rule_cache *cache,
                                                  struct frame frame, const struct unwind_abi *abi,
                                                  elf_address *address);
