// Decodes .NET signatures (ECMA-335, partition II, section 23.2), with ReadyToRun's extensions.
// A signature that is damaged or unsupported sets `failed` in its reader.
#pragma once

#include "symbols/dotnet/metadata.h"

// The parameter types of a row of METADATA_METHOD_DEF, as "int, Span`1<char>". To free.
[[nodiscard]] char *signature_format_parameters(const struct metadata *metadata, uint32_t row);

// Reads ReadyToRun's signature of an instantiated generic method. Returns the method's row in
// METADATA_METHOD_DEF, or 0 if another assembly defines it.
uint32_t signature_read_instance(struct bytes *bytes);
