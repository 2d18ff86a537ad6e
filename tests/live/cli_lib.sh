# shellcheck shell=bash
# For tests of the command line: options, modes, outputs and commands.
# shellcheck source=lib.sh
source "$(dirname "${BASH_SOURCE[0]}")/lib.sh"

# Writes ./small.folded: parse 60%, hash 30%, and the kernel's copy 10%.
write_small_profile() {
    printf '%s\n' 'web;main;serve;parse 600' 'web;main;serve;hash 100' 'db;main;hash 200' \
        'db;main;read;copy_[k] 100' >small.folded
}

# Writes ./large.folded, whose reports exceed the capacity of a pipe.
write_large_profile() {
    seq -f 'app;main;a_function_with_a_long_name_%g 1' 8000 >large.folded
}

# Starts a CPU-bound process and sets TARGET_PID.
start_steady_target() {
    require_sampling
    build_workload steady
    spawn_process ./steady
    # shellcheck disable=SC2034 # For the tests.
    TARGET_PID=$PID
    wait_until has_comm "$PID" steady
}

# assert_rejected STATUS REGEX OPTION...: the only output is one line on standard error.
assert_rejected() {
    assert_status "$1" "$STACKTOP" "${@:3}"
    assert_match err "^stacktop: .*$2"
    [[ $(wc -l <err) -eq 1 && ! -s out ]] || fail "more than one line from ${*:3}: $(cat out err)"
}

is_sampling() {
    [[ -n $(find "/proc/$1/fd" -lname '*perf_event*' -print -quit 2>/dev/null) ]]
}
