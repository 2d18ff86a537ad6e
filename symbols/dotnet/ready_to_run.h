// The methods that .NET has precompiled into an assembly (the ReadyToRun format).
#pragma once

#include "symbols/dotnet/pe_file.h"
#include "symbols/table/symbol_table.h"

// Adds a symbol for each method, at its RVA. False if `file` is not such an assembly.
bool ready_to_run_add(struct symbol_table_builder *builder, struct pe_file *file);
