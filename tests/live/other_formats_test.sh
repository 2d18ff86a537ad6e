#!/usr/bin/env bash
# Other programs' profiles, from their real producers.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

record_workload() {
    require_perf
    [[ -x stack_shapes ]] || build_workload stack_shapes -fno-omit-frame-pointer
    perf record -q -N -F 500 "$@" -- ./stack_shapes split 100
}

# print_rows FILE KEYS: the rows of every event in the workload's own functions, sorted.
print_rows() {
    "$STACKTOP" --input "$1" -s "$2" --percent-limit 0 --format json | jq -r '.events[] |
        .name as $event | .rows[] | select(.samples > 0 and (.symbol | test("^(leaf|split|main)"))) |
        "\($event) \(.comm) \(.tid) \(.symbol) \(.samples) \(.period) \(.self) \(.cpu_percent)"' | sort
}

test_perf_script_text_gives_the_rows_of_its_recording() {
    local call_graph fields
    for call_graph in -g --no-buffering; do
        record_workload -e page-faults:u,cpu-clock:u --sample-cpu $call_graph -o perf.data
        print_rows perf.data comm,tid,symbol >expected
        assert_match expected ' leaf'
        for fields in +pid comm,pid,tid,cpu,misc,time,period,event,ip,sym; do
            perf script --header --ns --no-inline --show-task-events -F $fields >script.txt
            print_rows script.txt comm,tid,symbol | diff expected -
        done
    done
}

test_perf_script_text_has_the_stacks_of_its_recording() {
    record_workload -e cpu-clock:u -g -o perf.data
    "$STACKTOP" --input perf.data -o expected.folded
    perf script --no-inline | gzip | "$STACKTOP" --input - -o actual.folded
    local expected
    expected=$(get_folded_percent expected.folded ';main;split;')
    assert_between "$expected" 50 100
    assert_equal "$(get_folded_percent actual.folded ';main;split;')" "$expected"
}

test_a_cpuprofile_has_nodes_samples_lines_and_duration() {
    require_programs node jq
    node --cpu-prof --cpu-prof-name=app.cpuprofile "$ROOT/tests/workloads/cpu_profiled.js"
    "$STACKTOP" --input app.cpuprofile -s runtime,dso,symbol,srcline -o rows.json
    assert_equal "$(sum_row_field rows.json spin samples)" "$(jq '[.nodes[] |
        select(.callFrame.functionName == "spin").id] as $ids | [.samples[] | select(IN($ids[]))] |
        length' app.cpuprofile)"
    assert_json rows.json '[.events[0].rows[] | select(.symbol == "spin")] | max_by(.samples) |
        .runtime == "node" and (.srcline | test("^cpu_profiled.js:[2-6]$"))'
    assert_near "$(jq .duration rows.json)" \
        "$(jq '(.endTime - .startTime - .timeDeltas[0]) / 1e6' app.cpuprofile)" 0.01

    "$STACKTOP" --input app.cpuprofile -o first.folded
    assert_match first.folded '^node;\[truncated\];recurse \(cpu_profiled.js\);'
    "$STACKTOP" --input first.folded --format folded | cmp - first.folded
}

test_the_command_for_bpftrace_output_converts_it() {
    printf '%s\n' 'Attaching 1 probe...' '' '@stacks[dd, ' '    vfs_read+207' \
        '    entry_SYSCALL_64_after_hwframe+118' ']: 3' '@stacks[dd, ]: 1' >maps.txt
    assert_status 1 "$STACKTOP" --input maps.txt
    sh -c "$(sed 's/.*convert its stacks: //' err)"
    "$STACKTOP" --input out.folded --format folded >actual
    printf '%s\n' '[no stack] 1' 'entry_SYSCALL_64_after_hwframe;vfs_read 3' | diff - actual
}

run_tests "$@"
