#!/usr/bin/env bash
# Call stacks of running programs, against what their source says that they are.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

FRAME='[^;]+'
# glibc's functions above main, of which some may have no name here.
COMPLETE_STACK="^stack_shapes;_start;($FRAME;)?$FRAME;main"
TRUNCATED='\[truncated\]'

# build_shapes [FLAGS...]
build_shapes() {
    require_sampling
    build_workload stack_shapes -fno-builtin "$@"
}

# profile_shape SHAPE [OPTIONS...]: writes ./folded, with user frames only.
profile_shape() {
    "$STACKTOP" -e cpu-clock:u -F 2000 --no-inline --format folded -o folded "${@:2}" \
        -- ./stack_shapes "$1" 300
}

# assert_percent REGEX MINIMUM [MAXIMUM]
assert_percent() {
    (assert_between "$(get_folded_percent folded "$1")" "$2" "${3:-100}" "the percentage of /$1/") ||
        fail "$(cut -c 1-300 folded | head -n 20)"
}

# assert_shape SHAPE REGEX: nearly all of its time is in such stacks below main.
assert_shape() {
    profile_shape "$1"
    assert_percent "$COMPLETE_STACK;$2" 90
}

test_callers_have_their_true_shares_by_default() {
    build_shapes
    "$STACKTOP" --format folded -o folded -- ./stack_shapes split 2000
    assert_percent "$COMPLETE_STACK;split;big" 72 78
    assert_percent "$COMPLETE_STACK;split;small" 22 28
    assert_percent "$COMPLETE_STACK" 99
}

test_main_has_all_the_time_at_every_refresh() {
    build_shapes
    spawn_process ./stack_shapes leaf 100000
    # shellcheck disable=SC2016 # The field is awk's.
    wait_until awk '{ exit $14 < 2 }' "/proc/$PID/stat"
    "$STACKTOP" -p "$PID" -e cpu-clock:u --stdio --format json -d 0.2 |
        jq -n 'limit(4; inputs | select(.events[0].samples > 20)) |
            .events[0].rows[] | select(.symbol == "main") | .total' >totals
    assert_equal "$(awk '$1 >= 99.9' totals | wc -l)" 4
}

test_frame_pointers_keep_the_caller_of_a_leaf_without_a_frame() {
    build_shapes -fno-omit-frame-pointer -momit-leaf-frame-pointer
    profile_shape split --call-graph fp
    assert_percent ';main;split;(big|small);leaf$' 90
    assert_no_match folded 'split;leaf'
    assert_percent "$TRUNCATED" 0 5
}

test_frame_pointers_of_a_program_without_them_are_marked() {
    require_x86_64 # aarch64 keeps frame pointers.
    build_shapes
    profile_shape frame_12k --call-graph fp
    assert_percent "^stack_shapes;$TRUNCATED;frame_12k;leaf$" 90
}

test_deep_recursion_is_complete_or_marked() {
    build_shapes
    profile_shape deep
    assert_percent "($COMPLETE_STACK;deep|^stack_shapes;$TRUNCATED);(recurse;)+leaf$" 90
    profile_shape deep --call-graph dwarf,8192 --no-bpf
    assert_percent "^stack_shapes;$TRUNCATED;(recurse;)+leaf$" 90
}

test_large_frames_are_complete_or_marked() {
    build_shapes
    assert_shape frame_12k 'frame_12k;leaf$'
    profile_shape frame_128k --no-bpf
    assert_percent "^stack_shapes;$TRUNCATED;frame_128k;leaf$" 90
    profile_shape on_signal_stack --no-bpf
    assert_percent "^stack_shapes;$TRUNCATED;($FRAME;)+handler;leaf$" 90
}

# assert_stack_pages SHAPE PREFIX REGEX: each stack is PREFIX and REGEX, or truncated. The first
# samples of a run precede the BPF program, so a loaded machine needs a longer run.
assert_stack_pages() {
    spawn_process ./stack_shapes "$1" 100000
    local target=$PID ATTEMPT=0
    wait_until has_comm "$target" stack_shapes
    wait_until has_complete_stacks "$target" "$2;$3" 40
    kill "$target"
    assert_equal "$(get_folded_percent folded "$2;$3$|$TRUNCATED.*leaf$")" \
        "$(get_folded_percent folded 'leaf$')"
}

# has_complete_stacks PID REGEX MINIMUM_PERCENT
has_complete_stacks() {
    "$STACKTOP" -p "$1" -e cpu-clock:u -F 2000 --duration "$(calculate "0.4 * 2 ^ $ATTEMPT")" \
        --no-inline --format folded -o folded
    ATTEMPT=$((ATTEMPT + 1))
    [[ -s folded ]] && (($(get_folded_percent folded "$2$" | cut -d . -f 1) >= $3))
}

test_bpf_adds_the_pages_that_the_kernel_does_not_copy() {
    require_root
    build_shapes
    local recursion
    recursion="$(printf 'descend;left;%.0s' {1..10})|$(printf 'descend;right;%.0s' {1..40})"
    recursion="alternating;($recursion)descend;leaf"
    assert_stack_pages unwritten_frame "$COMPLETE_STACK" 'unwritten_frame;leaf'
    assert_stack_pages alternating "$COMPLETE_STACK" "$recursion"
    assert_stack_pages in_deep_thread "^stack_shapes;$FRAME;$FRAME;deep_thread_main" "$recursion"
    assert_stack_pages on_signal_stack "$COMPLETE_STACK" "on_signal_stack;($FRAME;)+handler;leaf"
}

test_a_fiber_is_complete_at_its_own_root() {
    build_shapes
    profile_shape in_fiber
    assert_percent "^stack_shapes;$FRAME;fiber_main;leaf$" 90
    assert_percent "$TRUNCATED" 0 2
}

test_musl_and_a_program_without_tables() {
    require_programs musl-gcc
    WORKLOAD_CC=musl-gcc build_shapes -g0 -fno-asynchronous-unwind-tables -fno-unwind-tables
    local main="^stack_shapes;_start;($FRAME;)+main"
    profile_shape in_libc
    assert_percent "$main;in_libc(;|$)" 95
    profile_shape in_signal
    assert_percent "$main;in_signal;($FRAME;)+handler;leaf$" 90
    profile_shape realigned
    assert_percent "$main;realigned;aligned_frame;leaf$" 90
    profile_shape in_thread
    assert_percent "^stack_shapes;$FRAME;$FRAME;thread_main;big" 90
    assert_percent "$TRUNCATED" 0 2
}

test_frame_pointers_continue_a_stack_beyond_the_copy() {
    build_shapes -fno-omit-frame-pointer
    profile_shape frame_128k
    assert_percent ';main;frame_128k;leaf$' 90
}

test_signal_handlers_plt_stubs_and_the_vdso() {
    build_shapes
    assert_shape in_signal "in_signal;($FRAME;)+handler;leaf$"
    assert_shape in_plt in_plt
    assert_percent "$TRUNCATED" 0 1
    assert_shape in_vdso 'in_vdso;'
}

test_realigned_frames_threads_and_code_without_tables() {
    build_shapes
    assert_shape realigned 'realigned;aligned_frame;leaf$'
    assert_shape no_table 'no_table;bare_leaf$'
    profile_shape in_thread
    assert_percent ';thread_main;big' 90
    assert_percent "$TRUNCATED" 0 2
}

test_stacks_pass_between_jit_and_native_code() {
    build_shapes
    assert_shape in_jit "in_jit;call_through_jit;$FRAME;between_jits;call_through_jit;$FRAME;leaf$"
}

test_jit_code_without_a_frame_keeps_its_native_caller() {
    build_shapes
    assert_shape in_bare_jit "in_bare_jit;$FRAME$"
    build_shapes -fno-omit-frame-pointer
    assert_shape in_bare_jit "in_bare_jit;$FRAME$"
}

test_jit_code_without_frame_pointers_has_its_real_callers() {
    build_shapes -fno-omit-frame-pointer
    spawn_process ./stack_shapes in_jit_stubs 100000
    # shellcheck disable=SC2016 # The field is awk's.
    wait_until awk '{ exit $14 < 2 }' "/proc/$PID/stat"
    "$STACKTOP" -p "$PID" -e cpu-clock:u -F 2000 --duration 0.3 --no-inline --format folded -o folded
    assert_percent "$COMPLETE_STACK;in_jit_stubs;$FRAME;$FRAME;$FRAME$" 90
}

test_luajit_traces_lead_to_native_callers() {
    require_programs luajit
    require_x86_64
    require_sampling
    "$STACKTOP" -e cpu-clock:u -F 2000 --no-inline --format folded -o folded -- luajit -e '
        local sum = 0
        while os.clock() < 0.3 do for i = 1, 1e5 do sum = sum + math.sin(i) end end'
    assert_percent "^luajit;_start;.*;lua_pcall;$FRAME;\[jit\]" 90
}

test_debug_frame_is_used_without_eh_frame() {
    build_shapes -fno-asynchronous-unwind-tables -fno-unwind-tables -gz
    assert_shape realigned 'realigned;aligned_frame;leaf$'
    assert_shape frame_12k 'frame_12k;leaf$'
    objcopy --only-keep-debug stack_shapes stack_shapes.debug
    objcopy --strip-all --add-gnu-debuglink=stack_shapes.debug stack_shapes
    assert_shape frame_12k 'frame_12k;leaf$'
}

test_large_tables_from_each_linker() {
    printf '%s\n' '.rept 9000' .cfi_startproc nop .cfi_endproc .endr \
        '.section .note.GNU-stack, "", %progbits' >many.s
    for linker in bfd gold lld mold; do
        require_programs ld.$linker
        build_shapes many.s -fuse-ld=$linker
        assert_shape in_plt in_plt
    done
}

test_a_program_without_section_headers() {
    build_shapes
    # e_shoff, then e_shnum and e_shstrndx.
    dd if=/dev/zero of=stack_shapes bs=1 seek=40 count=8 conv=notrunc
    dd if=/dev/zero of=stack_shapes bs=1 seek=60 count=4 conv=notrunc
    profile_shape realigned
    assert_percent __libc_start_main 90
}

test_a_static_program() {
    build_shapes -static
    assert_shape in_signal "in_signal;($FRAME;)+__restore_rt;handler;leaf$"
}

test_a_32_bit_task() {
    require_sampling
    build_32_bit_workload stack_shapes
    assert_shape realigned 'realigned;aligned_frame;leaf$'
    assert_shape in_jit "in_jit;.*between_jits;.*leaf$"
}

test_openssls_hand_written_code() {
    require_programs openssl
    require_sampling
    for algorithm in sha512 rsa2048; do
        "$STACKTOP" -e cpu-clock:u --format folded -o folded \
            -- openssl speed -seconds 1 -bytes 1024 $algorithm
        assert_percent "$TRUNCATED" 0 5
    done
}

test_the_dynamic_loader_is_a_root() {
    require_sampling
    "$STACKTOP" -e cpu-clock:u -F 10000 --format folded -o folded \
        -- bash -c 'for _ in {1..200}; do /bin/true; done'
    assert_percent '^true;' 10
    assert_percent "$TRUNCATED" 0 5
}

test_go_with_and_without_its_tables() {
    require_programs go
    require_sampling
    for flags in '' '-s -w'; do
        GOCACHE=$ROOT/build/go-cache go build -ldflags "$flags" -o shapes \
            "$ROOT/tests/workloads/stack_shapes.go"
        "$STACKTOP" -e cpu-clock:u -F 2000 --no-inline --format folded -o folded -- ./shapes
        assert_percent '^shapes;runtime.goexit[^;]*;runtime.main;main.main;main.direct;main.leaf$' 42 58
        assert_percent '^shapes;runtime.goexit[^;]*;runtime.main;main.main;main.indirect;main.leaf$' 42 58
        assert_no_match folded 'main.main;main.leaf '
    done
}

test_go_stack_growth_has_every_caller() {
    require_programs go
    require_x86_64
    require_root
    require_sampling
    GOCACHE=$ROOT/build/go-cache go build -o shapes "$ROOT/tests/workloads/stack_shapes.go"
    GOMAXPROCS=1 GODEBUG=adaptivestackstart=0 spawn_process ./shapes grow
    local ATTEMPT=0 callers
    callers="main.grow;$(printf 'main.recurse;%.0s' {0..25})main.last;main.large"
    wait_until has_complete_stacks "$PID" "^shapes;runtime.goexit.*;$callers;runtime.morestack.*" 20
}

# The stacks in `leaf`, each as its frames' names from main down.
test_frames_agree_with_perf_script() {
    require_perf
    build_shapes
    for shape in split realigned in_signal; do
        perf record -q -N -e cpu-clock:u -F 1000 --call-graph dwarf -o perf.data \
            ./stack_shapes $shape 200
        perf script -i perf.data --no-inline -F ip,sym | awk -v RS= '{
            stack = ""
            for (i = 2; i <= NF && $i != "main"; i += 2) stack = ";" $i stack
            if (i <= NF) print "main" stack, 1 }' | count_workload_stacks >expected
        "$STACKTOP" --input perf.data --no-inline --format folded | grep -o ';main[; ].*' |
            awk '{ print substr($1, 2), $NF / 1000000 }' | count_workload_stacks >actual
        assert_match actual "main;$shape"
        diff expected actual
    done
}

# Counts stacks, with each frame that is not the workload's own as "lib": aliases differ there.
count_workload_stacks() {
    awk 'NR == FNR { own[$3]; next } {
        stack = ""
        depth = split($1, frames, ";")
        for (i = 1; i <= depth; i++) stack = stack (frames[i] in own ? frames[i] : "lib") ";"
        count[stack] += $2 }
        END { for (stack in count) if (stack ~ /;leaf;$/) print stack, count[stack] }' <(nm --defined-only stack_shapes) - | sort
}

run_tests "$@"
