# shellcheck shell=bash
# Memory under default options, on the whole machine with stacks. It varies little, so once will do.

measure_memory() {
    open_screen "$@"
    sleep "$(scale_size 15)"
    get_resident_megabytes
    close_screen
}

has_program perf && perf=yes || perf=''
spawn_process ./paths 3000
! has_program python3 || spawn_python
BENCH_ROUNDS=1 measure_alternately measure_memory -a "${perf:+perf top -g}"
report_ratio "memory after $(scale_size 15) s, with the ring buffers" "$VALUE" MB "perf top -g" "$PEER_VALUE" 4
