#!/usr/bin/env bash
# Figures stay right at the memory cap and in merges, and a report says what it lacks.
# shellcheck source=cli_lib.sh
source "$(dirname "$0")/cli_lib.sh"

FIXTURES=$ROOT/tests/fixtures/format-v1

# Every stack is new: 100 of 400 functions, under top_a or top_b.
write_distinct_stacks() {
    awk -v count="$1" 'BEGIN {
        srand(1)
        for (stack = 0; stack < count; stack++) {
            printf "app;main;%s", rand() < 0.75 ? "top_a" : "top_b"
            for (depth = 0; depth < 100; depth++)
                printf ";f%d", rand() * 400
            print " 1"
        }
    }' >distinct.folded
}

# get_largest_error FIELD: in points, among the 20 rows of full.json with the largest FIELD.
get_largest_error() {
    jq -n --arg field "$1" --slurpfile full full.json --slurpfile capped capped.json '
        ($capped[0].events[0].rows | INDEX(.symbol)) as $rows | $full[0].events[0].rows |
        sort_by(-.[$field])[:20] | map(.[$field] - ($rows[.symbol][$field] // 0) | fabs) | max'
}

test_the_top_functions_are_within_two_points_under_a_cap() {
    require_programs jq
    write_distinct_stacks 15000
    "$STACKTOP" --input distinct.folded -s symbol -o full.json
    local cap
    for cap in 128M 40M; do
        "$STACKTOP" --input distinct.folded -s symbol --max-memory $cap -o capped.json
        assert_json capped.json '.events[0] | .pruned > 0 and .period == 15000'
        assert_between "$(get_largest_error total)" 0 2 "Total at $cap"
        assert_between "$(get_largest_error self)" 0 2 "Self at $cap"
    done
}

test_a_profile_that_fits_the_cap_is_not_pruned() {
    require_programs jq
    write_distinct_stacks 8000
    "$STACKTOP" --input distinct.folded --max-memory 128M -o capped.json
    assert_json capped.json '.events[0].pruned == 0'
}

test_pruned_folded_stacks_are_real_ones_and_come_with_a_notice() {
    write_distinct_stacks 3000
    assert_status 0 "$STACKTOP" --input distinct.folded --max-memory 28M --format folded
    assert_match err 'random subset of its stacks'
    comm -23 <(cut -d ' ' -f 1 out | sort) <(cut -d ' ' -f 1 distinct.folded | sort) >invented
    assert_empty invented
    assert_equal "$(awk '{ sum += $2 } END { print sum }' out)" 3000
}

test_consecutive_recordings_merge_to_their_average() {
    require_programs jq
    local name summary='{duration, time: .events[0].period}'
    for name in cpu faded; do
        "$STACKTOP" --input "$FIXTURES/$name.pb.gz" --format json | jq "$summary"
    done | jq -s '{duration: map(.duration) | add, time: map(.time) | add}' >expected.json
    assert_status 0 "$STACKTOP" --input "$FIXTURES"/{faded,cpu}.pb.gz -s comm --format json
    assert_empty err
    assert_near "$(jq .duration out)" "$(jq .duration expected.json)" 0.001
    assert_near "$(jq '.events[0].rows[0].cpu_percent' out)" \
        "$(jq '.time / .duration / 1e7' expected.json)" 0.1
}

test_unnamed_code_of_two_builds_compares_as_one_row() {
    require_programs jq
    require_sampling
    local level
    for level in 1 2; do
        mkdir "O$level"
        build_workload saved "-O$level" -s -Wl,--build-id
        mv saved "O$level"
        "$STACKTOP" -K -o "O$level.pb.gz" -- "O$level/saved" 300
    done
    local unnamed='[.events[0].rows[] | select(.dso == "saved" and (.symbol | startswith("[")))]'
    "$STACKTOP" --input O2.pb.gz --baseline O1.pb.gz -o rebuilt.json
    assert_json rebuilt.json "$unnamed | map(.symbol) == [\"[saved]\"]"
    "$STACKTOP" --input O1.pb.gz -o old.json
    assert_near "$(jq "${unnamed}[0] | .cpu_percent - .change" rebuilt.json)" \
        "$(jq "$unnamed | map(.cpu_percent) | add" old.json)" 0.01
    "$STACKTOP" --input O2.pb.gz --baseline O2.pb.gz -o same.json
    assert_json same.json "$unnamed | length > 1 and all(.change == 0)"
}

# The reader cannot finish before the signal, since the FIFO stays open.
test_an_interrupted_conversion_fails_and_keeps_the_old_file() {
    write_large_profile
    echo old >out.folded
    mkfifo pipe
    spawn_process "$STACKTOP" --input pipe -o out.folded 2>err
    exec 3>pipe
    cat large.folded >&3
    kill -TERM "$PID"
    assert_exits "$PID" 1
    assert_match err 'interrupted while reading pipe; nothing was written'
    assert_equal "$(cat out.folded)" old
}

test_empty_folded_output_says_why() {
    assert_status 0 "$STACKTOP" --input "$FIXTURES/cpu.pb.gz" --comms nobody --format folded
    assert_empty out
    assert_match err 'no samples of cpu-clock pass the filters'
}

test_folded_output_says_that_records_were_lost() {
    local capture=$ROOT/../shared/perf-data/perf.data.lost_samples-4.4
    [[ -f $capture ]] || skip "no captures in ../shared"
    assert_status 0 "$STACKTOP" --input "$capture" --format folded
    assert_match err '[0-9]+ records were lost'
}

run_tests "$@"
