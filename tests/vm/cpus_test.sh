#!/usr/bin/env bash
# Sampling on several CPUs. Large guests run without -icount, so these tests check neither times
# nor lost records, which would depend on the load of the host.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

LAST_CPU=$(get_last_cpu)

# The emulated PMU also counts while idle, and the default rate on 16 CPUs would overload qemu.
test_each_cpu_has_its_own_samples() {
    bring_cpus_online
    write_report -a -F 49 -s cpu,comm -- sh -c \
        "for cpu in \$(seq 0 $LAST_CPU); do taskset -c \$cpu duty_cycle half_busy 0.6; done"
    assert_json report.json "[.events[0].rows[] | select(.comm == \"duty_cycle\" and .samples > 0) |
        .cpu] | sort == [range($LAST_CPU + 1)]"
}

has_user_time() {
    awk '{ exit $14 < 5 }' "/proc/$1/stat"
}

# The processes are stopped until sampling has begun, because they would starve stacktop's startup.
test_concurrent_processes_on_all_cpus_have_complete_stacks() {
    bring_cpus_online
    local cpu pids=()
    for ((cpu = 0; cpu <= LAST_CPU; cpu++)); do
        start_busy_process taskset -c $cpu
        wait_until has_user_time "$PID"
        kill -STOP "$PID"
        pids+=("$PID")
    done
    run_stacktop -p stack_shapes -F 99 -o profile.pb.gz -- sh -c \
        "kill -CONT ${pids[*]}; sleep 2; kill -STOP ${pids[*]}"
    run_stacktop --input profile.pb.gz --symbols leaf --format folded -o folded
    assert_stack_percent "$COMPLETE_STACK;leaf" 99
    write_report --input profile.pb.gz -s cpu,pid
    assert_json report.json "[.events[0].rows[].cpu] | sort == [range($LAST_CPU + 1)]"
}

test_a_cpu_list_excludes_other_cpus() {
    bring_cpus_online
    write_report -C "$LAST_CPU" -s cpu,comm -- sh -c \
        "taskset -c 0 duty_cycle half_busy 0.2; taskset -c $LAST_CPU stack_shapes leaf 200"
    assert_json report.json ".events[0].rows | any(.comm == \"stack_shapes\") and
        all(.comm != \"duty_cycle\" and .cpu == $LAST_CPU)"
}

test_an_offline_cpu_is_rejected() {
    assert_status 2 "$STACKTOP" -C "$LAST_CPU" --duration 0.2
    assert_match err "CPU $LAST_CPU"
}

run_tests "$@"
