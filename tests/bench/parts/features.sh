# shellcheck shell=bash
# The features that only live sampling has, on few call paths, on thousands and on endless ones.

seconds=$(calculate "$BENCH_SECONDS / 6")

# measure_report_time WHAT OPTION...: the time that a report takes beyond its sampling.
measure_report_time() {
    run_timed "$STACKTOP" -F 4000 -p "$PID" --duration "$seconds" "${@:2}"
    print_result "  $1" "$(calculate "$WALL_MS - 1000 * $seconds")" ms
}

for paths in 1 3000 endless; do
    echo "$paths call paths"
    spawn_process ./paths $paths
    measure_report_time "start and report"
    measure_report_time "with call chains" -g
    measure_report_time "with inlined frames" --inline
    measure_report_time "by source line" -s srcline
    measure_report_time "annotated" --annotate hot_spot
    open_key_timer hot_spot "$STACKTOP" -F 4000 -p "$PID"
    sleep "$(scale_size 3)"
    time_key f
    time_key a
    report_maximum "  annotate key" "$LATENCY_MS" ms 50
    time_key Left
    time_key '['
    report_maximum "  step back in time" "$LATENCY_MS" ms 50
    close_key_timer
    stop_workloads
done

for rate in 1000 10000 100000; do
    spawn_crowd switches $rate
    open_screen "$STACKTOP" -e off-cpu -p "$PID"
    sleep "$(scale_size 1)"
    print_result "CPU, off-cpu at up to $rate switches a second" \
        "$(BENCH_SECONDS=$(calculate "2 * $seconds") measure_cpu_percent)" %
    close_screen
    stop_workloads
done
