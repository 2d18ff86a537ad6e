#!/usr/bin/env bash
# Events other than the default, on the real kernel.
source "$(dirname "$0")/lib.sh"

# Mounts tracefs where only this command sees it.
run_with_tracefs() {
    unshare --mount sh -c 'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"' sh "$@"
}

require_tracefs() {
    require_root
    require_programs jq unshare
    require_sampling
    run_with_tracefs test -e /sys/kernel/tracing/events/sched/sched_process_exec || skip "no tracefs"
}

test_a_tracepoint_counts_the_events_that_match_its_filter() {
    require_tracefs
    assert_status 0 run_with_tracefs "$STACKTOP" -e sched:sched_process_exec \
        --filter 'filename ~ "*/true"' -s trace --format json -- \
        sh -c '/bin/true; /bin/false; /bin/true; /bin/true'
    assert_equal "$(jq '.events[0].samples' out)" 3
    assert_match out "filename=/bin/true"
}

test_system_call_fields_are_formatted() {
    require_tracefs
    run_with_tracefs test -e /sys/kernel/tracing/events/syscalls || skip "no system call tracepoints"
    assert_status 0 run_with_tracefs "$STACKTOP" -e syscalls:sys_enter_write --filter 'count == 777' \
        -s trace --format json -- dd if=/dev/zero of=/dev/null bs=777 count=5
    assert_equal "$(jq '.events[0].samples' out)" 5
    assert_match out "count(=777|: 0x0*309)"
    assert_no_match out FAILED
}

test_invalid_tracepoints_and_filters_are_usage_errors() {
    require_tracefs
    assert_status 2 run_with_tracefs "$STACKTOP" -e sched:sched_swich --duration 1
    assert_match err "did you mean 'sched:sched_switch'"
    assert_status 2 run_with_tracefs "$STACKTOP" -e sched:sched_switch --filter 'colour == 1' --duration 1
    assert_match err "rejects the filter"
}

test_a_fixed_period_and_a_group() {
    require_programs jq
    require_sampling
    build_workload page_faults
    "$STACKTOP" -e '{page-faults,minor-faults}' -c 10 --call-graph none -o out.json -- ./page_faults >faults
    assert_json out.json '[.events[].name] == ["page-faults", "minor-faults"]'
    assert_near "$(jq '.events[0].period' out.json)" "$(<faults)" 3% "the number of page faults"
    assert_json out.json '.events[0] | .period == 10 * .samples'
}

test_a_small_programs_variables_are_named() {
    require_sampling
    echo 'char table[1 << 16]; int main(void) { return table[1 << 15] = 0; }' | gcc -x c - -o small
    assert_status 0 "$STACKTOP" -e page-faults -c 1 --mem -s symbol_daddr --format json -- ./small
    assert_match out '"symbol_daddr": ?"table'
}

test_the_listing_can_be_searched() {
    require_sampling
    assert_status 0 "$STACKTOP" --list-events clock
    assert_match out task-clock
    assert_no_match out page-faults
}

run_tests "$@"
