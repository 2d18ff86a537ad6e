#!/usr/bin/env bash
# Saved profiles: reopened by stacktop, and compared with Go's pprof.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

FIXTURE=$ROOT/tests/fixtures/format-v1/inlined.pb.gz

run_go() {
    HOME=$PWD GOCACHE=$PWD/go-cache GOFLAGS='' GOPROXY=off go "$@"
}

# Both print "self total name" for each function, with the figures in the event's own unit.
print_stacktop_rows() {
    "$STACKTOP" --input "$1" --format json -s symbol "${@:2}" |
        jq -r '.events[0] | .period as $all | .rows[] | "\(.period) \(.total * $all / 100) \(.symbol)"' |
        sort -k 3
}

print_pprof_rows() {
    run_go tool pprof -top -nodefraction=0 -unit="$2" -symbolize=none "$1" |
        sed -n '/flat%/,$p' | sed '1d; s/ (\(partial-\)\?inline)$//' |
        awk '$4 + 0 { line = $0; sub(/^ *([^ ]+ +)([^ ]+ +)([^ ]+ +)([^ ]+ +)([^ ]+ +)/, "", line)
            printf "%.0f %.0f %s\n", $1, $4, line }' | sort -k 3
}

# assert_pprof_agrees FILE UNIT [OPTIONS...]. Our totals come from rounded percentages.
assert_pprof_agrees() {
    print_stacktop_rows "$1" "${@:3}" >actual
    print_pprof_rows "$1" "$2" >expected
    [[ -s actual ]] || fail "no rows in $1"
    diff <(cut -d ' ' -f 1,3- actual) <(cut -d ' ' -f 1,3- expected)
    paste <(cut -d ' ' -f 1,2 actual) <(cut -d ' ' -f 2 expected) |
        awk '{ all += $1; gap = $2 - $3; if (gap * gap > worst * worst) worst = gap }
            END { exit worst * worst > (all / 1e5) ^ 2 }' || fail "totals differ: $(paste actual expected)"
}

test_go_pprof_reads_a_saved_profile() {
    require_programs go jq
    require_sampling
    build_workload saved
    # pprof would join a kernel function to a user one of the same name.
    "$STACKTOP" -K -o plain.pb.gz -- ./saved 300
    "$STACKTOP" -K --inline -o inlined.pb.gz -- ./saved 300
    assert_pprof_agrees plain.pb.gz ns
    assert_pprof_agrees inlined.pb.gz ns --inline
    assert_match expected ' mix$'
    "$STACKTOP" --input plain.pb.gz -o again.pb.gz
    "$STACKTOP" --input again.pb.gz --inline -o inlined.folded
    assert_match inlined.folded ';leaf[^;]*;mix [0-9]+$'

    run_go tool pprof -raw -symbolize=none plain.pb.gz >raw
    assert_match raw "^Comment: Kernel: $(uname -r | cut -d + -f 1)"
    assert_match raw 'process:\[saved\]'
    assert_match raw 'leaf .*saved\.c:[1-9]'
    assert_match raw "/saved $(readelf -n saved | awk '/Build ID/ { print $3 }')"
}

test_profiles_of_a_go_program_are_imported() {
    require_programs go jq
    run_go build -o profiled "$ROOT/tests/workloads/go_profiled.go"
    ./profiled
    assert_pprof_agrees cpu.pprof ns
    assert_match actual ' main\.work$'
    assert_pprof_agrees heap.pprof B
    assert_status 2 "$STACKTOP" --input cpu.pprof --baseline heap.pprof --stdio
    assert_match err 'the baseline heap.pprof has .*does not compare with cpu'

    run_go tool pprof -proto -base heap.pprof later.pprof >delta.pprof
    "$STACKTOP" --input delta.pprof -o delta.json
    print_pprof_rows delta.pprof B >expected
    assert_match expected "^$(sum_row_field delta.json main.replace period) .* main.replace$"
    assert_match expected "^-$(sum_row_field delta.json 'main.work [decrease]' period) .* main.work$"

    assert_status 1 "$STACKTOP" --input legacy.txt
    assert_match err 'legacy pprof.*: go tool pprof -proto PROGRAM legacy.txt > out.pb.gz$'
    run_go tool pprof -proto profiled legacy.txt >out.pb.gz
    "$STACKTOP" --input out.pb.gz -o legacy.json
    assert_between "$(sum_row_field legacy.json main.replace self)" 90 100
}

test_a_stripped_program_reopens_with_the_addresses_of_its_functions() {
    require_sampling
    build_workload saved -no-pie
    local leaf
    leaf=$(nm saved | awk '$3 ~ /^leaf/ { sub(/^0+/, "", $1); print $1; exit }')
    strip saved
    "$STACKTOP" -o saved.pb.gz -- ./saved 300
    rm saved
    "$STACKTOP" --input saved.pb.gz -o first.folded
    assert_between "$(get_folded_percent first.folded ";\[saved\+0x$leaf\]")" 90 100
    "$STACKTOP" --input first.folded -o second.folded
    cmp first.folded second.folded
}

test_a_profile_of_version_1_still_opens() {
    require_programs jq
    "$STACKTOP" --input "$FIXTURE" --format folded | diff - "${FIXTURE%.pb.gz}.folded"
    "$STACKTOP" --input - --inline -s symbol,srcline -o rows.json <"$FIXTURE"
    assert_equal "$(jq -r '.events[0].rows[0] | "\(.symbol) \(.srcline)"' rows.json)" 'mix saved.c:10'
}

# Its description has only the latest slices, and the samples before those have negative times.
test_a_profile_with_negative_times_opens_at_its_true_rate() {
    require_programs jq
    "$STACKTOP" --input "${FIXTURE%/*}/negative-times.pb.gz" -s comm -o rows.json
    assert_equal "$(jq '.events[0].samples' rows.json)" 2083
    assert_json rows.json '.events[0].period / 1e7 / .duration - .events[0].rows[0].cpu_percent | fabs < 0.1'
    assert_between "$(jq '.events[0].rows[0].cpu_percent' rows.json)" 95 101
}

test_hardware_captures_reopen_to_the_same_rows() {
    require_programs jq
    local capture rows='[.events[] | del(.rows) + {rows: (.rows | sort)}]'
    for capture in "$ROOT"/../shared/perf-data/perf.data.{branch-4.14,group_desc-4.14,weight_struct}; do
        [[ -f $capture ]] || skip "no captures in ../shared"
        "$STACKTOP" --input "$capture" -o saved.pb.gz
        "$STACKTOP" --input "$capture" -o before.json
        "$STACKTOP" --input saved.pb.gz -o after.json
        assert_json after.json '.events[0].rows != []'
        diff <(jq "$rows" before.json) <(jq "$rows" after.json)
    done
}

test_concatenated_profiles_are_rejected_with_the_remedy() {
    cat "$FIXTURE" "$FIXTURE" >both.pb.gz
    assert_status 1 "$STACKTOP" --input both.pb.gz
    assert_match err 'several files joined'
}

test_decompression_bombs_and_unbounded_input_are_rejected() {
    head -c 64M /dev/zero | gzip >bomb.pb.gz
    assert_status 1 "$STACKTOP" --input bomb.pb.gz
    assert_match err 'bomb.pb.gz expands past the limit of 200 times'
    assert_status 1 "$STACKTOP" --input /dev/zero
    assert_match err 'not a profile'
    truncate -s 2G huge.folded
    assert_status 1 "$STACKTOP" --input huge.folded
    assert_match err 'over the limit of 1024 MiB'
}

run_tests "$@"
