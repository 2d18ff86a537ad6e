#!/usr/bin/env bash
# shellcheck source=cli_lib.sh
source "$(dirname "$0")/cli_lib.sh"

test_help_and_version() {
    assert_status 0 "$STACKTOP" --help
    assert_match out '^Usage: stacktop'
    assert_match out '--call-graph=MODE'
    assert_match out 'symbol_daddr'
    assert_status 0 "$STACKTOP" --version
    assert_match out '^stacktop [0-9]+\.[0-9]+\.[0-9]+$'
    # shellcheck disable=SC2016 # For the inner shell.
    assert_status 1 sh -c 'exec "$0" --help >/dev/full' "$STACKTOP"
    assert_match err 'No space left'
}

test_invalid_options() {
    assert_rejected 2 'unknown option --bogus; .*--help' -n --bogus=1
    assert_rejected 2 'unknown option -Q' -nQz
    assert_rejected 2 '-p needs a value' -gp
    assert_rejected 2 '--duration needs a value' --duration
    assert_rejected 2 '--stdio takes no value' --stdio=yes
    assert_rejected 2 '--sym is ambiguous' --sym x
    assert_rejected 2 "unexpected argument 'make'" make
    assert_rejected 2 'a command must follow' -n --
    assert_rejected 2 'unknown option --a\\x1b\[2J\\x0ab' $'--a\e[2J\nb'
}

test_invalid_values() {
    local value
    for value in '' x 0 -5 1.5 ' 9' 9x 0x10 99999999999999999999; do
        assert_rejected 2 '-F takes' -F "$value"
    done
    for value in 0 -1 nan inf 1e99 1,5 2x; do
        assert_rejected 2 '--duration takes' --duration "$value"
    done
    assert_rejected 2 '--max-memory takes' --max-memory 128
    assert_rejected 2 '--percent-limit takes' --percent-limit 101
    assert_rejected 2 '--scale takes' --scale 0/us
    assert_rejected 2 '--call-graph takes' --call-graph frames
    assert_rejected 2 '65528' --call-graph dwarf,70000
    assert_rejected 2 'att or intel' -M arm
    assert_rejected 2 "unknown format 'xml'" --format xml
    assert_rejected 2 'colour' -s comm,colour
    assert_rejected 2 'colour' --fields colour
    assert_rejected 2 '' --ignore-callees '('
}

test_conflicting_options() {
    write_small_profile
    assert_rejected 2 '-F and -c' -F 99 -c 1000
    assert_rejected 2 '-K and -U' -KU
    assert_rejected 2 '--filter must follow' --filter 'pid > 1'
    assert_rejected 2 '-p is for live sampling' --input small.folded -p 1
    assert_rejected 2 'different sources' --input small.folded -- true
    assert_rejected 2 'only once' --input - --input -
    assert_rejected 2 'text or json' --annotate main --format svg
    assert_rejected 2 'would replace the input' --input small.folded -o ./small.folded
    assert_rejected 2 'needs a group of 2' --input small.folded --group-sort-idx 1
    assert_rejected 2 "no event 'cycles'" --input small.folded -e cycles
}

test_every_option_of_perf_top_is_known_or_explained() {
    require_perf
    assert_rejected 2 'use --percent-limit' -f 5
    assert_rejected 2 'use braces' --group
    local option options status
    assert_status 129 perf top -h
    mapfile -t options < <(cat out err | grep -oE '^ +(-., )?--[a-z_-]+' | grep -oE -- '--.*')
    ((${#options[@]} >= 40)) || fail "only ${#options[@]} options in the output of perf top -h"
    for option in "${options[@]}"; do
        status=0
        "$STACKTOP" --version "$option" >output 2>&1 || status=$?
        [[ $status == [02] ]] || fail "exit status $status for $option"
        assert_no_match output 'unknown option|ambiguous'
    done
}

test_common_perf_top_command_lines() {
    start_steady_target
    assert_status 0 "$STACKTOP" -g -p "$TARGET_PID" --duration 0.5
    assert_match out 'inner_work'
    [[ $(grep -c outer_work out) -ge 2 ]] || fail "no call chains: $(cat out)"
    assert_status 0 "$STACKTOP" -F 49 -ns comm,dso -p "$TARGET_PID" --duration 1
    assert_match out 'Samples'
    assert_no_match out 'inner_work'
    assert_status 0 "$STACKTOP" --call-graph dwarf,16384,graph,0.5,caller --no-children -K -z -E 1 \
        --sort comm,symbol --fields overhead,sample,symbol -p "$TARGET_PID" --duration 0.5 --format json
    assert_json out '.events[0].rows | length == 1 and .[0].symbol == "inner_work"'
}

test_rows_follow_the_options() {
    write_small_profile
    print_rows() {
        "$STACKTOP" --input small.folded --format json "$@" |
            jq -r '[.events[0].rows[] | "\(.symbol // .comm)=\(.self)"] | join(" ")'
    }
    assert_equal "$(print_rows -s sym --no-children)" 'parse=60 hash=30 copy=10'
    assert_equal "$(print_rows -s sym -g -E 2)" 'main=0 serve=0'
    assert_equal "$(print_rows -s comm)" 'web=70 db=30'
    assert_equal "$(print_rows -s sym --no-children --percent-limit 20)" 'parse=60 hash=30'
    assert_equal "$(print_rows -s sym --no-children -U)" 'copy=100'
    assert_equal "$(print_rows -s sym --no-children -U --percentage absolute)" 'copy=10'
    assert_equal "$(print_rows -s comm --symbols hash --symbols copy)" 'db=75 web=25'
}

test_doctor_and_event_list() {
    require_sampling
    assert_status 0 "$STACKTOP" --doctor
    assert_match out '  (yes|limited)  '
    assert_status 0 "$STACKTOP" --list-events cpu-clock
    assert_match out '^cpu-clock .* yes '
    assert_no_match out '^page-faults'
    assert_rejected 1 'no event mentions' --list-events no-such-event-anywhere
}

run_tests "$@"
