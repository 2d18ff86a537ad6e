#!/usr/bin/env bash
# shellcheck source=cli_lib.sh
source "$(dirname "$0")/cli_lib.sh"

export_profile() {
    "$STACKTOP" --input small.folded "$@"
}

assert_no_temporary_file() {
    assert_equal "$(find . -name '.stacktop-*')" ''
}

test_the_extension_selects_the_format() {
    write_small_profile
    umask 0
    local name
    for name in p.txt p.json p.folded p.pb.gz p.svg p.HTML plain; do
        assert_status 0 export_profile -o $name
        assert_equal "$(stat -c %a $name)" 600
        assert_empty out
    done
    assert_match p.txt '60\.0+%.*parse'
    cmp p.txt plain
    assert_json p.json '.events[0].period == 1000'
    assert_match p.folded '^web;main;serve;parse 600$'
    gzip -t p.pb.gz
    assert_match p.svg '<svg'
    assert_match p.HTML '<html'
    export_profile -o p.txt --format json
    cmp p.txt p.json
    assert_rejected 2 'names no format' --input small.folded -o p.png
    assert_no_temporary_file
}

test_the_path_is_checked_before_anything_runs() {
    mkdir directory
    assert_rejected 1 'cannot write missing/p.json: No such file' -o missing/p.json -- touch ran
    assert_rejected 1 'Is a directory' -o directory -- touch ran
    assert_rejected 1 'Bad file descriptor' -o /dev/fd/19 -- touch ran
    [[ ! -e ran ]]
}

test_a_failed_write_leaves_the_old_file() {
    write_large_profile
    echo old >p.json
    assert_status 1 prlimit --fsize=20000 "$STACKTOP" --input large.folded -o p.json
    assert_match err 'cannot write p.json: File too large'
    assert_equal "$(cat p.json)" old
    assert_no_temporary_file
}

test_a_full_or_closed_output_is_an_error() {
    write_small_profile
    assert_rejected 1 'No space left' --input small.folded -o /dev/full
    [[ -c /dev/full ]]
    local status=0
    export_profile >/dev/full 2>err || status=$?
    assert_equal "$status" 1
    assert_match err 'cannot write standard output: No space left'
    status=0
    export_profile >&- 2>err || status=$?
    assert_equal "$status" 1
    assert_match err 'cannot write standard output'
}

test_a_link_is_replaced_and_not_followed() {
    write_small_profile
    echo precious >other
    ln -s other p.json
    export_profile -o p.json
    assert_equal "$(cat other)" precious
    [[ ! -L p.json && -s p.json ]]
}

test_descriptors_and_fifos_are_written_in_place() {
    write_small_profile
    export_profile --format folded >expected
    assert_match expected parse
    echo first >appended
    export_profile --format folded -o /dev/stdout >>appended
    diff <(echo first && cat expected) appended
    export_profile --format folded -o - | cmp - expected
    mkfifo pipe
    spawn_process cat pipe >piped
    export_profile --format folded -o pipe
    assert_exits "$PID" 0
    cmp piped expected
    assert_rejected 1 'nothing is reading it' --input small.folded -o pipe
}

test_a_fifo_of_another_user_is_rejected() {
    require_root
    write_small_profile
    mkfifo pipe
    chown 65534 pipe
    assert_rejected 1 'not permitted' --input small.folded -o pipe
}

test_json_escapes_special_characters_in_names() {
    printf 'a"b;main;q\\<x>\033[2J\377 1\n' >small.folded
    assert_status 0 export_profile --format json
    assert_equal "$(jq -r '.events[0].rows[0] | .comm + " " + .symbol' out)" 'a"b q\<x>\x1b[2J\xff'
}

test_json_has_the_requested_fields() {
    write_small_profile
    assert_status 0 export_profile --format json -s comm,symbol -H --scale 100/us --show-cpu-utilization
    assert_json out '.scale == {divisor: 100, unit: "us"}'
    assert_json out '.events[0].rows[0] | .level == 0 and .symbol == null and .period == 700 and .scaled_period == 7'
    assert_json out '.events[0].rows[1] | .level == 1 and .comm == "web" and .symbol == "parse"'
}

run_tests "$@"
