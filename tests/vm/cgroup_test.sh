#!/usr/bin/env bash
# cgroup v2 as a target and as a sort key.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

CGROUP_ROOT=/sys/fs/cgroup

# exec_in_cgroup CGROUP COMMAND...: creates CGROUP if necessary.
exec_in_cgroup() {
    mkdir -p "$CGROUP_ROOT/$1"
    echo 0 >"$CGROUP_ROOT/$1/cgroup.procs"
    exec "${@:2}"
}

test_a_target_includes_descendants_and_excludes_siblings() {
    start_busy_process exec_in_cgroup system.slice/web.service/worker
    local member_pid=$PID target
    start_busy_process exec_in_cgroup system.slice/batch.service
    for target in /system.slice/web.service web.service $CGROUP_ROOT/system.slice/web.service; do
        write_report -G "$target" -s pid --duration 0.3
        assert_json report.json ".events[0].rows | length == 1 and .[0].samples > 10"
        assert_match report.json "\"pid\": ?\"?${member_pid}[^0-9]"
    done
}

test_a_target_has_the_cpu_percent_of_the_scheduler() {
    mkdir $CGROUP_ROOT/measured
    write_report -G /measured -s comm -- sh -c \
        "echo 0 >$CGROUP_ROOT/measured/cgroup.procs && exec duty_cycle half_busy 2"
    assert_cpu_percent true "$(<out)"
}

test_the_key_names_existing_and_new_cgroups() {
    start_busy_process exec_in_cgroup existing/child
    write_report -a -s cgroup,comm -- sh -c \
        "mkdir $CGROUP_ROOT/new && echo 0 >$CGROUP_ROOT/new/cgroup.procs && exec duty_cycle half_busy 0.5"
    assert_json report.json '[.events[0].rows[] | select(.comm == "stack_shapes" or .comm == "duty_cycle") |
        [.comm, .cgroup]] | sort == [["duty_cycle", "/new"], ["stack_shapes", "/existing/child"]]'
}

test_the_key_follows_a_process_that_is_moved() {
    start_busy_process exec_in_cgroup before
    mkdir $CGROUP_ROOT/after
    write_report -p "$PID" -s cgroup -- sh -c \
        "sleep 0.5; echo $PID >$CGROUP_ROOT/after/cgroup.procs; sleep 0.5"
    assert_json report.json '[.events[0].rows[] | select(.self > 30) | .cgroup] | sort == ["/after", "/before"]'
}

test_a_recreated_target_is_sampled_again() {
    local directory=$CGROUP_ROOT/restarted.service
    mkdir $directory
    write_report -G restarted.service -s symbol -- sh -c \
        "rmdir $directory && mkdir $directory && sleep 2 &&
        echo 0 >$directory/cgroup.procs && exec stack_shapes leaf 300"
    assert_between "$(sum_row_field report.json leaf samples)" 50 1000 "the sample count of leaf"
}

run_tests "$@"
