#!/usr/bin/env bash
# An ordinary user's runs. Root starts them under a uid that nothing else uses.
source "$(dirname "$0")/lib.sh"

prepare_user() {
    require_root
    require_programs jq setpriv
    USER_ID=$((50000 + BASHPID % 10000))
    AS_USER=(setpriv --reuid "$USER_ID" --regid "$USER_ID" --clear-groups)
    cp "$STACKTOP" stacktop
    chmod 777 .
    [[ $(cat /proc/sys/kernel/perf_event_paranoid) -eq 2 ]] || skip "requires perf_event_paranoid 2"
    can_sample process "${AS_USER[@]}" || skip "perf_event_open is not permitted for ordinary users"
    build_workload thread_chain
}

start_thread_chain() {
    spawn_process "$@" ./thread_chain
    wait_until has_comm "$PID" thread_chain
}

test_the_default_target_is_the_users_processes_with_a_notice() {
    prepare_user
    start_thread_chain env
    start_thread_chain "${AS_USER[@]}"
    assert_status 0 "${AS_USER[@]}" ./stacktop --duration 0.7 --format json -s user,symbol
    assert_match out chain_work
    assert_match out "Only your own processes"
    assert_equal "$(jq -r '[.events[0].rows[].user] | unique | join(",")' out)" "$USER_ID"
    assert_status 0 "${AS_USER[@]}" ./stacktop --doctor
    assert_match out "whole machine.*perf_event_paranoid"
}

test_a_process_from_a_new_login_is_found() {
    prepare_user
    spawn_process "${AS_USER[@]}" ./stacktop --stdio -d 0.2 >out 2>err
    wait_until test -s out
    start_thread_chain "${AS_USER[@]}"
    wait_until grep -q chain_work out
}

test_root_can_pick_a_user() {
    prepare_user
    start_thread_chain env
    start_thread_chain "${AS_USER[@]}"
    assert_status 0 ./stacktop -u "$USER_ID" --duration 0.7 --format json -s pid
    assert_equal "$(jq '.events[0].rows | length' out)" 1
    assert_match out "$PID"
}

# A copy of the workload that takes on another unused uid.
test_a_setuid_program_is_followed_or_named() {
    prepare_user
    ! findmnt -no OPTIONS -T . | grep -q nosuid || skip "setuid is disabled"
    grep -q 'NoNewPrivs:.0' /proc/self/status || skip "setuid is disabled"
    install -o $((USER_ID + 10000)) -g "$USER_ID" -m 4550 thread_chain changed
    mkfifo -m 666 start_fifo
    local case target
    for case in "chain_work 0" "changed.its.identity $USER_ID"; do
        spawn_process "${AS_USER[@]}" sh -c 'echo >ready; read -r _ <start_fifo; exec ./changed'
        target=$PID
        wait_until test -s ready
        spawn_process setpriv --reuid "${case#* }" --regid "${case#* }" --clear-groups \
            ./stacktop -p "$PID" --stdio -d 0.2 >out 2>&1
        wait_until grep -q cpu-clock\\\|cycles out
        echo >start_fifo
        wait_until grep -q "${case% *}" out
        kill "$target" "$PID"
        rm ready out
    done
}

test_permission_errors_name_the_remedy() {
    prepare_user
    start_thread_chain env
    assert_status 1 "${AS_USER[@]}" ./stacktop -a --duration 1
    assert_match err "CAP_PERFMON.*perf_event_paranoid=0"
    assert_status 1 "${AS_USER[@]}" ./stacktop -p "$PID" --duration 1
    assert_match err "process $PID, which is another user's"
    assert_status 1 "${AS_USER[@]}" ./stacktop -e cpu-clock:k --duration 1
    assert_match err "perf_event_paranoid=1"
}

test_no_locked_memory_gives_smaller_ring_buffers() {
    prepare_user
    start_thread_chain "${AS_USER[@]}"
    ulimit -l 0
    assert_status 0 "${AS_USER[@]}" ./stacktop -p "$PID" --duration 0.7 --format json
    assert_match out chain_work
    assert_match out "ulimit -l"
}

test_too_few_descriptors_names_the_limit() {
    prepare_user
    build_workload process_tree
    mkfifo -m 666 start_fifo
    spawn_process "${AS_USER[@]}" ./process_tree start_fifo 300
    wait_until test -s ready
    ulimit -n 256
    assert_status 1 "${AS_USER[@]}" ./stacktop -p "$PID" --duration 1
    assert_match err "limit is 256.*ulimit -n"
}

run_tests "$@"
