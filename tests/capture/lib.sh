# shellcheck shell=bash
# For the tests of interpreter frames, in tests/live/ and in guests. They run the build of stacktop
# that has toy_runtime.c, on tests/workloads/toy_interpreter.c.

TOY_OPTIONS=(--frames all --format folded)

# start_toy COMMAND...: sets PID.
start_toy() {
    rm -f toy_output
    spawn_process "$@" >toy_output
    wait_until has_lines toy_output 1
}

# profile_toy OPTION...: writes the stacks to ./out.
profile_toy() {
    assert_status 0 "$TOY_STACKTOP" "${TOY_OPTIONS[@]}" "$@"
}

# assert_true_callers [MINIMUM_PERCENT]: that much of the time in the two native functions is under
# the frame that called it, and none is under the other frame.
assert_true_callers() {
    grep -E ';native_(first|second)[; ]' out >native_stacks || fail "no native function in: $(cat out err)"
    assert_match native_stacks ';first;native_first'
    assert_no_match native_stacks ';first;native_second|;second;native_first'
    (assert_between "$(get_folded_percent native_stacks ';root;[^;]+;(first|second);native_')" \
        "${1:-99.5}" 100 "the percentage of true callers") || fail "$(cat native_stacks err)"
}

has_bpf_program() {
    [[ $(ls -l "/proc/$1/fd") == *bpf-prog* ]]
}

# assert_found_later OPTION...: for the toy interpreter PID, which ./hold delays, and which stacktop
# finds only from its samples. The delay is ended once the program is loaded.
assert_found_later() {
    local toy_pid=$PID
    spawn_process "$TOY_STACKTOP" "${TOY_OPTIONS[@]}" -o out "$@" 2>err
    wait_until has_bpf_program "$PID"
    rm hold
    assert_exits "$toy_pid" 0
    kill "$PID" 2>/dev/null || true
    wait_until has_exited "$PID"
    assert_true_callers 75
}

are_threads_sleeping() {
    ! grep -q '^State:.[^S]' "/proc/$1"/task/*/status
}

# assert_blocked_frames STORAGE COMMAND...: threads that blocked earlier have frames without BPF.
assert_blocked_frames() {
    start_toy "${@:2}" "$1" block
    [[ $1 == global ]] || wait_until has_lines toy_output 2
    wait_until are_threads_sleeping "$PID"
    profile_toy --no-bpf -e off-cpu -p "$PID" --duration 0.2
    assert_match out ';root;[^;]+;first;native_first;'
    [[ $1 == global ]] || assert_match out ';root;[^;]+;second;native_second;'
    kill "$PID"
}

# assert_running_frames STORAGE COMMAND...
assert_running_frames() {
    start_toy "${@:2}" "$1" run
    profile_toy -p "$PID" --duration 0.3
    assert_true_callers
    kill "$PID"
}

# assert_frames STORAGE COMMAND...
assert_frames() {
    assert_running_frames "$@"
    assert_blocked_frames "$@"
}
