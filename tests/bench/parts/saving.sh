# shellcheck shell=bash
# The latency of keys while W saves a million stacks as pprof.

# time_keys_while_saving BINARY FILE: prints lines of "VALUE LABEL".
time_keys_while_saving() {
    local start_time step
    rm -f stacktop-*.pb.gz
    open_key_timer function_ "$1" --input "$2"
    time_key W
    start_time=$(get_microseconds)
    time_key Enter … # Ends the progress message.
    echo "$LATENCY_MS" >latencies
    # The file gets its name when it is complete. Each key is timed up to text that only it draws.
    until compgen -G 'stacktop-*.pb.gz' >/dev/null; do
        (($(get_microseconds) - start_time < 120000000)) || fail "no saved file after 120 s"
        for step in '?:Moving' 'Left:function_'; do
            time_key "${step%%:*}" "${step#*:}"
            echo "$LATENCY_MS" >>latencies
        done
    done
    echo "$(get_elapsed_ms "$start_time") duration"
    echo "$(wc -l <latencies) count"
    echo "$(sort -g latencies | tail -n 1) slowest"
    close_key_timer
}

report_saving() {
    case $1 in
    duration) print_result "save $count stacks with W" "$2" ms ;;
    count) print_result "  keys handled meanwhile" "$2" '' ;;
    slowest) report_maximum "  slowest key" "$2" ms 50 ;;
    esac
}

count=$(scale_size 1000000)
clear_values
run_alternately time_keys_while_saving "$(generate_stacks "$count")"
report_values report_saving
