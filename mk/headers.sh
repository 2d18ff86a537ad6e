#!/usr/bin/env bash
# headers.sh ROOT COMPILER [FLAG...]: each header of the product compiles on its own, and all of
# them compile in one translation unit. A *.bpf.h is a part of the BPF program, and not a header.
set -euo pipefail
cd "$1"
compiler=("${@:2}")
mapfile -t headers < <(find base symbols agg sampler ui -name '*.h' ! -name '*.bpf.h' | sort)

compile_headers() {
    printf '#include "%s"\n' "$@" | "${compiler[@]}" -fsyntax-only -x c -
}

status=0
for header in "${headers[@]}"; do
    if ! compile_headers "$header"; then
        echo "$header does not compile on its own" >&2
        status=1
    fi
done
if ! compile_headers "${headers[@]}"; then
    echo "the headers do not compile in one translation unit" >&2
    status=1
fi
exit $status
