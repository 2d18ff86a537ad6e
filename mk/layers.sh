#!/usr/bin/env bash
# layers.sh [ROOT]: a layer includes only from itself and the layers below it, by a path from the
# root, and only one file includes curses.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"
LAYERS=(ui sampler agg symbols base)

status=0
upper_layers='tests|mk'
for layer in "${LAYERS[@]}"; do
    if grep -rnE "^#include \"($upper_layers)/" "$layer" >&2; then
        echo "$layer/ includes from a layer above it" >&2
        status=1
    fi
    upper_layers+="|$layer"
done

# A relative path would evade the check above and include-cycles.sh. protoc generates *.pb-c.h.
if grep -rnE '^#include "([^/]*\.h"|[^"]*\./)' "${LAYERS[@]}" | grep -v '\.pb-c\.h"' >&2; then
    echo "include paths must start at the repository root" >&2
    status=1
fi

mapfile -t curses_users < <(grep -rlE '^#include <(ncursesw/)?n?curses\.h>' "${LAYERS[@]}")
if ((${#curses_users[@]} > 1)); then
    echo "more than one file includes curses: ${curses_users[*]}" >&2
    status=1
fi
exit $status
