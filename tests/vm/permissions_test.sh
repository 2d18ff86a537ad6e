#!/usr/bin/env bash
# An ordinary user at each level of kernel.perf_event_paranoid.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

AS_USER=(setpriv --reuid 1000 --regid 1000 --clear-groups)

set_paranoid_level() {
    sysctl -qw kernel.perf_event_paranoid="$1"
    chmod 777 .
}

# run_as_user STATUS ARGUMENT...: runs stacktop, and writes ./out and ./err.
run_as_user() {
    assert_status "$1" "${AS_USER[@]}" "$STACKTOP" "${@:2}"
}

# run_with_capability CAPABILITY STATUS ARGUMENT...
run_with_capability() {
    assert_status "$2" "${AS_USER[@]}" --inh-caps "+$1" --ambient-caps "+$1" "$STACKTOP" "${@:3}"
}

# A command that runs almost only in the kernel.
KERNEL_COMMAND=(dd if=/dev/urandom of=/dev/null bs=64k count=30)

test_level_3_is_the_default_and_rejects_a_user() {
    assert_equal "$(</proc/sys/kernel/perf_event_paranoid)" 3
    run_as_user 1 --duration 0.2
    assert_match err 'perf_event_paranoid is 3'
    assert_match err 'sudo'
    run_as_user 1 --doctor
    assert_match out 'own processes.*perf_event_paranoid'
}

test_level_3_does_not_start_the_command() {
    set_paranoid_level 3
    run_as_user 1 -- touch started
    [[ ! -e started ]] || fail "the command ran although it could not be sampled"
}

# Debian's level 3 requires CAP_SYS_ADMIN, where mainline accepts CAP_PERFMON.
test_level_3_names_the_capability_that_works() {
    set_paranoid_level 3
    run_with_capability perfmon 1 -a --duration 0.2
    assert_match err CAP_SYS_ADMIN
    run_with_capability sys_admin 0 -a --format json -- stack_shapes leaf 200
    assert_between "$(sum_row_field out leaf samples)" 20 1000 "the sample count of leaf"
}

test_level_2_samples_only_own_processes_in_user_mode() {
    set_paranoid_level 2
    start_busy_process "${AS_USER[@]}"
    spawn_process duty_cycle half_busy 1000
    run_as_user 0 --duration 0.5 --format json
    assert_json out 'any(.notices[]; contains("Only your own processes"))'
    assert_json out '.events[0].rows | any(.symbol == "leaf" and .samples > 20) and
        all(.comm != "duty_cycle" and .dso != "[kernel]")'
    run_as_user 1 -a --duration 0.2
    assert_match err 'perf_event_paranoid=0'
}

test_level_2_gives_complete_stacks_and_cpu_percent() {
    set_paranoid_level 2
    run_as_user 0 --format folded -o folded -- stack_shapes realigned 300
    assert_stack_percent "$COMPLETE_STACK;realigned;aligned_frame;leaf" 90
    run_as_user 0 -s comm -o report.json -- duty_cycle half_busy 2
    assert_cpu_percent '.comm == "duty_cycle"' "$(<out)"
}

test_level_2_with_cap_perfmon_samples_all_processes() {
    set_paranoid_level 2
    start_busy_process env
    run_with_capability perfmon 0 -a --duration 0.5 --format json -s comm
    assert_json out 'any(.events[0].rows[]; .comm == "stack_shapes" and .samples > 20)'
}

test_level_1_adds_named_kernel_frames() {
    set_paranoid_level 1
    run_as_user 0 --format folded -o folded -- "${KERNEL_COMMAND[@]}"
    assert_stack_percent ';vfs_read' 70
    run_as_user 1 -a --duration 0.2
    assert_match err 'perf_event_paranoid=0'
}

test_hidden_kernel_addresses_get_a_notice() {
    set_paranoid_level 1
    sysctl -qw kernel.kptr_restrict=1
    run_as_user 0 --format json -- "${KERNEL_COMMAND[@]}"
    assert_json out '[.events[0].rows[] | select(.dso == "[kernel]") | .self] | add > 70'
    assert_json out 'any(.notices[]; contains("kptr_restrict"))'
    assert_no_match out vfs_read
}

test_level_0_samples_all_processes() {
    set_paranoid_level 0
    start_busy_process env
    run_as_user 0 -a --duration 0.5 --format json -s comm
    assert_json out 'any(.events[0].rows[]; .comm == "stack_shapes" and .samples > 20)'
}

run_tests "$@"
