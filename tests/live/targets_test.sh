#!/usr/bin/env bash
# Which tasks are sampled, and that their time adds up.
source "$(dirname "$0")/lib.sh"

# start_process_tree [IDLE_THREAD_COUNT]: the process is named $NAME, or process_tree.
start_process_tree() {
    require_programs jq
    require_sampling
    build_workload process_tree
    mkfifo start_fifo
    [[ -z ${NAME:-} ]] || ln -s process_tree "$NAME"
    spawn_process "./${NAME:-process_tree}" start_fifo "$@"
    wait_until test -s ready
}

# sample_workload OPTION...: the command runs once sampling has begun. It starts the work of $PID,
# through a FIFO or a file, and exits when that process does. Stacks are off, because they overflow
# the ring buffers of a sanitizer build on a loaded machine.
sample_workload() {
    assert_status 0 "$STACKTOP" -F 2000 --call-graph none -o report.json "$@" -- sh -c \
        "echo >${START_FILE:-start_fifo}; while grep -qs '^State:.[RSD]' /proc/$PID/status; do sleep 0.05; done"
}

assert_counted_once() {
    local name
    for name in "$@"; do
        assert_near "$(get_symbol_milliseconds report.json "$name")" 300 10% "the milliseconds in $name"
    done
}

assert_not_sampled() {
    local name
    for name in "$@"; do
        assert_equal "$(get_symbol_milliseconds report.json "$name")" 0
    done
}

has_reader_thread() {
    grep -qs reader "/proc/$1/task/"*/comm
}

# is_idle PID: whether all its threads sleep, and none has run since the previous call.
is_idle() {
    local previous=${SCHEDULER_STATE:-}
    SCHEDULER_STATE=$(grep -hE '^State|ctxt_switches' "/proc/$1/task/"*/status)
    [[ $SCHEDULER_STATE == "$previous" && $SCHEDULER_STATE != *running* ]]
}

test_a_process_includes_its_threads_and_children() {
    start_process_tree
    sample_workload -e cpu-clock -p "$PID"
    assert_counted_once early_thread early_child late_thread late_child
    assert_match report.json "has exited"
}

test_a_name_that_parent_and_child_share_counts_each_once() {
    NAME=tree$$ start_process_tree
    sample_workload -e cpu-clock -p "tree$$"
    assert_counted_once early_thread early_child late_thread late_child
}

test_no_inherit_excludes_children() {
    start_process_tree
    sample_workload -e cpu-clock --no-inherit -p "$PID"
    assert_counted_once early_thread late_thread
    assert_not_sampled early_child late_child
}

test_one_thread() {
    start_process_tree
    sample_workload -e cpu-clock -t "$(cat early.tid)"
    assert_counted_once early_thread
    assert_not_sampled early_child late_thread late_child
}

test_2000_threads_need_few_descriptors() {
    require_cpu_sampling
    start_process_tree 2000
    ulimit -n $((256 + 8 * $(nproc --all)))
    sample_workload -e cpu-clock -p "$PID"
    assert_counted_once early_thread early_child late_thread late_child
    assert_equal "$(jq -c '[.events[0].rows[].comm] | unique' report.json)" '["process_tree"]'
}

test_one_cpu() {
    require_programs jq taskset
    require_cpu_sampling
    build_workload thread_chain
    local cpu
    cpu=$(taskset -cp $$ | grep -o '[0-9]*$')
    spawn_process taskset -c "$cpu" ./thread_chain
    assert_status 0 "$STACKTOP" -C "$cpu" -s cpu,symbol --duration 0.7 --format json
    assert_equal "$(jq -r '[.events[0].rows[].cpu | tonumber] | unique | join(",")' out)" "$cpu"
    assert_match out chain_work
}

test_cpu_percent_of_a_late_half_busy_thread_agrees_with_its_cpu_clock() {
    require_programs jq
    require_sampling
    build_workload half_busy
    mkfifo start_fifo
    spawn_process ./half_busy start_fifo >seconds
    sample_workload -p "$PID"
    assert_near "$(jq '[.events[0].rows[] | select(.comm == "half") | .cpu_percent] | add' report.json)" \
        "$(jq "100 * $(<seconds) / .duration" report.json)" 5% "the CPU percentage"
}

# A thread with duplicate events would pass them on to all its successors.
test_threads_that_start_during_the_attach_count_once() {
    require_programs jq
    require_sampling
    build_workload thread_chain
    spawn_process ./thread_chain
    START_FILE=start sample_workload -e cpu-clock -p "$PID" -s tid,symbol
    assert_json report.json '[.events[0].rows[] | select(.symbol == "measured_work")] | length == 20'
    assert_near "$(get_symbol_milliseconds report.json measured_work)" 600 5% "the milliseconds"
}

test_a_command_is_followed_from_its_exec() {
    require_programs jq
    require_sampling
    build_workload process_tree
    assert_status 0 "$STACKTOP" -e cpu-clock -F 2000 -o report.json -- ./process_tree /dev/null
    assert_counted_once early_thread early_child late_thread late_child
}

test_processes_shorter_than_a_period_are_counted() {
    require_programs jq
    require_cpu_sampling
    # shellcheck disable=SC2016 # For the inner shell.
    assert_status 0 "$STACKTOP" -e cpu-clock -o report.json -- \
        bash -c 'TIMEFORMAT="%U %S"; { time for i in $(seq 2000); do /bin/true; done; } 2>seconds'
    assert_near "$(jq '.events[0].period / 1e9' report.json)" "$(jq -s add seconds)" 15% "the CPU time"
}

test_a_target_that_exits_ends_the_run() {
    require_sampling
    spawn_process sleep 600
    local target=$PID
    spawn_process "$STACKTOP" -p "$target" --stdio >out 2>err
    wait_until test -s out
    kill "$target"
    wait "$PID"
    cat out err >all
    assert_match all "pid $target.* has exited"
}

test_a_last_burst_before_the_exit_is_named() {
    require_programs perl
    require_sampling
    mkfifo start_fifo
    # shellcheck disable=SC2016 # For perl.
    spawn_process perl -e 'open(READY, ">ready"); open(START, "start_fifo"); $x++ for 1 .. 1000000'
    wait_until test -e ready
    spawn_process "$STACKTOP" -p "$PID" --call-graph none -s dso --duration 600 --format json >out
    wait_until has_reader_thread "$PID"
    wait_until is_idle "$PID"
    echo >start_fifo
    wait "$PID"
    assert_match out '"dso": ?"(lib)?perl'
}

test_a_stopped_profiler_reports_its_loss() {
    start_process_tree
    local target=$PID
    spawn_process "$STACKTOP" -p "$target" -e cpu-clock -m 32 -F 2000 --duration 600 --format json >out
    wait_until has_reader_thread "$PID"
    kill -STOP "$PID"
    echo >start_fifo
    wait "$target"
    kill -CONT "$PID"
    wait "$PID"
    assert_json out '.lost > 0'
    assert_near "$(jq '.lost + .events[0].samples' out)" 2400 10% "the number of lost and read samples"
}

test_invalid_targets_give_one_error_line() {
    require_sampling
    local case
    for case in "1 -p 4194305" "1 -p no-such-name" "1 -t 4194305" "1 -G no/such/cgroup" "2 -p 0" \
        "2 -t x" "2 -C 4095" "2 -C 1-" "2 -u no-such-user" "2 -e cylces" "2 -j sideways"; do
        # shellcheck disable=SC2086 # The words are separate arguments.
        assert_status "${case%% *}" "$STACKTOP" --duration 1 ${case#* }
        assert_equal "$(wc -l <err)" 1
    done
}

run_tests "$@"
