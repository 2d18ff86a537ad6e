# shellcheck shell=bash
# Java and node, started without flags: one busy thread each, at the default rate.

measure_first_named_row() {
    open_screen "$@"
    wait_for_screen "$hot_function"
    close_screen
}

# measure_runtime LABEL HOT_FUNCTION COMMAND...
measure_runtime() {
    local hot_function=$2
    spawn_process "${@:3}"
    sleep "$(scale_size 4)"
    echo "$1"
    BASELINE='' measure_alternately measure_first_named_row "-p $PID" ''
    report_maximum "  first named row" "$VALUE" ms 500
    measure_alternately measure_steady_cpu "-p $PID" ''
    report_maximum "  CPU" "$VALUE" % 0.7
    run_timed "$STACKTOP" -p "$PID" --duration "$(scale_size 3)" --format json
    report_maximum "  peak memory" "$PEAK_MB" MB 128
    print_result "  complete stacks" "$(jq '.events[0] | 100 - 100 * .truncated / .samples' timed.out)" %
    stop_workloads
}

! has_program java || measure_runtime "Java, sorting and hashing" 'java\.util\.' java "$BENCH/workloads/Sorting.java"
! has_program node || measure_runtime "node, an interpreter of syntax trees" 'evaluate' node "$BENCH/workloads/trees.js"
