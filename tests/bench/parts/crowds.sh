# shellcheck shell=bash
# The first rows on a crowded machine.

has_program perf && perf=yes || perf=''
for crowd in processes:5000 threads:2000 mappings:50000; do
    kind=${crowd%:*} count=$(scale_size "${crowd#*:}")
    spawn_crowd "$kind" "$count"
    [[ $kind == processes ]] && target=-a || target="-p $PID"
    BENCH_ROUNDS=1 measure_alternately measure_first_rows "$target" "${perf:+perf top $target}"
    report_maximum "first named rows, $count $kind" "$VALUE" ms 1000
    report_ratio "  the same" "$VALUE" ms "perf top" "$PEER_VALUE"
    stop_workloads
done
