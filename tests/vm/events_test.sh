#!/usr/bin/env bash
# The choice of the default event, and the precision of hardware events.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

test_the_default_event_is_cycles_only_with_a_pmu() {
    local expected_event=cpu-clock
    [[ $(uname -m) != aarch64 ]] || expected_event=cycles
    write_report -- stack_shapes leaf 300
    assert_json report.json ".events[0].name == \"$expected_event\" and .lost == 0"
    assert_between "$(sum_row_field report.json leaf self)" 90 100 "the self percentage of leaf"
}

# Arm's PMU driver accepts every precise_ip and ignores it.
test_doctor_reports_precision_0_on_arm() {
    require_arm64
    assert_status 0 "$STACKTOP" --doctor
    assert_match out 'hardware counters.*cycles'
    assert_no_match out 'precision of up to [1-3]'
}

test_the_default_event_without_stacks_has_precision_0_on_arm() {
    require_arm64
    write_report -v --call-graph none -- stack_shapes leaf 100
    assert_match err 'cycles.*precision 0'
}

# The workload has no frame pointers, so only the unwinder can find its callers.
test_a_request_for_precision_keeps_stacks_on_arm() {
    require_arm64
    local event
    for event in cycles:P cycles:pp; do
        run_stacktop -v -e $event -o folded --format folded -- stack_shapes realigned 300
        assert_stack_percent "$COMPLETE_STACK;realigned;aligned_frame;leaf" 90
        assert_match err 'cycles.*precision 0'
    done
}

run_tests "$@"
