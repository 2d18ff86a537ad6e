# shellcheck shell=bash
# A report on a perf.data file with DWARF stacks, of CPython. Each sample takes a little over 8 KB.

has_program perf && has_program python3 || exit 0
spawn_python
for megabytes in 3 30 300; do
    perf record -q -N --call-graph dwarf -F 8000 -m 16M -p "$PID" -o capture.data \
        -- sleep "$(calculate "$(scale_size $megabytes) / 67")"
    kill -STOP "$PID"
    size=$(du -m capture.data | cut -f1)
    run_timed perf report -i capture.data --stdio
    perf_time=$WALL_MS perf_memory=$PEAK_MB
    run_timed "$STACKTOP" --input capture.data -g
    [[ $megabytes -eq 300 ]] && targets=(10 4) || targets=('' '')
    report_ratio "report on $size MB" "$WALL_MS" ms "perf report" "$perf_time" "${targets[0]}"
    report_ratio "  peak memory" "$PEAK_MB" MB "perf report" "$perf_memory" "${targets[1]}"
    kill -CONT "$PID"
done
rm capture.data
