# shellcheck shell=bash
# The time from the start until the screen names the hot function.

has_program perf && perf=yes || perf=''
spawn_process ./paths 1
measure_alternately measure_first_rows "-p $PID" "${perf:+perf top -p $PID}"
report_ratio "first named rows, one process" "$VALUE" ms "perf top" "$PEER_VALUE" 8
measure_alternately measure_first_rows -a "${perf:+perf top -a}"
report_ratio "first named rows, whole machine" "$VALUE" ms "perf top" "$PEER_VALUE" 8
stop_workloads

measure_first_node_row() {
    open_screen "$@"
    wait_for_screen 'v8::|Builtins_'
    close_screen
}

has_program node || exit 0
spawn_process node -e 'const list = Array(1e4).fill({a: 1.5}); for (;;) JSON.parse(JSON.stringify(list))'
sleep 1
measure_alternately measure_first_node_row "-p $PID" ''
report_maximum "first named row, node" "$VALUE" ms 500
