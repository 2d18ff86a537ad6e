# shellcheck shell=bash
# One busy Python thread, 30 frames deep, at 499 Hz: each profiler's CPU, and the time that the
# thread loses beyond what it loses with no profiler.

has_program python3 || exit 0

measure_lost_percent() {
    : >lost
    sleep "$BENCH_SECONDS"
    get_median lost
}

measure_slowdown() {
    local alone
    alone=$(measure_lost_percent)
    open_screen "$@"
    sleep "$(scale_size 2)"
    calculate "$(measure_lost_percent) - $alone"
    close_screen
}

spawn_process "$(python3 -c 'import sys; print(sys.executable)')" "$BENCH/workloads/lost_time.py" lost
options="-p $PID -F 499"
has_program austin && austin="austin -i 2004 -o /dev/null -p $PID" || austin=''
has_program py-spy && py_spy="py-spy record -r 499 -f raw -o py-spy.txt -p $PID" || py_spy=''

measure_alternately measure_steady_cpu "$options" "$austin"
report_ratio "CPU, CPython at 499 Hz" "$VALUE" % austin "$PEER_VALUE" 10
measure_alternately measure_steady_cpu "$options" "$py_spy"
report_ratio "CPU, CPython at 499 Hz" "$VALUE" % py-spy "$PEER_VALUE" 50
measure_alternately measure_slowdown "$options" ''
report_maximum "slowdown of CPython" "$VALUE" % 1.5

run_timed "$STACKTOP" -p "$PID" --duration "$(scale_size 2)" --format json
report_minimum "samples in the Python function" \
    "$(jq '[.events[0].rows[] | select(.symbol == "measure_lost_percent").total] | add // 0' timed.out)" % 99
