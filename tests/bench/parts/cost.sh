# shellcheck shell=bash
# The profiler's own CPU in the steady state, at 4,000 Hz.

has_program perf && perf=yes || perf=''
spawn_process ./paths 3000
measure_alternately measure_steady_cpu "-F 4000 -p $PID --call-graph none" "${perf:+perf top -F 4000 -p $PID}"
report_ratio "CPU, no stacks" "$VALUE" % "perf top" "$PEER_VALUE" 3
measure_alternately measure_steady_cpu "-F 4000 -p $PID --call-graph fp" "${perf:+perf top -F 4000 -p $PID -g}"
report_ratio "CPU, frame pointers, 3,000 stacks 14 deep" "$VALUE" % "perf top -g" "$PEER_VALUE" 40
stop_workloads

has_program python3 || exit 0
has_program samply && samply=yes || samply=''
# samply refuses to start if perf_event_paranoid reads over 1, even as root, for whom it does not
# matter. So it reads 1 in a mount namespace of its own; the host's setting is unchanged.
echo 1 >paranoid
cat >run_samply <<SCRIPT
#!/bin/sh
exec unshare --mount sh -c 'mount --bind paranoid /proc/sys/kernel/perf_event_paranoid && exec "\$@"' \\
    sh "$(command -v samply)" "\$@"
SCRIPT
chmod +x run_samply
spawn_python
BASELINE='' measure_alternately measure_steady_cpu "-F 4000 -p $PID --frames native --no-bpf" "${samply:+./run_samply record --save-only -o samply.json -r 4000 -p $PID}"
report_ratio "CPU, unwinding CPython" "$VALUE" % "samply record" "$PEER_VALUE" 4
run_timed "$STACKTOP" -F 4000 -p "$PID" --frames native --duration "$(scale_size 3)" --format json
report_minimum "complete stacks, CPython" \
    "$(jq '.events[0] | 100 - 100 * .truncated / .samples' timed.out)" % 98
