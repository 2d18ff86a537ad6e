#!/usr/bin/env bash
# shellcheck source=cli_lib.sh
# shellcheck disable=SC2016,SC2031 # Scripts for another shell; a test is itself the subshell.
source "$(dirname "$0")/cli_lib.sh"

# A command with a child and an orphan in a session of its own. It writes all three pids to ./pids.
PROCESS_TREE_SCRIPT='sleep 600 & child=$!; (setsid sleep 600 & echo $! >orphan); echo $$ $child $(cat orphan) >pids; wait'

assert_process_tree_exits() {
    local pid tree_pids
    read -ra tree_pids <pids
    assert_equal ${#tree_pids[@]} 3
    SPAWNED_PIDS+=("${tree_pids[@]}")
    for pid in "${tree_pids[@]}"; do
        wait_until has_exited "$pid"
    done
}

test_a_command_is_sampled_from_its_start() {
    require_sampling
    build_workload steady
    assert_status 0 "$STACKTOP" -e cpu-clock -F 2000 --format folded -- sh -c './steady 300; true'
    assert_near "$(awk '/^steady;.*main;outer_work;inner_work/ { sum += $NF } END { print sum / 1e6 }' out)" \
        300 10% "the milliseconds in inner_work"
}

test_the_exit_status_is_propagated() {
    require_sampling
    assert_status 0 "$STACKTOP" -- true
    assert_status 42 "$STACKTOP" --format json -- sh -c 'exit 42'
    assert_json out '.version == 1'
    assert_status 137 "$STACKTOP" -- sh -c 'kill -KILL $$'
    assert_status 42 env --ignore-signal=CHLD "$STACKTOP" -- sh -c 'exit 42'
}

test_an_exec_failure_is_reported() {
    require_sampling
    touch plain
    assert_rejected 127 'no-such-program: command not found' -- no-such-program
    assert_rejected 126 'Permission denied' -- ./plain
}

test_a_command_does_not_run_if_sampling_fails() {
    assert_status 2 "$STACKTOP" -e no-such-event -- touch ran
    assert_match err no-such-event
    [[ ! -e ran ]]
}

test_a_command_inherits_signal_masks_limits_and_descriptors() {
    require_sampling
    ulimit -S -n 200
    local script='grep -E "^Sig(Blk|Ign)|open files" /proc/self/status /proc/self/limits; ls /proc/self/fd; cat'
    echo input | sh -c "$script" >expected
    echo input | "$STACKTOP" -o report.txt -- sh -c "$script" >actual
    # Only signals 1 to 28 are compared: glibc reserves 32 and 33.
    sed -i -E 's/[0-9a-f]{9}([0-9a-f]{7})$/\1/' expected actual
    assert_match expected SigBlk
    diff expected actual
}

test_command_output_is_separate_from_the_report() {
    require_sampling
    assert_status 0 "$STACKTOP" --format json -- sh -c 'echo to-stdout; echo to-stderr >&2'
    assert_json out '.version == 1'
    assert_match err '^to-stdout$'
    assert_match err '^to-stderr$'
}

test_with_another_target_a_command_only_sets_the_duration() {
    start_steady_target
    assert_status 0 "$STACKTOP" -p "$TARGET_PID" --format json -- sleep 0.5
    assert_json out '.events[0].rows[0].symbol == "inner_work"'
}

test_the_process_tree_is_terminated_after_the_duration() {
    require_sampling
    assert_status 0 "$STACKTOP" --duration 3 -- sh -c "$PROCESS_TREE_SCRIPT"
    assert_match err 'sh was still running'
    assert_process_tree_exits
}

test_a_signal_is_forwarded_to_the_process_tree() {
    require_sampling
    spawn_process "$STACKTOP" -o out.json -- sh -c "trap 'exit 9' TERM; $PROCESS_TREE_SCRIPT"
    wait_until test -s pids
    kill -TERM "$PID"
    assert_exits "$PID" 9
    assert_json out.json '.version == 1'
    assert_process_tree_exits
}

test_a_process_tree_that_ignores_sigterm_exits_when_stacktop_is_killed() {
    require_sampling
    spawn_process "$STACKTOP" -- sh -c "trap '' TERM; $PROCESS_TREE_SCRIPT"
    wait_until test -s pids
    kill -KILL "$PID"
    assert_process_tree_exits
}

test_a_daemon_outlives_its_command() {
    require_sampling
    assert_status 0 "$STACKTOP" -- sh -c 'sleep 600 & echo $! >daemon'
    SPAWNED_PIDS+=("$(cat daemon)")
    ! has_exited "$(cat daemon)" || fail "it was ended"
}

test_command_output_is_deferred_until_the_screen_closes() {
    require_sampling
    mkdir temporary
    echo "echo first words; echo second words >/dev/stderr; echo third words >/dev/tty; $PROCESS_TREE_SCRIPT" >script
    start_terminal 100 30 "TMPDIR=temporary $STACKTOP -- sh script; echo ended \$?; cat"
    wait_until test -s pids
    wait_for_screen 'q quit'
    assert_no_match screen words
    send_keys q
    wait_for_screen 'ended 0'
    assert_match screen '^first words$'
    assert_match screen '^second words$'
    assert_equal "$(ls temporary)" ''
    assert_process_tree_exits
}

test_control_c_is_delivered_once() {
    require_sampling
    # The handler sleeps, so that a second SIGINT would arrive before the exit.
    echo 'trap "echo INT >>signals; sleep 0.3; exit 5" INT; sleep 600 & touch ready; wait' >script
    start_terminal 100 30 "trap : INT; $STACKTOP -o out.json -- sh script; echo ended \$?; cat"
    wait_until test -e ready
    send_keys C-c
    wait_for_screen 'ended 5'
    assert_equal "$(cat signals)" INT
    assert_json out.json '.version == 1'
}

run_tests "$@"
