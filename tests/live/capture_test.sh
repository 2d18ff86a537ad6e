#!/usr/bin/env bash
# The capture of interpreter frames, by the BPF program and from blocked threads.
source "$(dirname "$0")/lib.sh"
# shellcheck source=../capture/lib.sh
source "$ROOT/tests/capture/lib.sh"

TOY_STACKTOP=$(dirname "$STACKTOP")/tests/stacktop-toy

prepare_toy() {
    require_root
    require_sampling
    build_workload toy_interpreter "$@"
}

# prepare_library FLAG...: builds ./toy_interpreter as a library, and ./toy_loader.
prepare_library() {
    prepare_toy -shared -fPIC -DAS_LIBRARY "$@"
    build_workload toy_loader
}

test_each_kind_of_storage_in_an_executable() {
    prepare_toy
    assert_frames global ./toy_interpreter
    assert_frames key ./toy_interpreter
    assert_frames tls ./toy_interpreter
}

test_each_tls_model_in_a_library() {
    prepare_library -DTLS_PADDING=100000
    assert_frames tls ./toy_loader ./toy_interpreter
    prepare_library -ftls-model=initial-exec
    assert_frames tls ./toy_loader ./toy_interpreter
}

test_tls_descriptors() {
    require_x86_64 # They are the default on aarch64.
    prepare_library -mtls-dialect=gnu2 -DTLS_PADDING=100000
    assert_frames tls ./toy_loader ./toy_interpreter
    prepare_library -mtls-dialect=gnu2
    assert_frames tls ./toy_loader ./toy_interpreter
}

test_musl() {
    require_programs musl-gcc
    REALGCC=/usr/bin/gcc WORKLOAD_CC=musl-gcc prepare_library
    assert_running_frames key ./toy_loader ./toy_interpreter
    assert_running_frames tls ./toy_loader ./toy_interpreter
    start_toy ./toy_loader ./toy_interpreter key block
    wait_until has_lines toy_output 2
    wait_until are_threads_sleeping "$PID"
    profile_toy -e off-cpu -p "$PID" --duration 0.2
    assert_match err 'already blocked have only native frames.*needs glibc'
}

# The events that the shell's child inherits predate the program.
test_an_interpreter_that_starts_later() {
    prepare_toy
    touch hold
    spawn_process "$TOY_STACKTOP" "${TOY_OPTIONS[@]}" -o out \
        -- sh -c './toy_interpreter tls run 0.4; true' 2>err
    wait_until has_bpf_program "$PID"
    rm hold
    assert_exits "$PID" 0
    assert_true_callers 75
}

# Each child has about five samples, so it must be captured from its first.
test_forked_workers_are_captured_from_their_start() {
    prepare_toy
    start_toy ./toy_interpreter key fork 0.01
    profile_toy -p "$PID" --duration 1
    assert_true_callers
}

test_a_cgroup() {
    prepare_toy
    create_cgroup
    touch hold
    start_toy ./toy_interpreter tls run 0.4
    echo "$PID" >"$CGROUP/cgroup.procs"
    assert_found_later -G "$CGROUP"
}

test_a_child_with_another_descriptor_than_its_parent_in_a_pid_namespace() {
    prepare_toy
    require_namespaces
    touch hold
    start_toy unshare --pid --kill-child ./toy_interpreter tls diverge 0.4
    assert_found_later -p "$PID"
}

test_stacktop_in_a_pid_namespace() {
    prepare_toy
    require_namespaces
    assert_status 0 unshare --pid --fork --mount-proc "$TOY_STACKTOP" "${TOY_OPTIONS[@]}" \
        -- ./toy_interpreter tls diverge 0.5
    assert_true_callers 75
}

test_short_waits() {
    prepare_toy
    start_toy ./toy_interpreter tls sleep
    profile_toy -e off-cpu -p "$PID" --duration 0.3
    assert_true_callers
}

test_page_faults() {
    prepare_toy
    start_toy ./toy_interpreter key fault
    profile_toy -e page-faults -p "$PID" --duration 0.3
    assert_true_callers
}

test_a_tracepoint() {
    prepare_toy
    "$STACKTOP" --list-events syscalls:sys_enter_clock_nanosleep | grep -q nanosleep || skip "no system call tracepoints"
    start_toy ./toy_interpreter key sleep
    profile_toy -e syscalls:sys_enter_clock_nanosleep -p "$PID" --duration 0.3
    assert_true_callers
}

# is_sampling PID: the reader thread starts after the targets have been examined.
is_sampling() {
    grep -qs stacktop-reader "/proc/$1"/task/*/comm
}

test_the_program_is_loaded_only_for_an_interpreter_and_if_allowed() {
    prepare_toy
    start_toy ./toy_interpreter key sleep
    local toy_pid=$PID
    spawn_process "$TOY_STACKTOP" -p "$toy_pid" -o with.folded
    wait_until has_bpf_program "$PID"
    spawn_process "$TOY_STACKTOP" -p "$toy_pid" -o without.folded --no-bpf
    wait_until is_sampling "$PID"
    ! has_bpf_program "$PID" || fail "--no-bpf loaded a program"
    spawn_process sleep 1000
    spawn_process "$TOY_STACKTOP" -p "$PID" -o native.folded
    wait_until is_sampling "$PID"
    ! has_bpf_program "$PID" || fail "a program was loaded without an interpreter"
}

test_without_the_capability_running_threads_have_native_frames_and_a_notice() {
    prepare_toy
    require_programs setpriv
    start_toy ./toy_interpreter key run
    assert_status 0 setpriv --bounding-set -bpf,-sys_admin "$TOY_STACKTOP" "${TOY_OPTIONS[@]}" \
        -p "$PID" --duration 0.3
    assert_match out ';call_in_frame;native_first'
    assert_no_match out ';(root|first|second);'
    assert_equal "$(grep -c 'needs root, or CAP_BPF and CAP_PERFMON' err)" 1
    assert_status 0 setpriv --bounding-set -bpf,-sys_admin "$STACKTOP" --doctor
    assert_match out 'interpreter frames.*CAP_BPF'
    assert_status 0 "$STACKTOP" --doctor
    assert_match out 'interpreter frames.*can be loaded'
}

run_tests "$@"
