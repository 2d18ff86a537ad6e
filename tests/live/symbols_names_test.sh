#!/usr/bin/env bash
# Each function has its own true name, whatever happens to its mapping.
# shellcheck source=symbols_lib.sh
source "$(dirname "$0")/symbols_lib.sh"

build_library() {
    build_named_program "$1" "$2" -DLIBRARY -shared -fPIC
}

# has_opened PID REGEX
has_opened() {
    find "/proc/$1/fd" -printf '%l\n' 2>/dev/null | grep -E "$2" >/dev/null
}

test_a_library_overwritten_and_loaded_again_has_its_new_names() {
    require_sampling
    build_workload remapping
    build_library plugin.so first
    build_library next.so later
    spawn_process "$STACKTOP" -o out.json -- ./remapping reload ./plugin.so next.so
    wait_until has_opened "$PID" 'plugin\.so$'
    touch replace
    assert_exits "$PID" 0
    local expected
    expected=$(awk '{ total += $1 } END { print 100 * $1 / total }' times)
    assert_near "$(get_user_percent '^later$')" "$expected" 8
    assert_near "$(get_user_percent '^first$')" "$(calculate "100 - $expected")" 8
}

assert_moved_text_is_named() {
    assert_percent '^hot_function$'
    assert_between "$(sum_row_field out.json run_moved total)" 80 100.01
    assert_no_match out.json 'perf-[0-9]+\.map'
}

test_text_moved_to_anonymous_memory_is_named() {
    require_sampling
    build_workload remapping
    build_library library.so hot_function
    start_workload ./remapping move ./library.so 0
    profile_workload --children
    assert_moved_text_is_named
    kill "$PID"
    # A library's moved text is recognized only while the process is alive.
    "$STACKTOP" -o out.json --children --duration 1.5 -- ./remapping move ./library.so 0 || true
    assert_moved_text_is_named
}

# build_overloads FLAG...: builds ./app, which has a second overload with -DBOTH.
build_overloads() {
    g++ -O1 -Wl,--build-id "$@" -x c++ - -o app <<'CPP'
#include <ctime>
#define SPIN for (long end = clock() + CLOCKS_PER_SEC / 6; clock() < end;) \
    for (int i = 0; i < 1000000; i++) asm volatile("");
[[gnu::noipa]] void work(int) { SPIN }
#ifdef BOTH
[[gnu::noipa]] void work(double) { SPIN }
#endif
int main() { work(1); work(1.0); }
CPP
}

test_overloads_survive_saving_and_match_a_build_without_them() {
    require_sampling
    require_programs g++
    build_overloads
    assert_status 0 "$STACKTOP" -o one.pb.gz -- ./app
    build_overloads -DBOTH
    assert_status 0 "$STACKTOP" -o two.pb.gz -- ./app

    run_profiler --input two.pb.gz --symbols work --baseline two.pb.gz
    assert_percent '^work\(int\)$' 40 60
    assert_percent '^work\(double\)$' 40 60
    local pair
    for pair in one:two two:one; do
        run_profiler --input "${pair%:*}.pb.gz" --baseline "${pair#*:}.pb.gz"
        assert_percent '^work$'
        assert_no_match out.json 'work\('
    done
}

test_the_largest_cause_of_unnamed_samples_is_the_first_notice() {
    require_sampling
    build_named_program app hot_function -s
    run_profiler -- ./app 300
    assert_json out.json '.notices[0] | test("^unnamed samples: [0-9.]+% in app .*debug symbols")'
}

# The kernel's symbols are read before the programs exist.
test_bpf_programs_that_no_record_announces_are_named() {
    require_sampling
    require_root
    build_workload bpf_loop
    (mkdir probe && cd probe && touch start && ../bpf_loop 0 probe) || skip "cannot load BPF programs"
    start_workload ./bpf_loop 300 first later
    local workload=$PID
    spawn_process "$STACKTOP" -t "$workload" --stdio -d 0.2 >text
    wait_until grep -qF '[k]' text
    touch start
    wait_until grep -qE 'bpf_prog_[0-9a-f]{16}_later$' text
    assert_match text 'bpf_prog_[0-9a-f]{16}_first$'
}

test_stripped_go_linked_by_lld_as_a_pie() {
    require_sampling
    require_programs go ld.lld
    cat >main.go <<'GO'
package main

import "C"

//go:noinline
func spin(n int) (sum int) {
	for i := 0; i < n; i++ { sum += i * i }
	return sum
}

func main() { println(spin(600000000)) }
GO
    CGO_ENABLED=1 CC=gcc GOCACHE=${GOCACHE:-$ROOT/build/go-cache} go build -buildmode=pie \
        -ldflags='-s -w -linkmode=external -extldflags=-fuse-ld=lld' -o app main.go
    run_profiler -- ./app
    assert_percent '^main\.spin$'
}

run_tests "$@"
