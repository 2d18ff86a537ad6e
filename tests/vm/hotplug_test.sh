#!/usr/bin/env bash
# CPU hot-plug. Each test starts with only CPU 0 online.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

LAST_CPU=$(get_last_cpu)
ONLINE_FILE=/sys/devices/system/cpu/cpu$LAST_CPU/online

# assert_last_cpu_is_sampled SHELL_COMMAND [OPTION...]: runs SHELL_COMMAND, which must leave the
# last CPU online, and then a workload on that CPU. All of the workload's time must be reported.
assert_last_cpu_is_sampled() {
    write_report -s cpu,comm "${@:2}" -- sh -c \
        "$1 && sleep 2 && exec taskset -c $LAST_CPU duty_cycle half_busy 1"
    local reported_percent
    reported_percent=$(sum_cpu_percent ".comm == \"duty_cycle\" and .cpu == $LAST_CPU")
    # The report's CPU% is over its whole duration, and the workload's over one second.
    assert_near "$(calculate "$reported_percent * $(jq .duration report.json)")" "$(<out)" 10 \
        "the CPU% of the workload on CPU $LAST_CPU"
}

test_a_cpu_that_comes_online_is_sampled() {
    assert_last_cpu_is_sampled "echo 1 >$ONLINE_FILE" -a
}

test_a_command_is_sampled_on_a_cpu_that_comes_online() {
    assert_last_cpu_is_sampled "echo 1 >$ONLINE_FILE"
}

test_a_cpu_that_returns_is_sampled() {
    echo 1 >"$ONLINE_FILE"
    assert_last_cpu_is_sampled "echo 0 >$ONLINE_FILE && sleep 2 && echo 1 >$ONLINE_FILE" -a
}

# The set of online CPUs is the same at every poll, but the kernel has detached the CPU's events.
test_a_cpu_that_returns_immediately_is_sampled() {
    echo 1 >"$ONLINE_FILE"
    assert_last_cpu_is_sampled "echo 0 >$ONLINE_FILE && echo 1 >$ONLINE_FILE" -a
}

test_cpu_percent_is_unaffected_by_a_cpu_that_goes_offline() {
    echo 1 >"$ONLINE_FILE"
    write_report -a -s comm -- sh -c \
        "(sleep 1; echo 0 >$ONLINE_FILE) & exec taskset -c 0 duty_cycle half_busy 3"
    assert_equal "$(<"$ONLINE_FILE")" 0
    assert_cpu_percent '.comm == "duty_cycle"' "$(<out)"
}

run_tests "$@"
