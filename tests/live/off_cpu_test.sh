#!/usr/bin/env bash
# Off-CPU time, wall time and latency.
source "$(dirname "$0")/lib.sh"

# build_waiter [FLAG...]
build_waiter() {
    require_sampling
    require_root
    require_programs jq
    build_workload waiter "$@"
}

start_waiter() {
    spawn_process ./waiter "$1"
    wait_until test -e ready
}

# The first event's time divided by the duration of the run.
get_mean_thread_count() {
    jq '.events[0].period / 1e9 / .duration' out.json
}

# assert_agrees_with_waiter EVENT MODE OTHER_FUNCTION: compares the split between long_sleep and
# OTHER_FUNCTION with the one that the workload measures, which depends on the load.
assert_agrees_with_waiter() {
    "$STACKTOP" -e "$1" --children -s symbol -o out.json -- ./waiter "$2" 40 >expected
    local long_sleep other
    long_sleep=$(sum_row_field out.json long_sleep total)
    other=$(sum_row_field out.json "$3" total)
    assert_near "$(calculate "100 * $long_sleep / ($long_sleep + $other)")" "$(<expected)" 3 \
        "the percentage in long_sleep"
}

test_two_sleeps_have_their_measured_split_and_fill_the_wall_clock() {
    build_waiter
    assert_agrees_with_waiter off-cpu sleeps short_sleep
    rm ready
    start_waiter sleeps
    "$STACKTOP" -e off-cpu -p "$PID" --duration 2 --children -s symbol -o out.json
    assert_between "$(sum_row_field out.json main total)" 95 100 "main's total"
    assert_near "$(get_mean_thread_count)" 1 5% "the mean number of waiting threads"
}

test_wall_adds_time_on_the_cpu() {
    build_waiter
    assert_agrees_with_waiter wall works work
    rm ready
    start_waiter works
    "$STACKTOP" -e wall -p "$PID" --duration 2 -o out.json
    assert_near "$(get_mean_thread_count)" 1 5% "the mean number of threads"
}

test_preempted_time_equals_the_schedulers_run_queue_delay() {
    require_sampling
    require_root
    require_programs jq taskset
    [[ -e /proc/self/schedstat ]] || skip "no scheduler statistics"
    build_workload brief
    local cpu
    cpu=$(get_first_allowed_cpu)
    spawn_process taskset -c "$cpu" ./brief 60000000
    # shellcheck disable=SC2016 # For the inner shell.
    "$STACKTOP" -e off-cpu -s state -o out.json -- taskset -c "$cpu" bash -c '
        read -r _ before _ </proc/self/schedstat
        while read -r cpu_time delay _ </proc/self/schedstat && ((cpu_time < 700000000)); do :; done
        echo $((delay - before))' >delay
    assert_near "$(jq '[.events[0].rows[] | select(.state == "preempted").period] | add' out.json)" \
        "$(<delay)" 10% "the preempted time"
    assert_json out.json '[.events[0].rows[] | select(.state == "preempted").self] | add > 95'
}

are_all_threads_asleep() {
    [[ $(cat "/proc/$1"/task/*/status | grep -c '^State:.S') -eq 3 ]]
}

test_a_deadlock_from_before_the_attach_is_reported() {
    build_waiter -O0 -fno-omit-frame-pointer
    start_waiter deadlock
    wait_until are_all_threads_asleep "$PID"
    "$STACKTOP" -e off-cpu -p "$PID" --duration 1 -o out.folded
    assert_near "$(get_folded_percent out.folded '(start_thread|libc[^;]*);lock_left_then_right;')" 33.3 1
    assert_near "$(get_folded_percent out.folded ';lock_right_then_left;')" 33.3 1
    assert_near "$(get_folded_percent out.folded ';main;')" 33.3 1
}

# Each of the three threads exists throughout, whatever the load, and its total is exact. The split
# among stacks is an estimate, in which some waits have no stack.
test_a_high_context_switch_rate_keeps_the_totals() {
    build_waiter
    start_waiter ping-pong
    "$STACKTOP" -e wall -p "$PID" --duration 3 -o saved.pb.gz
    "$STACKTOP" --input saved.pb.gz -s tid -o out.json
    [[ ${VARIANT:-} != tsan || $(jq .lost out.json) == 0 ]] || skip "the reader is too slow for this rate"
    assert_near "$(get_mean_thread_count)" 3 3% "the mean number of threads"
    assert_json out.json '.events[0].rows | length == 3 and all(.self - 33.3 | fabs < 1.5)'
    "$STACKTOP" --input saved.pb.gz --children -s symbol -o out.json
    assert_between "$(sum_row_field out.json send_requests total)" 22 35 "the total of send_requests"
    assert_between "$(sum_row_field out.json send_replies total)" 22 35 "the total of send_replies"
}

test_latency_counts_parallel_work_by_half() {
    require_sampling
    require_programs jq
    [[ $(nproc) -ge 2 ]] || skip "requires two CPUs"
    build_workload phases
    "$STACKTOP" -F 2000 -s symbol,parallelism --fields self,latency -o out.json -- ./phases >expected
    local overlap
    overlap=$(jq '[.events[0].rows[] | select(.parallelism == 2).self] | add // 0' out.json)
    assert_near "$overlap" "$(<expected)" 5 "the percentage at parallelism 2"
    assert_json out.json '[.events[0].rows[] | select(.symbol == "serial").parallelism] == [1]'
    assert_near "$(sum_row_field out.json serial latency)" \
        "$(calculate "$(sum_row_field out.json serial self) / (100 - $overlap / 2) * 100")" 2 \
        "the latency of serial"
}

run_tests "$@"
