#!/usr/bin/env bash
# Profiles saved by a release keep their meaning. See tests/fixtures/format-v1/README.md.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

FIXTURES=$ROOT/tests/fixtures/format-v1

# print_rows FILE: the JSON report grouped by the saved labels, with a line for each event and row.
print_rows() {
    "$STACKTOP" --input "$1" --format json --inline --show-cpu-utilization \
        -s host,tid,user,cgroup,cpu,state,trace,srcline |
        jq -cS 'del(.events), (.events[] | del(.rows), .rows[])'
}

# print_description FILE: the JSON comment of a saved profile, without its notices.
print_description() {
    zcat "$1" | grep -ao '#stacktop {.*,"notices":' | sed 's/^#stacktop //; s/$/[]}/' | jq -eS .
}

test_fixtures_give_the_output_of_their_release() {
    require_programs jq
    local fixture
    for fixture in "$FIXTURES"/*.pb.gz; do
        "$STACKTOP" --input "$fixture" --format folded | diff - "${fixture%.pb.gz}.folded"
        print_rows "$fixture" | diff - "${fixture%.pb.gz}.json"
    done
}

# A key that is renamed or dropped in both the reader and the writer fails here.
test_saving_a_fixture_again_keeps_its_description_and_labels() {
    require_programs jq
    local name
    for name in cpu wall group trace faded merge; do
        "$STACKTOP" --input "$FIXTURES/$name.pb.gz" -o "$name.pb.gz"
        print_description "$FIXTURES/$name.pb.gz" >expected
        print_description "$name.pb.gz" >actual
        # Keys may be added.
        jq -n --slurpfile old expected --slurpfile new actual \
            '$old[0] | [paths(type != "object" and type != "array") as $path |
                select(getpath($path) != ($new[0] | getpath($path))) | $path]' >changed
        assert_json changed '. == []'
        print_rows "$name.pb.gz" | sed 1d | diff <(sed 1d "$FIXTURES/$name.json") -
    done
}

run_tests "$@"
