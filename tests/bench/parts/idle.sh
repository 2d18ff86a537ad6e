# shellcheck shell=bash
# Our CPU when there is nothing to sample.

spawn_process sleep 1000
open_screen "$STACKTOP" -p "$PID"
sleep "$(scale_size 2)"
report_maximum "CPU, idle target" "$(measure_cpu_percent)" % 0.2
stop_workloads
sleep "$(scale_size 2)"
report_maximum "CPU, target has exited" "$(measure_cpu_percent)" % 0.2
