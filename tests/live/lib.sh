# shellcheck shell=bash
# The library for tests of the real program. A script sources it, defines functions named test_*,
# and ends with run_tests. Each test runs in a subshell, in an empty temporary directory, and fails
# if any command fails, even inside $(...) or <(...). Its spawned processes are killed after it.
set -uo pipefail

ROOT=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
STACKTOP=${STACKTOP:-$ROOT/build/stacktop}
SKIP_STATUS=77
WAIT_TIMEOUT_SECONDS=60
# The sanitizers' default exit status is 1, which tests expect for ordinary errors.
export ASAN_OPTIONS=${ASAN_OPTIONS:-}:exitcode=86 UBSAN_OPTIONS=${UBSAN_OPTIONS:-}:exitcode=86

fail() {
    echo "$*" >&2
    exit 1
}

# Requirements. None of them runs stacktop, so a fault in it cannot cause a skip.

# With CI=true, tests/run accepts only the messages in tests/allowed-skips.txt.
skip() {
    echo "$*"
    exit $SKIP_STATUS
}

require_programs() {
    local program
    for program in "$@"; do
        command -v "$program" >/dev/null || skip "no $program"
    done
}

require_root() {
    [[ $EUID -eq 0 ]] || skip "requires root"
}

# Sets CGROUP to a new version 2 cgroup, which is removed when the test ends.
create_cgroup() {
    require_programs findmnt
    local root
    root=$(findmnt -n -o TARGET -t cgroup2 | head -n 1)
    CGROUP=$root/stacktop-test-$BASHPID
    { [[ $root ]] && mkdir "$CGROUP"; } || skip "cannot create a cgroup"
    trap 'clean_up_test; rmdir "$CGROUP"' EXIT
}

require_x86_64() {
    [[ $(uname -m) == x86_64 ]] || skip "requires x86-64"
}

require_namespaces() {
    require_programs unshare
    unshare --mount --pid --fork true 2>/dev/null || skip "cannot create namespaces"
}

# can_sample process|cpu [COMMAND_PREFIX...]: whether perf_event_open is permitted for that target.
can_sample() {
    local probe=$SUITE_DIRECTORY/perf_probe
    [[ -x $probe ]] || (cd "$SUITE_DIRECTORY" && build_workload perf_probe) || fail "cannot build $probe"
    "${@:2}" "$probe" "$1"
}

require_sampling() {
    can_sample process || skip "perf_event_open is not permitted"
}

require_cpu_sampling() {
    can_sample cpu || skip "perf_event_open is not permitted for whole CPUs"
}

require_perf() {
    require_programs perf
    require_sampling
    # On Ubuntu, perf is a wrapper that fails without the package for the running kernel.
    perf --version >/dev/null || skip "no perf"
}

# Workloads and processes

# build_workload NAME [FLAG...]: compiles tests/workloads/NAME.c to ./NAME, without frame pointers.
build_workload() {
    "${WORKLOAD_CC:-gcc}" -O2 -g -D_GNU_SOURCE -fomit-frame-pointer -pthread -Wl,--build-id \
        "$ROOT/tests/workloads/$1.c" -o "$1" "${@:2}"
}

# Uses the distribution's GCC, since conda-forge's has no 32-bit runtime.
build_32_bit_workload() {
    require_x86_64
    /usr/bin/gcc -m32 -x c - -o empty <<<'int main(void) {}' || skip "no 32-bit libraries"
    ./empty || skip "the kernel cannot run 32-bit programs"
    WORKLOAD_CC=/usr/bin/gcc build_workload "$@" -m32
}

# spawn_process COMMAND...: starts COMMAND in the background and sets PID.
spawn_process() {
    "$@" &
    PID=$!
    SPAWNED_PIDS+=("$PID")
}

# poll_until COMMAND...: retries COMMAND until it succeeds. Returns 1 at the timeout.
poll_until() {
    local deadline=$((SECONDS + WAIT_TIMEOUT_SECONDS))
    until "$@"; do
        ((SECONDS < deadline)) || return 1
        sleep 0.05
    done
}

wait_until() {
    poll_until "$@" || fail "timeout after $WAIT_TIMEOUT_SECONDS s waiting for: $*"
}

# True for a zombie too, because an orphan is reaped only when init gets to it.
has_exited() {
    ! grep -qs '^State:.[^Z]' "/proc/$1/status"
}

has_comm() {
    [[ $(<"/proc/$1/comm") == "$2" ]]
}

# has_lines FILE MINIMUM_COUNT
has_lines() {
    [[ -f $1 && $(wc -l <"$1") -ge $2 ]]
}

get_first_allowed_cpu() {
    awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status
}

# Assertions

assert_equal() {
    [[ $1 == "$2" ]] || fail "expected '$2', got '$1'"
}

# assert_between VALUE MINIMUM MAXIMUM [DESCRIPTION]
assert_between() {
    awk -v value="$1" -v minimum="$2" -v maximum="$3" \
        'BEGIN { exit !(value ~ /^-?[0-9.e+-]+$/ && value >= minimum && value <= maximum) }' ||
        fail "${4:-the value} is '$1', expected $2 to $3"
}

# assert_near VALUE EXPECTED TOLERANCE [DESCRIPTION]: TOLERANCE is absolute, or relative as in 5%.
assert_near() {
    [[ $2 =~ ^-?[0-9] ]] || fail "the expected value of ${4:-the value} is '$2', not a number"
    local tolerance=$3
    [[ $3 != *% ]] || tolerance="$2 * ${3%\%} / 100"
    assert_between "$1" "$(calculate "$2 - $tolerance")" "$(calculate "$2 + $tolerance")" "${4:-}"
}

# assert_match FILE REGEX
assert_match() {
    grep -aqE -e "$2" "$1" || fail "no /$2/ in $1:"$'\n'"$(head -c 4000 "$1")"
}

# assert_no_match FILE REGEX: FILE must not be empty, since that would pass for any REGEX.
assert_no_match() {
    [[ -s $1 ]] || fail "$1 is missing or empty"
    ! grep -aE -e "$2" "$1" || fail "found /$2/ in $1"
}

assert_empty() {
    [[ -f $1 && ! -s $1 ]] || fail "$1 is missing or not empty: $(head -c 4000 "$1")"
}

# assert_json FILE CONDITION: FILE has one JSON value, for which the jq CONDITION is true.
assert_json() {
    jq -se "length == 1 and (.[0] | $2)" "$1" >/dev/null ||
        fail "false for $1: $2"$'\n'"$(head -c 4000 "$1")"
}

# assert_status STATUS COMMAND...: redirects its output to ./out and ./err.
assert_status() {
    local status=0
    "${@:2}" >out 2>err || status=$?
    [[ $status -eq $1 ]] || fail "exit status $status, expected $1, from: ${*:2}"$'\n'"$(cat err)"
}

# assert_exits PID STATUS: for a process that spawn_process started.
assert_exits() {
    local status=0
    wait_until has_exited "$1"
    wait "$1" || status=$?
    assert_equal "$status" "$2"
}

# Reports

calculate() {
    awk "BEGIN { printf \"%.10g\n\", ($1) }"
}

# sum_row_field JSON_FILE SYMBOL FIELD: sums FIELD over the first event's rows for SYMBOL.
sum_row_field() {
    jq --arg symbol "$2" --arg field "$3" \
        '[.events[0].rows[] | select(.symbol == $symbol) | .[$field]] | add // 0' "$1"
}

# get_symbol_milliseconds JSON_FILE SYMBOL: the self time of SYMBOL, for a clock event.
get_symbol_milliseconds() {
    calculate "$(sum_row_field "$1" "$2" period) / 1e6"
}

# get_folded_percent FILE REGEX: the percentage of the weight in the stacks that match REGEX.
get_folded_percent() {
    [[ -s $1 ]] || fail "$1 is missing or empty"
    PATTERN=$2 awk '{ weight = $NF; total += weight; sub(/ [0-9]+$/, "") }
        $0 ~ ENVIRON["PATTERN"] { matched += weight }
        END { printf "%.2f\n", 100 * matched / total }' "$1"
}

# Terminals

# LeakSanitizer is disabled: the hangup at the end of a test cancels the stop that it waits for.
run_tmux() {
    ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 LC_ALL=C.UTF-8 \
        tmux -u -f /dev/null -S "$TEST_DIRECTORY/tmux" "$@"
}

# start_terminal WIDTH HEIGHT COMMAND: runs a shell command in a tmux server private to the test.
start_terminal() {
    require_programs tmux
    run_tmux new-session -d -x "$1" -y "$2" -c "$PWD" "$3"
}

send_keys() {
    run_tmux send-keys "$@"
}

# screen_matches REGEX: also writes the terminal's text to ./screen.
screen_matches() {
    run_tmux capture-pane -p >screen && grep -aqE -e "$1" screen
}

wait_for_screen() {
    poll_until screen_matches "$1" || fail "timeout waiting for /$1/ on:"$'\n'"$(cat screen)"
}

# The runner

clean_up_test() {
    trap - ERR
    set +e
    [[ ! -S $TEST_DIRECTORY/tmux ]] || run_tmux kill-server 2>/dev/null
    [[ ${#SPAWNED_PIDS[@]} -eq 0 ]] || kill -KILL "${SPAWNED_PIDS[@]}" 2>/dev/null
    wait 2>/dev/null
}

# The shell discards the status of a substitution in a command's arguments, so the ERR trap, which
# subshells inherit, records failures in a file.
run_test() (
    set -eE
    shopt -s inherit_errexit
    SPAWNED_PIDS=()
    trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: failed: $BASH_COMMAND" >>"$TEST_DIRECTORY.errors"' ERR
    trap clean_up_test EXIT
    cd "$TEST_DIRECTORY"
    "$1"
)

# run_tests [NAME...]: runs the named tests, or all of them, and prints TAP. A test that fails is
# run up to ATTEMPT_COUNT (1) times, unless the program crashed.
run_tests() {
    local name number=0 attempt status failure_count=0 names=("$@")
    [[ $# -gt 0 ]] || mapfile -t names < <(compgen -A function test_)
    SUITE_DIRECTORY=$(mktemp -d)
    chmod 755 "$SUITE_DIRECTORY"
    echo "1..${#names[@]}"
    for name in "${names[@]}"; do
        TEST_DIRECTORY=$SUITE_DIRECTORY/$((++number))
        for ((attempt = 1; ; attempt++)); do
            mkdir -m 755 "$TEST_DIRECTORY"
            : >"$TEST_DIRECTORY.errors"
            run_test "$name" >"$TEST_DIRECTORY.log" 2>&1
            status=$?
            [[ ! -s $TEST_DIRECTORY.errors ]] || status=1
            ((status != 0 && status != SKIP_STATUS && attempt < ${ATTEMPT_COUNT:-1})) || break
            ! grep -q 'Sanitizer\|exit status 1[3-9][0-9]' "$TEST_DIRECTORY.log" || break
            echo "# attempt $attempt of $name failed: $(grep -v '^stacktop:' "$TEST_DIRECTORY.log" | head -n 1)"
            rm -rf "$TEST_DIRECTORY"
        done
        case $status in
        0) echo "ok $number - $name" ;;
        "$SKIP_STATUS") echo "ok $number - $name # SKIP $(tail -n 1 "$TEST_DIRECTORY.log")" ;;
        *)
            echo "not ok $number - $name"
            sed 's/^/# /' "$TEST_DIRECTORY".{log,errors}
            ((++failure_count))
            ;;
        esac
        rm -rf "$TEST_DIRECTORY"
    done
    rm -rf "$SUITE_DIRECTORY"
    ((failure_count == 0))
}
