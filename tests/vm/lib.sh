# shellcheck shell=bash
# The library for tests that run in a guest, as root, with bash, busybox, setpriv and gojq as jq.
# It extends tests/live/lib.sh. A test may change whatever reset_system in init.sh restores.
# shellcheck source=../live/lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/../live/lib.sh"

PATH=$PATH:/workloads
FRAME='[^;]+'
# glibc's functions above main, of which some have no name.
# shellcheck disable=SC2034 # The tests use it.
COMPLETE_STACK="^stack_shapes;_start;($FRAME;)?$FRAME;main"

# Only the arm64 guests have a PMU.
require_arm64() {
    [[ $(uname -m) == aarch64 ]] || skip "requires arm64"
}

get_last_cpu() {
    local cpu_list
    cpu_list=$(</sys/devices/system/cpu/present)
    echo "${cpu_list##*-}"
}

# start_busy_process [COMMAND_PREFIX...]: starts a process that runs in `leaf`, and sets PID.
start_busy_process() {
    spawn_process "$@" stack_shapes leaf 1000000
    wait_until has_comm "$PID" stack_shapes
}

bring_cpus_online() {
    local file
    for file in /sys/devices/system/cpu/cpu[1-9]*/online; do
        echo 1 >"$file"
    done
}

# run_stacktop ARGUMENT...: expects status 0, and writes ./out and ./err. It uses the copy of
# /proc/kallsyms from boot time, because reading the original takes seconds under emulation.
run_stacktop() {
    assert_status 0 "$STACKTOP" --kallsyms /kallsyms "$@"
}

# write_report ARGUMENT...: runs stacktop, which writes JSON to ./report.json.
write_report() {
    run_stacktop -o report.json "$@"
}

# sum_cpu_percent CONDITION: sums CPU% over the rows of ./report.json that meet the jq CONDITION.
sum_cpu_percent() {
    jq "[.events[0].rows[] | select($1) | .cpu_percent] | add // 0" report.json
}

# assert_cpu_percent CONDITION EXPECTED: that sum is within 5 points of EXPECTED.
assert_cpu_percent() {
    (assert_near "$(sum_cpu_percent "$1")" "$2" 5 "the CPU% of the rows with $1") ||
        fail "$(head -c 2000 report.json)"
}

# assert_stack_percent REGEX MINIMUM [MAXIMUM]: the share of the matching stacks in ./folded.
assert_stack_percent() {
    (assert_between "$(get_folded_percent folded "$1")" "$2" "${3:-100}" "the percentage of /$1/") ||
        fail "$(awk '{ print $NF, $0 }' folded | sort -rn | sed -n 1,10p | cut -c 1-400)"
}
