#!/usr/bin/env bash
# perf.data as input, against perf's own report.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

CAPTURES=$ROOT/../shared/perf-data

require_captures() {
    [[ -d $CAPTURES ]] || skip "no captures in ../shared"
}

# record_workload OPTIONS...: a short run of a workload, with perf.
record_workload() {
    require_perf
    [[ -x stack_shapes ]] || build_workload stack_shapes
    perf record -q -N -F 2000 "$@" -- ./stack_shapes split 200
}

# Both print "event|command|object samples period", sorted.
print_perf_rows() {
    perf report -f -i "$1" --stdio --no-children --no-group --no-branch-stack -g none -t '|' \
        -F sample,period,comm,dso -s comm,dso -w 20,20,32,99 2>/dev/null | awk -F ' *[|] *' '
        /^# Samples:/ {
            split($0, quoted, "\047")
            event = quoted[2]
            if (sub(/^cpu_(core|atom)\//, "", event)) sub(/\/$/, "", event)
        }
        !/^#/ && NF >= 4 {
            sub(/ +$/, "", $4)
            sub(/^\[kernel.kallsyms\]$/, "[kernel]", $4)
            sub(/^\[JIT\].*/, "[jit]", $4)
            key = event "|" $3 "|" $4
            samples[key] += $1
            period[key] += $2
        }
        END { for (key in samples) printf "%s %d %.0f\n", key, samples[key], period[key] }' | sort
}

print_stacktop_rows() {
    "$STACKTOP" --input "$1" -s comm,dso --percent-limit 0 --format json | jq -r '.events[] | .name as $event |
        .rows[] | select(.samples > 0) | "\($event)|\(.comm)|\(.dso) \(.samples) \(.period)"' | sort
}

assert_same_as_perf() {
    print_perf_rows "$1" >expected
    print_stacktop_rows "$1" >actual
    assert_match expected .
    diff expected actual || fail "in $1"
}

get_sample_count() {
    jq '[.events[].samples] | add' "$1"
}

test_captures_from_real_hardware_equal_perf_report() {
    require_perf
    require_captures
    for capture in "$CAPTURES"/perf.data.*; do
        # Older versions of perf cannot read the newest capture.
        if [[ $capture != *piped* ]] || perf report -f -i "$capture" --stdio 2>/dev/null | grep '^# Samples'; then
            assert_same_as_perf "$capture"
        fi
    done
}

test_captures_have_their_known_counts() {
    require_captures
    for known in callgraph-3.8:1768 forkexit-3.8:10335 group_desc-4.14:13 hybrid_topology:7 \
        weight_struct:14 branch-4.14:13 lost_samples-4.4:191 i686-3.4:703 \
        piped.header_features_aligned-6.12:9; do
        "$STACKTOP" --input "$CAPTURES/perf.data.${known%:*}" --format json >out
        assert_equal "${known%:*}:$(get_sample_count out)" "$known"
    done
}

test_hybrid_cores_give_one_profile() {
    require_captures
    "$STACKTOP" --input "$CAPTURES/perf.data.hybrid_topology" --format json >out
    assert_equal "$(jq -c '[.host, .events[].name]' out)" '["localhost","cycles:ppp"]'
    assert_json out '.events[0].rows | length > 0 and all(.cpu_percent == null)' # No time is recorded.
}

test_memory_levels_and_weights() {
    require_captures
    "$STACKTOP" --input "$CAPTURES/perf.data.weight_struct" -s mem --fields samples,weight --format json |
        jq '[.events[].rows[] | select(.samples > 0)]' >rows
    assert_equal "$(jq -c 'sort_by(.mem) | map(.samples) | sort' rows)" '[1,4,4,5]'
    assert_between "$(jq 'map(.samples * .weight) | add' rows)" 1724 1726 "the total weight"
}

test_every_layout_gives_perfs_rows_and_names() {
    record_workload -e cpu-clock:u,page-faults:u --call-graph dwarf -o plain
    record_workload -e cpu-clock:u --call-graph dwarf -z -o compressed
    record_workload -e cpu-clock:u --call-graph dwarf -o - >piped
    for file in plain compressed piped; do
        assert_same_as_perf $file
        "$STACKTOP" --input $file --format folded >named
        assert_between "$(get_folded_percent named ';main;split;')" 90 100 "the named share of $file"
        # shellcheck disable=SC2002 # The point is a pipe.
        cat $file | "$STACKTOP" --input - --format folded | cmp - named
    done
}

test_a_directory_gives_perfs_rows_and_names() {
    record_workload -e cpu-clock:u --call-graph dwarf --threads -o by_cpu
    record_workload -e cpu-clock:u --call-graph dwarf --threads=package -z -o compressed
    for directory in by_cpu compressed; do
        assert_same_as_perf $directory
        "$STACKTOP" --input $directory --format folded >named
        assert_between "$(get_folded_percent named ';main;split;')" 90 100 "the named share of $directory"
        "$STACKTOP" --input $directory/data --format folded | cmp - named
    done
    assert_status 1 "$STACKTOP" --input - <by_cpu/data
    assert_match err 'pass the whole directory'
    mv compressed/data.0 compressed/data.4095
    assert_status 1 "$STACKTOP" --input compressed
    assert_match err 'cannot open compressed/data.0'
}

test_a_compressed_recording_from_this_host_names_the_kernel() {
    require_perf
    require_root
    perf record -q -N -z -e cpu-clock -o perf.data -- dd if=/dev/zero of=/dev/null count=300000
    "$STACKTOP" --input perf.data --format folded >out
    assert_match out '(read|write|syscall)[^;]*_\[k\]'
}

test_samples_without_times_have_no_cpu_percent() {
    record_workload -e cpu-clock:u --no-timestamp --per-thread -o perf.data
    "$STACKTOP" --input perf.data --format json >out
    assert_between "$(sum_row_field out leaf self)" 90 100
    assert_equal "$(sum_row_field out leaf cpu_percent)" 0
}

test_data_addresses_in_bss_are_named() {
    require_perf
    echo 'volatile char zeros[1 << 20];
        int main(void) { for (int i = 0; i < 1 << 20; i += 4096) zeros[i] = 1; }' |
        gcc -static -xc - -o app
    perf record -q -N -e page-faults:u -c 1 -d -o perf.data ./app
    "$STACKTOP" --input perf.data -s symbol_daddr --format json >out
    assert_match out '"zeros\+0x80000"'
}

test_a_rebuilt_program_gives_no_names() {
    record_workload -e cpu-clock:u -o perf.data
    build_workload stack_shapes -O1
    "$STACKTOP" --input perf.data --format folded >out
    assert_match out stack_shapes
    assert_no_match out leaf
}

test_tracepoints_have_their_fields() {
    require_perf
    perf list tracepoint | grep sched:sched_process_exec || skip "no tracefs"
    perf record -q -N -e sched:sched_process_exec -o perf.data /bin/true
    "$STACKTOP" --input perf.data -s trace --format json >out
    assert_match out 'filename=/bin/true'
}

test_an_unsafe_print_format_gives_plain_fields() {
    local seed=$ROOT/tests/fuzz/seeds/perf_data/pipe
    for print_format in '"%d",   REC->count / 0' '"%*d", 1 << 30, 123456' '"%d", REC->count[9999]'; do
        LC_ALL=C sed "s|\"count=%d\", REC->count|$print_format|" "$seed" >perf.data
        assert_status 1 cmp "$seed" perf.data
        "$STACKTOP" --input perf.data -s trace --format json >out
        assert_match out 'count=5'
    done
}

test_a_truncated_file_gives_its_complete_records() {
    record_workload -e cpu-clock:u --call-graph dwarf -o complete
    head -c $(($(stat -c %s complete) / 2)) complete >half
    "$STACKTOP" --input complete --format json >complete.json
    "$STACKTOP" --input half --format json >half.json
    assert_no_match complete.json 'cut short'
    assert_match half.json 'half is cut short'
    assert_match half.json '"cpu-clock'
    assert_between $((100 * $(get_sample_count half.json) / $(get_sample_count complete.json))) 40 60

    head -c 120 complete >header
    assert_status 1 "$STACKTOP" --input header
    assert_match err 'header is cut short or damaged'
}

test_unsupported_files_are_rejected_with_the_cause() {
    printf '2ELIFREP\0\0\0\0\0\0\0\150' >swapped
    assert_status 1 "$STACKTOP" --input swapped
    assert_match err big-endian

    assert_status 1 "$STACKTOP" --input .
    assert_match err "not one that 'perf record' wrote"

    require_perf
    perf stat record -o counts -e task-clock:u true 2>/dev/null
    assert_status 1 "$STACKTOP" --input counts
    assert_match err 'perf stat'
}

run_tests "$@"
