#!/usr/bin/env bash
# CPU% and sampling periods on the real kernel, with a software event in place of the cycle counter.
source "$(dirname "$0")/lib.sh"

CPU_CLOCK=0
PAGE_FAULTS=2
DUMMY=9

set_up() {
    require_programs jq
    require_sampling
    build_workload periodic -std=gnu2x
    build_workload stand_in_pmu -shared -fPIC
}

# run_with_stand_in CONFIG ARGUMENT...: writes the report to OUTPUT, or else ./out.json, and the
# command's output to ./truth.
run_with_stand_in() {
    local output=${OUTPUT:-out.json}
    STAND_IN_EVENT=$1 LD_PRELOAD=$PWD/stand_in_pmu ASAN_OPTIONS=$ASAN_OPTIONS:verify_asan_link_order=0 \
        "$STACKTOP" -s comm --percent-limit 0 -o "$output" "${@:2}" >truth 2>err
}

get_truth() {
    awk -v name="$1" '$1 == name { print $2 }' truth
}

# assert_cpu_percent COMM TRUTH_NAME: the row's CPU% is within 5 points of the scheduler's.
assert_cpu_percent() {
    assert_near "$(jq --arg comm "$1" '[.events[0].rows[] | select(.comm == $comm).cpu_percent] | add' out.json)" \
        "$(calculate "100 * $(get_truth "$2") / $(jq .duration out.json)")" 5 "CPU% of $1"
}

# check_pattern PATTERN OPTION...: the rate keeps the standard error of a sampled clock near 1 point.
check_pattern() {
    run_with_stand_in $CPU_CLOCK -F 1999 --call-graph fp "${@:2}" -- ./periodic "$1" 2
    assert_json out.json '.events[0].name == "cycles"'
    assert_cpu_percent periodic total
}

test_a_command_has_the_schedulers_cpu_percent() {
    set_up
    check_pattern between-ticks
    check_pattern half-busy
}

test_tick_aligned_work_on_whole_cpus_has_the_schedulers_cpu_percent() {
    set_up
    require_cpu_sampling
    check_pattern between-ticks -a
    check_pattern across-ticks -u "$EUID"
}

test_short_lived_work_has_the_schedulers_cpu_percent() {
    set_up
    require_cpu_sampling
    check_pattern short-lived
}

test_a_cgroup_has_the_schedulers_cpu_percent() {
    set_up
    require_root
    require_cpu_sampling
    create_cgroup
    run_with_stand_in $CPU_CLOCK -G "$CGROUP" -F 1999 --call-graph fp -- \
        sh -c "echo \$\$ >$CGROUP/cgroup.procs && exec ./periodic between-ticks 2"
    assert_cpu_percent periodic total
}

test_a_running_process_has_the_schedulers_cpu_percent() {
    set_up
    mkfifo start finish
    spawn_process sh -c 'read -r line <start; ./periodic between-ticks 2 >attached; echo >finish; exec sleep 60'
    run_with_stand_in $CPU_CLOCK -p "$PID" -- sh -c 'echo >start; read -r line <finish'
    mv attached truth
    assert_cpu_percent periodic total
}

test_cpus_of_different_speed_have_their_own_cpu_time() {
    set_up
    (($(nproc) >= 2)) || skip "requires two CPUs"
    run_with_stand_in $PAGE_FAULTS -c 1 --call-graph none -- ./periodic two-speeds 2
    assert_json out.json '.events[0].name == "cycles"'
    assert_cpu_percent fast fast
    assert_cpu_percent slow slow
}

test_a_saved_profile_keeps_cpu_time_and_cycles() {
    set_up
    (($(nproc) >= 2)) || skip "requires two CPUs"
    OUTPUT=saved.pb.gz run_with_stand_in $PAGE_FAULTS -c 1 --call-graph none -- ./periodic two-speeds 1
    "$STACKTOP" --input saved.pb.gz -s comm --percent-limit 0 -o out.json
    assert_cpu_percent fast fast
    assert_cpu_percent slow slow
    assert_json out.json '.events[0].rows | all(.period == .samples)'
}

test_a_counter_that_does_not_count_is_replaced_by_the_clock() {
    set_up
    run_with_stand_in $DUMMY -F 1999 --call-graph fp -- ./periodic half-busy 2
    assert_json out.json '.events[0].name == "cpu-clock"'
    assert_match out.json "opens but does not count"
    assert_cpu_percent periodic total
}

test_a_workload_at_the_default_frequency_is_not_aliased() {
    set_up
    "$STACKTOP" -e cpu-clock -o out.folded -- ./periodic halves 4 >truth
    assert_near "$(get_folded_percent out.folded spin_first_half)" 50 7 "the first half's share"
}

test_page_faults_have_enough_samples_by_default() {
    set_up
    "$STACKTOP" -e page-faults -o out.json -- ./periodic faults 2 >truth
    assert_near "$(jq '.events[0].period' out.json)" "$(get_truth faults)" 10% "the number of page faults"
    assert_near "$(sum_row_field out.json fault_rarely self)" 3.3 1.5 "the rare faults' share"
}

test_a_loop_of_17_waits_is_not_aliased() {
    set_up
    require_cpu_sampling
    "$STACKTOP" -e off-cpu -s parent --parent wait_rarely -o out.json -- ./periodic waits 4 >truth
    # Counts, because on a busy machine a few run-queue delays can dominate the time.
    assert_near "$(jq '.events[0] | 100 * (.rows[] | select(.parent == "wait_rarely").samples) / .samples' out.json)" \
        5.9 2 "the rare wait's share"
}

run_tests "$@"
