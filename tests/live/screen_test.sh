#!/usr/bin/env bash
# The screen in a real terminal: keys, sizes, locales, and every way of ending.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# start_screen WIDTH HEIGHT [SHELL_PREFIX [ARGUMENTS]]: runs the screen under a shell that outlives it, and
# that notes its pid and status, and the terminal's modes before and after.
start_screen() {
    printf 'app;main;big;leaf 75\napp;main;small;leaf 25\n' >stacks.folded
    cat >run.sh <<EOF
ulimit -c 0
stty -g >modes.before
echo before the screen
bash -c 'echo \$\$ >pid; ${3:-} exec "\$0" ${4:---input stacks.folded}' '$STACKTOP'
status=\$?
stty -g >modes.after
echo \$status >status
exec sleep 600
EOF
    start_terminal "$1" "$2" 'LC_ALL=C.UTF-8 bash run.sh'
}

# has_terminal_flags DIGITS: alternate screen, visible cursor and mouse reporting, each 0 or 1.
has_terminal_flags() {
    [[ $(run_tmux display-message -p '#{alternate_on}#{cursor_flag}#{mouse_any_flag}') == "$1" ]]
}

assert_restored() {
    wait_until test -s status
    assert_equal "$(cat modes.after)" "$(cat modes.before)"
    wait_until has_terminal_flags 010
}

screen_lacks() {
    [[ $(run_tmux capture-pane -p) != *"$1"* ]]
}

test_keys_browse_and_q_restores_the_terminal() {
    start_screen 80 24
    wait_for_screen '100.0%.*leaf'
    has_terminal_flags 101
    send_keys Enter
    wait_for_screen '├─ 75% big'
    send_keys Down x
    wait_for_screen 'zoom: through big'
    send_keys Left / s m a
    wait_for_screen 'filter: sma'
    send_keys Escape
    wait_for_screen '└─ 25% small'
    send_keys q
    assert_restored
    assert_equal "$(cat status)" 0
    wait_for_screen 'before the screen'
}

test_signals_and_crashes_restore_the_terminal() {
    local signal
    for signal in INT TERM HUP QUIT SEGV ABRT BUS USR1; do
        mkdir "$signal"
        (
            cd "$signal"
            trap 'run_tmux kill-server' EXIT
            start_screen 80 24
            wait_for_screen leaf
            run_tmux display-message -p '#{pid}' >server_pid
            kill -"$signal" "$(cat pid)"
            assert_restored
        )
        wait_until has_exited "$(<"$signal/server_pid")"
    done
}

test_a_hangup_ends_the_run_even_with_sighup_ignored() {
    start_screen 80 24 'trap "" HUP;'
    wait_for_screen leaf
    run_tmux kill-server
    wait_until has_exited "$(cat pid)"
}

test_sigterm_works_while_output_is_stopped() {
    start_screen 80 24
    wait_for_screen leaf
    send_keys C-s E
    kill -TERM "$(cat pid)"
    wait_until test -s status
    assert_equal "$(cat modes.after)" "$(cat modes.before)"
}

test_sigterm_works_while_the_terminal_buffer_is_full() {
    require_programs python3
    seq -f 'app;main;function_%g 1' 3000 >stacks.folded
    python3 - "$STACKTOP" <<'EOF'
import fcntl, os, pty, signal, struct, sys, termios
signal.alarm(60)
pid, master = pty.fork()
if not pid:
    fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 3000, 200, 0, 0))  # Fills the buffer.
    os.execve(sys.argv[1], ["stacktop", "--input", "stacks.folded"], {**os.environ, "TERM": "xterm"})
seen = b""
while b"function_" not in seen:
    seen += os.read(master, 100)
os.kill(pid, signal.SIGTERM)
os.waitpid(pid, 0)
assert termios.tcgetattr(master)[3] & termios.ECHO
EOF
}

test_suspend_and_resume() {
    echo 'app;main;leaf 1' >stacks.folded
    start_terminal 80 24 'HISTFILE= bash --norc --noprofile -i'
    send_keys "'$STACKTOP' --input stacks.folded" Enter
    wait_for_screen leaf
    send_keys C-z
    wait_for_screen Stopped
    has_terminal_flags 010
    send_keys fg Enter
    wait_for_screen leaf
    send_keys Down Enter
    wait_for_screen 'No callers'
    has_terminal_flags 101
}

test_a_frame_takes_few_writes() {
    seq -f 'app;main;function_%g 1' 300 >many.folded
    start_screen 80 24 '' '--input many.folded'
    wait_for_screen 'q quit'
    local io before
    io=/proc/$(cat pid)/io
    [[ -r $io ]] || skip "no I/O accounting"
    before=$(awk '/^syscw/ { print $2 }' "$io")
    send_keys E
    wait_for_screen '100% main'
    (($(awk '/^syscw/ { print $2 }' "$io") - before < 10)) || fail "$(cat "$io") after $before"
}

test_without_an_alternate_screen_the_last_line_is_cleared() {
    start_screen 80 24 'TERM=vt100'
    wait_for_screen 'q quit'
    send_keys q
    wait_until test -s status
    wait_until screen_lacks 'q quit'
}

test_names_show_at_20_by_5_and_after_a_resize() {
    start_screen 20 5 'LINES=50 COLUMNS=200'
    wait_for_screen '100.0% +leaf'
    run_tmux resize-window -x 120 -y 30
    wait_for_screen 'Self +Total .*Symbol'
    wait_for_screen 'q quit'
}

test_an_unknown_terminal_gets_the_built_in_description() {
    start_screen 80 24 'TERM=no-such-terminal'
    wait_for_screen leaf
    send_keys Enter Down Right
    wait_for_screen 'Annotate big'
    send_keys q q
    assert_restored
}

test_a_dumb_terminal_is_rejected_in_one_line() {
    start_screen 120 24 'TERM=dumb'
    wait_for_screen 'use --stdio'
    assert_restored
    assert_equal "$(cat status)" 1
}

test_ascii_and_no_color() {
    start_screen 80 24 'LC_ALL=C NO_COLOR=1'
    wait_for_screen leaf
    send_keys Enter
    wait_for_screen '\|- 75% big'
    run_tmux capture-pane -p -e >screen
    ! LC_ALL=C grep -qP '[\x80-\xff]|\x1b\[([0-9]+;)*[34][0-8][;m]' screen || fail "$(cat -v screen)"
}

test_the_mouse_selects_and_unknown_keys_do_nothing() {
    start_screen 80 24
    wait_for_screen leaf
    local row
    row=$(grep -n small screen | cut -d: -f1)
    send_keys -l $'\e[27;5;113~'
    if [[ $(run_tmux display-message -p '#{mouse_sgr_flag}') == 1 ]]; then
        send_keys -l $'\e'"[<0;40;${row}M"
    else
        send_keys -H 1b 5b 4d 20 48 "$(printf %x $((32 + row)))"
    fi
    send_keys x
    wait_for_screen 'zoom: through small'
}

test_keys_come_from_the_terminal_when_the_profile_is_piped_in() {
    start_screen 80 24 '' '--input - <stacks.folded'
    wait_for_screen leaf
    send_keys q
    assert_restored
}

test_a_target_that_exits_is_announced_and_stays() {
    require_sampling
    spawn_process bash -c 'while :; do :; done'
    start_screen 80 24 '' "-d 0.2 -p $PID"
    wait_for_screen '% .*bash'
    kill "$PID"
    wait_for_screen 'target exited'
    send_keys s c o m m Enter
    wait_for_screen '100.0% .*bash$'
}

test_w_shows_where_a_blocked_target_waits() {
    require_root
    require_sampling
    spawn_process sleep 600
    start_screen 100 24 '' "-d 0.2 -p $PID"
    wait_for_screen 'mostly blocked or preempted: w'
    send_keys w
    wait_for_screen 'off-cpu'
    wait_for_screen '100.0% .*sleep'
}

test_w_restarts_on_another_process() {
    require_root
    require_sampling
    mkfifo unused
    local name
    for name in "one$$" "two$$"; do
        cp "$BASH" "$name"
        spawn_process "./$name" -c 'while :; do for _ in {1..3000}; do :; done; read -t 0.01 <>unused; done'
    done
    start_screen 100 24 '' "-d 0.2 --half-life 0 -s comm --comms one$$,two$$"
    wait_for_screen "% .*one$$"
    wait_for_screen "% .*two$$"
    send_keys / o n e Enter w
    wait_for_screen off-cpu
    wait_for_screen "% .*one$$"
    send_keys w / BSpace BSpace BSpace t w o Enter w
    wait_for_screen off-cpu
    wait_for_screen "% .*two$$"
    send_keys Left
    wait_until screen_lacks unfilter
    wait_for_screen "% .*two$$"
    assert_no_match screen "% .*one$$"
}

test_a_decaying_view_is_saved_completely_and_without_decay() {
    require_programs jq
    require_sampling
    build_workload saved
    build_workload steady
    start_screen 100 24 '' "-e cpu-clock -F 2000 -d 0.1 --half-life 0.1 -- sh -c \"./saved 300; exec ./steady\""
    wait_for_screen inner_work
    wait_until screen_lacks ' saved '
    send_keys W Enter
    wait_for_screen 'Saved to '
    send_keys q y
    "$STACKTOP" --input ./*.pb.gz -s comm -o reopened.json
    assert_near "$(jq '.events[0].rows[] | select(.comm == "saved").period / 1e6' reopened.json)" 300 10%
    assert_near "$(jq '[.events[0].rows[].cpu_percent] | add' reopened.json)" \
        "$(jq '.events[0].period / 1e7 / .duration' reopened.json)" 1% "the CPU percentage"
    local described
    described=$(zcat ./*.pb.gz | grep -aoE '"span\.(start|end)":[0-9]+' |
        awk -F : 'NR == 1 { start = $2 } END { print ($2 - start) / 1e9 }')
    assert_near "$(jq .duration reopened.json)" "$described" 0.01 "the duration"
    assert_match screen 'Saved to .* as pprof'
}

run_tests "$@"
