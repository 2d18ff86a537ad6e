#!/usr/bin/env bash
# The BPF program, on each kernel's verifier and each architecture's thread-local storage.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"
# shellcheck source=../capture/lib.sh
source "$ROOT/tests/capture/lib.sh"

TOY_STACKTOP=/workloads/stacktop-toy
TOY_OPTIONS+=(--kallsyms /kallsyms)

# On arm64, the default event is cycles.
test_a_pthread_key() {
    assert_frames key toy_interpreter
}

test_tls_in_an_executable() {
    assert_frames tls toy_interpreter
}

test_static_tls_in_a_library() {
    assert_frames tls toy_loader /workloads/toy_interpreter_static_tls.so
}

test_dynamic_tls_in_a_library() {
    assert_frames tls toy_loader /workloads/toy_interpreter_dynamic_tls.so
}

test_other_events() {
    start_toy toy_interpreter key sleep
    profile_toy -e off-cpu -p "$PID" --duration 0.1
    assert_true_callers
    profile_toy -e syscalls:sys_enter_clock_nanosleep -p "$PID" --duration 0.1
    assert_true_callers
    kill "$PID"
    start_toy toy_interpreter key fault
    profile_toy -e page-faults -p "$PID" --duration 0.1
    assert_true_callers
}

test_the_whole_machine() {
    touch hold
    start_toy toy_interpreter tls diverge 0.3
    assert_found_later -a
}

test_a_cpu_that_returns_has_captures() {
    local cpu
    cpu=$(get_last_cpu)
    local online_file=/sys/devices/system/cpu/cpu$cpu/online
    bring_cpus_online
    touch hold
    start_toy taskset -c 0 toy_interpreter global run
    profile_toy -a -- sh -c "sleep 0.5 && kill $PID && rm hold && echo 0 >$online_file &&
        echo 1 >$online_file && sleep 2 && taskset -c $cpu toy_interpreter global run 0.5 >/dev/null"
    assert_true_callers 75
}

test_php() {
    run_stacktop -o all.folded -- php -n /tests/workloads/php/callers.php 1
    grep -E ';App.(checkout|preview) ' all.folded >folded
    assert_stack_percent '^php;.*;[{]main[}] [^;]+;App.(checkout|preview) [^;]+;App.Cart::total ' 95
    assert_near "$(get_folded_percent folded App.checkout)" "$(tail -n 1 out)" 5 "the share of checkout"
}

run_tests "$@"
