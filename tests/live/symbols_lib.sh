# shellcheck shell=bash
# For tests of symbolization.
# shellcheck source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# build_named_program FILE FUNCTION [FLAG...]: builds a program that spins in FUNCTION.
build_named_program() {
    build_workload named "-DHOT=$2" "${@:3}"
    [[ $1 == named ]] || mv named "$1"
}

# start_workload COMMAND...: spawns COMMAND and waits until it has created ./ready.
start_workload() {
    rm -f ready
    READY=$PWD/ready spawn_process "$@"
    wait_until test -e ready
}

# run_profiler ARGUMENT...: writes one report to ./out.json.
run_profiler() {
    assert_status 0 "$STACKTOP" -o out.json "$@"
}

# profile_workload [ARGUMENT...]: profiles $PID, for longer if it gets too little CPU time.
profile_workload() {
    local duration
    for duration in 0.4 1.6 6.4 25; do
        run_profiler -p "$PID" --duration $duration "$@"
        [[ $(jq '.events[0].samples' out.json) -lt 50 ]] || return 0
    done
    fail "fewer than 50 samples in $duration s"
}

# get_user_percent REGEX: the percentage of the user-mode time in the symbols that match REGEX.
get_user_percent() {
    jq --arg pattern "$1" '[.events[0].rows[] | select(.dso != "[kernel]")] |
        100 * (map(select(.symbol | test($pattern)) | .self) | add // 0) / (map(.self) | add)' out.json
}

# assert_percent REGEX [MINIMUM [MAXIMUM]]
assert_percent() {
    (assert_between "$(get_user_percent "$1")" "${2:-90}" "${3:-100.01}" "the percentage of /$1/") ||
        fail "$(jq -c '.notices, .events[0].rows[:8][]' out.json)"
}

assert_notice() {
    jq -r '.notices[]' out.json >notices
    assert_match notices "$1"
}

# run_in_container SCRIPT: executes SCRIPT in new mount and pid namespaces.
run_in_container() {
    exec unshare --mount --pid --fork --kill-child sh -ec "$1"
}
