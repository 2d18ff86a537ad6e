#!/usr/bin/env bash
# type-tags.sh [ROOT]: no struct, union or enum tag has two definitions in the product. It relies on
# clang-format, which keeps the opening brace on the line of the tag.
set -euo pipefail
cd "${1:-$(dirname "$0")/..}"

ATTRIBUTE='\[\[.*?\]\]|__attribute__\(\(.*?\)\)'
grep -rnoP --include='*.[ch]' \
    "//.*(*SKIP)(*FAIL)|\\b(struct|union|enum) (($ATTRIBUTE) )*\\K\\w+(?=( : [\\w ]+)? \\{)" \
    base symbols agg sampler ui | sort | awk -F : '
    $3 in first_definition {
        print $1 ":" $2 ": tag " $3 " is also defined at " first_definition[$3]
        duplicate_count++
        next
    }
    { first_definition[$3] = $1 ":" $2 }
    END { exit duplicate_count > 0 }' >&2
