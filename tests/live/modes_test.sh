#!/usr/bin/env bash
# shellcheck source=cli_lib.sh
source "$(dirname "$0")/cli_lib.sh"

test_one_report_has_the_documented_json() {
    start_steady_target
    assert_status 0 "$STACKTOP" -p "$TARGET_PID" -e cpu-clock,page-faults --duration 0.7 --format json
    assert_equal "$(wc -l <out)" 1
    assert_json out ".version == 1 and .target == \"pid $TARGET_PID\" and .host == \"$(uname -n)\""
    assert_json out '.duration >= 0.6 and .lost == 0 and .throttled >= 0 and (.notices | type) == "array"'
    assert_json out '[.events[].name | sub(":.*"; "")] == ["cpu-clock", "page-faults"]'
    assert_json out '.events[0] | .samples == ([.rows[].samples] | add) and .period == ([.rows[].period] | add)'
    assert_json out '.events[0] | [.truncated, .pruned, .unnamed] | all(type == "number")'
    assert_json out '.events[0].rows[0] | .comm == "steady" and .dso == "steady" and .symbol == "inner_work"'
    assert_json out '.events[0].rows[0] | .cpu_percent > 0 and .total >= .self'
}

test_a_pipe_gets_a_report_at_each_refresh_and_input_is_not_read() {
    start_steady_target
    echo q >input
    exec 3<input
    spawn_process bash -c 'exec "$@" <&3 >out' - "$STACKTOP" -p "$TARGET_PID" -d 0.2 --format json
    wait_until has_lines out 4
    kill -TERM "$PID"
    assert_exits "$PID" 0
    assert_equal "$(cat <&3)" q
    jq -s . out >all
    assert_json all '.[-1].events[0].rows[0].symbol == "inner_work"'
    assert_json all '[.[].duration] | . == unique'
}

test_zero_reports_each_interval_once() {
    require_sampling
    build_workload process_tree
    mkfifo start_fifo
    spawn_process ./process_tree start_fifo
    wait_until test -s ready
    spawn_process "$STACKTOP" -p "$PID" -e cpu-clock -F 2000 -z -d 0.1 --format json >out
    wait_until has_lines out 1
    echo >start_fifo
    assert_exits "$PID" 0
    assert_near "$(jq -s '[.[].events[0].period] | add / 1e6' out)" 1200 5% "the milliseconds in all reports"
}

test_a_target_that_exits_ends_the_run() {
    start_steady_target
    spawn_process "$STACKTOP" -p "$TARGET_PID" --stdio -d 0.1 >out
    wait_until grep -q inner_work out
    kill "$TARGET_PID"
    assert_exits "$PID" 0
    assert_no_match out $'\e'
}

test_an_interrupt_still_writes_the_report() {
    start_steady_target
    spawn_process "$STACKTOP" -p "$TARGET_PID" --duration 1h -o out.json
    wait_until is_sampling "$PID"
    kill -INT "$PID"
    assert_exits "$PID" 0
    assert_json out.json '.duration < 3600 and (.events | length) == 1'
}

test_nohup_is_respected() {
    start_steady_target
    spawn_process nohup "$STACKTOP" -p "$TARGET_PID" --format json -d 0.1 >out
    wait_until has_lines out 1
    kill -HUP "$PID"
    wait_until has_lines out $(($(wc -l <out) + 3))
}

test_a_closed_pipe_ends_the_run_without_an_error() {
    start_steady_target
    "$STACKTOP" -p "$TARGET_PID" -d 0.1 2>stderr | head -n 1 >first_line
    assert_status 1 grep pipe stderr
    assert_match first_line stacktop
}

test_a_signal_interrupts_a_blocked_write() {
    write_large_profile
    mkfifo pipe
    exec 3<>pipe
    spawn_process "$STACKTOP" --input large.folded --format json >pipe 2>err
    read -r -n 1 -u 3
    kill -TERM "$PID"
    assert_exits "$PID" 1
    assert_match err 'cannot write standard output'
}

test_a_signal_ends_the_wait_for_input() {
    mkfifo pipe
    spawn_process "$STACKTOP" --input pipe --format folded >out 2>err
    exec 3>pipe
    kill -TERM "$PID"
    assert_exits "$PID" 1
    assert_match err '^stacktop: interrupted'
}

test_input_formats_are_detected_in_files_and_pipes() {
    write_small_profile
    "$STACKTOP" --input small.folded -o saved.pb.gz
    "$STACKTOP" --input - --format folded <small.folded | sort >from_file
    dd if=saved.pb.gz bs=3 status=none | "$STACKTOP" --input - --format folded | sort >from_pipe
    sort small.folded | diff - from_file
    diff from_file from_pipe
    assert_rejected 1 'cannot open missing: No such file' --input missing
    assert_rejected 1 '\. is a directory, and not one that' --input .
    assert_rejected 1 'cannot open missing' --input small.folded --baseline missing
}

test_max_stack_truncates_the_stacks_of_an_input() {
    write_small_profile
    assert_status 0 "$STACKTOP" --input small.folded --max-stack 2 --format folded
    assert_match out '^web;\[truncated\];serve;parse 600$'
    assert_match out '^db;main;hash 200$'
}

test_several_inputs_merge_by_host() {
    write_small_profile
    echo 'web;main;serve;parse 3000' >other.folded
    assert_status 0 "$STACKTOP" --input small.folded other.folded -s host --format json
    assert_json out '[.events[0].rows[] | [.host, .self]] == [["other.folded", 75], ["small.folded", 25]]'
}

test_a_baseline_adds_the_change() {
    write_small_profile
    printf '%s\n' 'web;main;serve;parse 500' 'web;main;gone 500' >before.folded
    assert_status 0 "$STACKTOP" --input small.folded --baseline before.folded -s symbol --format json
    assert_equal "$(sum_row_field out parse change)" 10
    assert_equal "$(sum_row_field out gone change)" -50
}

test_merging_hosts_of_different_durations_gives_a_notice() {
    local fixtures=$ROOT/tests/fixtures
    assert_status 0 "$STACKTOP" --input "$fixtures"/format-v1/{cpu,negative-times}.pb.gz --format json
    assert_json out '[.notices[] | select(test("covers only")) | split(" ")[0]] == ["cpu.pb.gz"]'
}

test_a_filter_is_stated_and_saved() {
    write_small_profile
    assert_status 0 "$STACKTOP" --input small.folded --comms db --format json
    assert_json out '.filters == "comms: db"'
    "$STACKTOP" --input small.folded --comms db -o db.pb.gz
    assert_status 0 "$STACKTOP" --input db.pb.gz --format json
    assert_json out '.events[0].period == 300 and any(.notices[]; contains("(comms: db)"))'
}

test_options_without_effect_give_a_notice() {
    write_small_profile
    assert_status 0 "$STACKTOP" --input small.folded --half-life 2 -s symbol_from --format json
    assert_match err 'half-life has no effect'
    assert_match err 'symbol_from is empty: it needs branches'
    assert_status 0 "$STACKTOP" --input small.folded --half-life 0 --format json
    assert_json out '.notices == []'
}

test_an_unresponsive_debuginfod_server_does_not_block_the_report() {
    require_programs python3
    require_sampling
    build_workload steady -s
    spawn_process python3 "$ROOT/tests/workloads/debuginfod.py" hang port
    wait_until test -s port
    DEBUGINFOD_URLS=http://127.0.0.1:$(<port) DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1 \
        assert_status 0 "$STACKTOP" --debuginfod --format json -- ./steady 300
    assert_json out '.events[0].rows[0].symbol | startswith("[steady+0x")'
    assert_json out 'any(.notices[]; startswith("debuginfod had not finished"))'
}

test_a_terminal_gets_the_screen_or_progress() {
    start_steady_target
    write_small_profile
    start_terminal 100 30 "$STACKTOP --input small.folded; echo screen ended \$?
        $STACKTOP -p $TARGET_PID --duration 1h -o out.txt; echo report ended \$?; cat"
    wait_for_screen 'q quit'
    send_keys q
    wait_for_screen 'sampling: [0-9]+ of 3600 s'
    assert_match screen 'screen ended 0'
    kill -INT "$(pgrep -P "$(run_tmux display-message -p '#{pane_pid}')")"
    wait_for_screen 'report ended 0'
    assert_no_match screen 'sampling:'
    assert_match out.txt steady
}

run_tests "$@"
