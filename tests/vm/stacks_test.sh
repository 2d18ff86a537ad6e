#!/usr/bin/env bash
# Call stacks from the default event. On arm64, return addresses are signed.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

WORKLOAD=stack_shapes

# profile_shape SHAPE MILLISECONDS [OPTION...]: writes ./folded.
profile_shape() {
    run_stacktop --no-inline --format folded -o folded "${@:3}" -- "$WORKLOAD" "$1" "$2"
}

# assert_shape SHAPE REGEX: nearly all of its time is in such stacks below main.
assert_shape() {
    profile_shape "$1" 300
    assert_stack_percent "$COMPLETE_STACK;$2" 90
}

# `split` runs `big` for 150 ms and `small` for 50 ms of CPU time, and both call `leaf`.
assert_split_shares() {
    assert_stack_percent "$COMPLETE_STACK;split;big;leaf" 70 80
    assert_stack_percent "$COMPLETE_STACK;split;small;leaf" 20 30
}

test_callers_have_their_measured_shares() {
    profile_shape split 1000
    assert_split_shares
}

test_frame_pointers_keep_the_caller_of_a_frameless_leaf() {
    WORKLOAD=/workloads/frame_pointers/stack_shapes
    profile_shape split 1000 --call-graph fp
    assert_stack_percent ';main;split;big;leaf' 70 80
    assert_stack_percent ';main;split;small;leaf' 20 30
}

test_frame_pointers_continue_a_stack_beyond_the_copy() {
    WORKLOAD=/workloads/frame_pointers/stack_shapes
    profile_shape frame_128k 300
    assert_stack_percent ';main;frame_128k' 90
}

test_large_and_realigned_frames() {
    assert_shape frame_12k 'frame_12k;leaf'
    assert_shape realigned 'realigned;aligned_frame;leaf'
}

test_a_signal_handler() {
    assert_shape in_signal "in_signal;($FRAME;)+handler;leaf"
}

# libc's clock_gettime is between in_vdso and the vdso.
assert_vdso_stacks() {
    assert_shape in_vdso in_vdso
    assert_stack_percent '\[truncated\]' 0 2
    assert_stack_percent ';in_vdso;_*clock_gettime;[^;]*(clock_gettime|vdso)' 20
}

test_the_vdso() {
    assert_vdso_stacks
}

test_the_vdso_under_frame_pointers() {
    WORKLOAD=/workloads/frame_pointers/stack_shapes
    assert_vdso_stacks
}

test_plt_stubs() {
    assert_shape in_plt 'in_plt'
    assert_stack_percent '\[truncated\]' 0 2
}

test_a_thread() {
    profile_shape in_thread 100
    assert_stack_percent ';thread_main;big;leaf' 85
    assert_stack_percent '\[truncated\]' 0 2
}

test_a_leaf_without_unwind_tables() {
    assert_shape no_table 'no_table;bare_leaf'
}

assert_generated_code_stacks() {
    assert_shape in_jit "in_jit;call_through_jit;$FRAME;between_jits;call_through_jit;$FRAME;leaf"
    assert_shape in_bare_jit "in_bare_jit;$FRAME"
}

test_generated_code() {
    assert_generated_code_stacks
}

test_code_without_unwind_tables_under_frame_pointers() {
    WORKLOAD=/workloads/frame_pointers/stack_shapes
    assert_generated_code_stacks
    assert_shape no_table 'no_table;bare_leaf'
    assert_shape in_plt in_plt
}

run_tests "$@"
