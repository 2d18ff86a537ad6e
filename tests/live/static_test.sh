#!/usr/bin/env bash
# The static program, alone with its target in an empty root. It runs after `make static`.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# Sets ENTER_ROOT to a command prefix that runs a program in that root, with only /proc mounted.
make_root() {
    [[ -x $STACKTOP-static ]] || skip "no static program; run 'make static' first"
    require_root
    require_sampling
    require_programs gcc
    require_namespaces
    mkdir -p root/proc
    cp "$STACKTOP-static" root/stacktop
    build_workload divide -static
    mv divide root/
    ENTER_ROOT=(env -i "$(command -v unshare)" --root="$PWD/root" --mount-proc)
}

start_in_root() {
    spawn_process chroot root /divide "$@" >ready
    wait_until grep -q ready ready
}

test_names_and_callers() {
    make_root
    start_in_root
    assert_status 0 "${ENTER_ROOT[@]}" /stacktop -p "$PID" --duration 0.7 --format folded
    assert_between "$(get_folded_percent out ';main;divide')" 90 100
}

test_annotate_decodes_avx512() {
    require_x86_64
    make_root
    start_in_root wide
    assert_status 0 "${ENTER_ROOT[@]}" /stacktop -p "$PID" --duration 0.7 --annotate wide
    assert_match out 'vpcmpneqb \(%rdi\),%zmm16,%k1\{%k2\}'
}

test_the_screen_needs_no_terminal_database() {
    make_root
    start_in_root
    start_terminal 80 24 "${ENTER_ROOT[*]:0:2} TERM=xterm-256color ${ENTER_ROOT[*]:2} /stacktop -p $PID"
    wait_for_screen '\[\.\] divide'
    send_keys a
    wait_for_screen 'div[lq]? '
}

test_debuginfod_is_rejected_with_the_reason() {
    make_root
    assert_status 1 "${ENTER_ROOT[@]}" /stacktop --debuginfod --duration 0.1 -- /divide
    assert_match err 'the static build cannot load libraries'
}

run_tests "$@"
