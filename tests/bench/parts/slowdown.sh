# shellcheck shell=bash
# The share of its time that a busy thread loses, beyond what it loses with no profiler. Nearly all
# of it is the sampling interrupt, so the gain comes from the lower default rate: the second line
# compares equal rates.

measure_slowdown() {
    local seconds alone
    seconds=$(calculate "$BENCH_SECONDS / 3")
    alone=$(./lost_time "$seconds")
    open_screen "$@"
    sleep "$(scale_size 2)"
    calculate "$(./lost_time "$seconds") - $alone"
    close_screen
}

has_program perf && perf=yes || perf=''
measure_alternately measure_slowdown -a "${perf:+perf top}"
report_ratio "slowdown, default rates (499 and 4,000 Hz)" "$VALUE" % "perf top" "$PEER_VALUE" 5
perf_loss=$PEER_VALUE
measure_alternately measure_slowdown "-a -F 4000" ''
report_ratio "slowdown, both at 4,000 Hz (only ours with stacks)" "$VALUE" % "perf top" "$perf_loss"
