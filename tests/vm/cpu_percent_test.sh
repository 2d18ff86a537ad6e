#!/usr/bin/env bash
# CPU% against the scheduler's figure for the same workload.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# assert_scheduler_agrees PATTERN EVENT [OPTION...]: EVENT is the one that OPTIONs must select.
assert_scheduler_agrees() {
    write_report -s comm "${@:3}" -- duty_cycle "$1" 3
    assert_workload_cpu_percent "$2"
}

# assert_workload_cpu_percent EVENT: compares ./report.json with duty_cycle's figure in ./out.
assert_workload_cpu_percent() {
    assert_between "$(<out)" 15 85 "the CPU% that the scheduler measured"
    assert_cpu_percent '.comm == "duty_cycle"' "$(<out)"
    assert_json report.json ".events[0].name == \"$1\""
}

test_cycles_of_work_between_ticks() {
    require_arm64
    assert_scheduler_agrees between_ticks cycles -a
}

test_cycles_of_work_across_ticks() {
    require_arm64
    assert_scheduler_agrees across_ticks cycles -a
}

test_cycles_of_a_tick_aligned_command() {
    require_arm64
    assert_scheduler_agrees across_ticks cycles
}

test_cycles_of_half_busy_work() {
    require_arm64
    assert_scheduler_agrees half_busy cycles -a
}

test_cycles_of_a_half_busy_command() {
    require_arm64
    assert_scheduler_agrees half_busy cycles
}

test_cycles_of_short_lived_processes() {
    require_arm64
    assert_scheduler_agrees short_lived cycles -a
}

test_cycles_of_a_command_with_short_lived_children() {
    require_arm64
    assert_scheduler_agrees short_lived cycles
}

test_cpu_clock_of_tick_aligned_work() {
    assert_scheduler_agrees between_ticks cpu-clock -e cpu-clock -a
}

test_cpu_clock_of_a_half_busy_command() {
    assert_scheduler_agrees half_busy cpu-clock -e cpu-clock
}

test_cpu_clock_of_short_lived_processes() {
    assert_scheduler_agrees short_lived cpu-clock -e cpu-clock -a
}

# The kernel throttles an event that reaches limit / HZ samples within one tick.
test_cpu_clock_under_a_low_rate_limit() {
    set_rate_limit 250
    assert_scheduler_agrees half_busy cpu-clock -e cpu-clock -a
}

# assert_throttled_run_agrees EVENT [OPTION...]: lowers the rate limit after EVENT is opened.
assert_throttled_run_agrees() {
    write_report -s comm -e "$@" -F 2000 -- sh -c \
        'set_rate_limit 500 && exec duty_cycle half_busy 3'
    assert_workload_cpu_percent "$1"
    assert_json report.json '.throttled > 0'
}

test_throttled_cpu_clock() {
    assert_throttled_run_agrees cpu-clock -a
}

test_throttled_cpu_clock_of_a_command() {
    assert_throttled_run_agrees cpu-clock
}

test_throttled_cycles() {
    require_arm64
    assert_throttled_run_agrees cycles -a
}

run_tests "$@"
