# shellcheck shell=bash
# The library for the parts of the benchmark. Each part runs in a subshell, in a temporary directory
# that holds the compiled workloads.
export LC_ALL=C.UTF-8
STACKTOP=${STACKTOP:-$BENCH/../../build/stacktop}
BASELINE=${BASELINE:-}
BENCH_SECONDS=${BENCH_SECONDS:-6}
BENCH_ROUNDS=${BENCH_ROUNDS:-2}
BENCH_PERCENT=${BENCH_PERCENT:-100}
SPAWNED_PIDS=()
# The peers that `mk/runtimes.sh` has installed. They come last, so that their interpreters do not.
for peer in austin py-spy rbspy samply; do
    PATH+=:${RUNTIME_DIRECTORY:-$BENCH/../../.runtimes}/$peer/bin
done

fail() {
    echo "$*" >&2
    exit 1
}

calculate() {
    awk "BEGIN { printf \"%.10g\n\", ($1) }"
}

# Scales a count or a number of seconds by BENCH_PERCENT.
scale_size() {
    echo $((($1 * BENCH_PERCENT + 99) / 100))
}

list_rounds() {
    seq "$BENCH_ROUNDS"
}

get_median() {
    sort -g "$1" | awk '{ value[NR] = $1 }
        END { if (NR) print (value[int((NR + 1) / 2)] + value[int(NR / 2) + 1]) / 2 }'
}

# Results

# print_result LABEL VALUE UNIT [REMARK [CONDITION]]: also prints BASELINE_VALUE, if it is set, and
# then clears it.
print_result() {
    local target_result='' baseline=''
    [[ $2 =~ ^-?[0-9] ]] || fail "could not measure: $1"
    if [[ -n ${5:-} ]]; then
        target_result=MISSED
        [[ $(calculate "$5") == 0 ]] || target_result=met
        echo "$target_result" >>target_results
    fi
    if [[ -n ${BASELINE_VALUE:-} ]]; then
        baseline=$(awk -v value="$2" -v baseline="$BASELINE_VALUE" 'BEGIN {
            change = baseline > 0 ? sprintf("%+.0f%%", 100 * value / baseline - 100) : ""
            printf "baseline %9.2f %6s  ", baseline, change }')
        BASELINE_VALUE=''
    fi
    printf '%-54s %9.2f %-3s %s\n' "$1" "$2" "$3" "$baseline${4:-}${target_result:+: $target_result}"
}

# report_maximum LABEL VALUE UNIT LIMIT; likewise report_minimum
report_maximum() {
    print_result "$1" "$2" "$3" "target at most $4" "$2 <= $4"
}

report_minimum() {
    print_result "$1" "$2" "$3" "target at least $4" "$2 >= $4"
}

# report_ratio LABEL VALUE UNIT PEER PEER_VALUE [RATIO]: the target is PEER_VALUE / VALUE >= RATIO.
# PEER_VALUE is empty if the peer was skipped.
report_ratio() {
    if [[ -z $5 ]]; then
        print_result "$1" "$2" "$3" "$4 skipped"
        return
    fi
    local ratio remark
    ratio=$(calculate "$5 / ($2 > 0.001 ? $2 : 0.001)")
    printf -v remark '%s %.2f, ratio %.1f' "$4" "$5" "$ratio"
    print_result "$1" "$2" "$3" "$remark${6:+, target $6}" "${6:+$ratio >= $6}"
}

# Whether a program can be used. If not, it prints the reason.
has_program() {
    if ! command -v "$1" >/dev/null; then
        echo "skipping $1: it is not installed"
        return 1
    fi
}

# Workloads

# spawn_process COMMAND...: starts it and sets PID. It lasts until stop_workloads.
spawn_process() {
    "$@" >/dev/null &
    PID=$!
    SPAWNED_PIDS+=("$PID")
}

# spawn_crowd KIND COUNT: the same for workloads/crowd.c, once its crowd is complete.
spawn_crowd() {
    rm -f ready
    spawn_process ./crowd "$@"
    until [[ -e ready ]]; do
        kill -0 "$PID" || fail "the workload ended: crowd $*"
        sleep 0.05
    done
}

spawn_python() {
    spawn_process python3 "$BENCH/workloads/deep.py"
}

compile_repeatedly() {
    trap exit TERM
    while :; do
        "$1" -O2 -x c++ -S -o /dev/null - <<<$'#include <regex>\nstd::regex pattern("a+");'
    done
}

stop_workloads() {
    [[ ${#SPAWNED_PIDS[@]} -gt 0 ]] || return 0
    kill "${SPAWNED_PIDS[@]}" 2>/dev/null || true
    wait "${SPAWNED_PIDS[@]}" 2>/dev/null || true
    SPAWNED_PIDS=()
}

# generate_stacks COUNT [COMMANDS]: prints the name of a file with COUNT distinct folded stacks,
# 12 deep, over half as many functions and five times as many nodes.
generate_stacks() {
    local file=$1-${2:-4}.folded
    [[ -f $file ]] || awk -v count="$1" -v commands="${2:-4}" -f "$BENCH/workloads/stacks.awk" >"$file"
    echo "$file"
}

# run_timed COMMAND...: runs it to its end, and sets WALL_MS and PEAK_MB.
run_timed() {
    ./timed figures "$@" >timed.out 2>timed.err || fail "failed: $*"$'\n'"$(cat timed.err)"
    # shellcheck disable=SC2034 # For the parts.
    read -r WALL_MS PEAK_MB <figures
}

# Screens

run_tmux() {
    tmux -u -f /dev/null -S "$WORK_DIRECTORY/$PART.tmux" "$@"
}

get_microseconds() {
    echo "${EPOCHREALTIME/./}"
}

get_elapsed_ms() {
    local elapsed=$(($(get_microseconds) - $1))
    printf '%d.%03d\n' $((elapsed / 1000)) $((elapsed % 1000))
}

# open_screen COMMAND...: runs it in a terminal of 160x50, and sets SCREEN_PID and START_TIME.
open_screen() {
    run_tmux start-server \; set -g exit-empty off
    START_TIME=$(get_microseconds)
    SCREEN_PID=$(run_tmux new-session -d -x 160 -y 50 -c "$PWD" -P -F '#{pane_pid}' "$@")
}

# Without the first line, which names the target.
capture_screen() {
    run_tmux capture-pane -p -S 1
}

# wait_for_screen REGEX: prints the milliseconds from the opening until the screen showed it.
wait_for_screen() {
    local text
    until text=$(capture_screen) && [[ $text =~ $1 ]]; do
        kill -0 "$SCREEN_PID" 2>/dev/null || fail "it ended before showing /$1/"
        (($(get_microseconds) - START_TIME < 120000000)) || fail "never shown: /$1/"$'\n'"$text"
        sleep 0.005
    done
    get_elapsed_ms "$START_TIME"
}

close_screen() {
    [[ -n ${SCREEN_PID:-} ]] || return 0
    kill -KILL "$SCREEN_PID" 2>/dev/null || true
    while run_tmux has-session 2>/dev/null; do
        sleep 0.02
    done
    SCREEN_PID=''
}

# Keys

# open_key_timer TEXT COMMAND...: runs it on a bare terminal, since under load tmux and its clients
# would take longer than it does. Sets SCREEN_PID, START_TIME, and LATENCY_MS for when TEXT was drawn.
open_key_timer() {
    START_TIME=$(get_microseconds)
    coproc KEY_TIMER { ./key_timer "$@"; }
    read -r SCREEN_PID <&"${KEY_TIMER[0]}"
    read -r LATENCY_MS <&"${KEY_TIMER[0]}" || fail "never shown: $1"
}

# time_key KEY [TEXT]: sets LATENCY_MS to the time until the new screen is complete, or shows TEXT.
time_key() {
    local -A bytes=([Up]=$'\eOA' [Down]=$'\eOB' [Right]=$'\eOC' [Left]=$'\eOD' [Home]=$'\eOH'
        [End]=$'\eOF' [NPage]=$'\e[6~' [Enter]=$'\r' [BSpace]=$'\x7f')
    printf '%s\t%s\n' "${bytes[$1]:-$1}" "${2:-}" >&"${KEY_TIMER[1]}"
    # shellcheck disable=SC2034 # For the parts.
    read -r LATENCY_MS <&"${KEY_TIMER[0]}" || fail "the key $1 did nothing"
}

close_key_timer() {
    local input=${KEY_TIMER[1]} pid=$KEY_TIMER_PID
    exec {input}>&-
    wait "$pid"
    SCREEN_PID=''
}

clean_up_part() {
    close_screen
    run_tmux kill-server 2>/dev/null || true
    stop_workloads
}

# The cost of a running program

get_cpu_nanoseconds() {
    awk '{ sum += $1 } END { printf "%.0f\n", sum }' /proc/"$1"/task/*/schedstat
}

# The percentage of a CPU that all threads on the screen use, over BENCH_SECONDS.
measure_cpu_percent() {
    local before start
    before=$(get_cpu_nanoseconds "$SCREEN_PID")
    start=$(get_microseconds)
    sleep "$BENCH_SECONDS"
    calculate "($(get_cpu_nanoseconds "$SCREEN_PID") - $before) / ($(get_microseconds) - $start) / 10"
}

# Resident megabytes, including all of the ring buffers: the kernel holds them, touched or not.
get_resident_megabytes() {
    awk '/^[0-9a-f]+-/ { field = /perf_event/ ? "Size:" : "Rss:" }
        $1 == field { sum += $2 } END { print sum / 1024 }' "/proc/$SCREEN_PID/smaps"
}

# get_status_megabytes VmRSS|VmHWM: megabytes without the ring buffers, as --max-memory counts them.
get_status_megabytes() {
    awk -v field="$1:" '$1 == field { print $2 / 1024 }' "/proc/$SCREEN_PID/status"
}

# run_alternately FUNCTION [ARGUMENT...]: calls FUNCTION BINARY ARGUMENT... for $STACKTOP and any
# $BASELINE, and appends what it prints to ./values and ./baseline_values. Successive calls
# alternate the order, so that neither binary always has the warmer caches.
run_alternately() {
    IS_BASELINE_FIRST=$((!${IS_BASELINE_FIRST:-0}))
    [[ -z $BASELINE || $IS_BASELINE_FIRST == 0 ]] || "$1" "$BASELINE" "${@:2}" >>baseline_values
    "$1" "$STACKTOP" "${@:2}" >>values
    [[ -z $BASELINE || $IS_BASELINE_FIRST == 1 ]] || "$1" "$BASELINE" "${@:2}" >>baseline_values
}

clear_values() {
    : >values
    : >baseline_values
    : >peer_values
}

# measure_alternately FUNCTION OPTIONS PEER_COMMAND: in each round, calls FUNCTION for each stacktop
# binary with OPTIONS, and for PEER_COMMAND unless it is empty. Sets VALUE, BASELINE_VALUE and
# PEER_VALUE to the medians of what it prints.
measure_alternately() {
    local options peer_command
    read -ra options <<<"$2"
    read -ra peer_command <<<"$3"
    clear_values
    for _ in $(list_rounds); do
        run_alternately "$1" "${options[@]}"
        [[ -z $3 ]] || "$1" "${peer_command[@]}" >>peer_values
    done
    # shellcheck disable=SC2034 # For the parts.
    VALUE=$(get_median values) PEER_VALUE=$(get_median peer_values)
    BASELINE_VALUE=$(get_median baseline_values)
}

# report_values FUNCTION: for each line "VALUE LABEL" of ./values, calls FUNCTION LABEL VALUE, with
# BASELINE_VALUE from the same line of ./baseline_values.
report_values() {
    local value label
    while read -r -u 3 value label; do
        read -r -u 4 BASELINE_VALUE _ || BASELINE_VALUE=''
        "$1" "$label" "$value"
    done 3<values 4<baseline_values
}

# For measure_alternately: the percentage of a CPU, once the start is over.
measure_steady_cpu() {
    open_screen "$@"
    sleep "$(scale_size 3)"
    measure_cpu_percent
    close_screen
}

# For measure_alternately: the milliseconds until a row names the hot function of the workloads.
measure_first_rows() {
    open_screen "$@"
    wait_for_screen hot_spot
    close_screen
}
