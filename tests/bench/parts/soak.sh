# shellcheck shell=bash
# Ten minutes of a fork storm together with endless call paths, at 4,000 Hz.

spawn_process ./paths endless
spawn_crowd forks 0
open_key_timer hot_spot "$STACKTOP" -a -F 4000
rm -f latencies

# Each key, and what only its answer shows.
press_keys() {
    local step
    for step in '?:Moving' 'Left:annotate' 'd:zoom:' 'd:Object' 'g:Flame' 'g:Symbol'; do
        time_key "${step%%:*}" "${step#*:}"
        echo "$LATENCY_MS ${step%%:*}" >>latencies
        sleep "0.$((RANDOM % 300 + 100))"
    done
}

# Memory rises and falls with each pruning, so a minute's figure is the median of many readings.
for minute in {1..10}; do
    while :; do
        press_keys
        get_status_megabytes VmRSS
        (($(get_microseconds) - START_TIME < minute * 600000 * BENCH_PERCENT)) || break
    done >readings
    memory[minute]=$(get_median readings)
    print_result "memory in tenth $minute of the run" "${memory[minute]}" MB "at most $(sort -g readings | tail -n 1)"
done
report_maximum "growth from the second tenth to the last" "$(calculate "100 * ${memory[10]} / ${memory[2]} - 100")" % 10
report_maximum "memory at its peak" "$(get_status_megabytes VmHWM)" MB 128
print_result "own CPU" "$(calculate "$(get_cpu_nanoseconds "$SCREEN_PID") / ($(get_microseconds) - $START_TIME) / 10")" %
print_result "key, median of $(wc -l <latencies)" "$(get_median latencies)" ms
print_result "keys over 50 ms" "$(awk '$1 > 50' latencies | wc -l)" ""
read -r slowest key < <(sort -gr latencies)
report_maximum "key, slowest: $key" "$slowest" ms 50
close_key_timer
