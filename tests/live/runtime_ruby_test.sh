#!/usr/bin/env bash
# Ruby frames. Each test runs one scenario of tests/workloads/ruby/cart.rb.
source "$(dirname "$0")/runtime_lib.sh"

WORKLOAD=$ROOT/tests/workloads/ruby/cart.rb
RUBY=(ruby --disable-gems)

require_ruby() {
    require_programs ruby jq
    require_x86_64
    require_root
    require_sampling
}

enable_yjit() {
    [[ $(ruby --yjit -v 2>/dev/null) == *+YJIT* ]] || skip "this Ruby has no YJIT"
    RUBY+=(--yjit --yjit-call-threshold=2)
    # Ruby 3.1 fills all of this memory when it starts.
    RUBY+=(--yjit-exec-mem-size=8)
}

build_extension() {
    gcc -O2 -g -shared -fPIC "$ROOT/tests/workloads/ruby/native.c" -o native.so
}

# profile_scenario SCENARIO CPU_SECONDS [OPTION...]: writes ./out.pb.gz and ./expected.
profile_scenario() {
    "$STACKTOP" -F 1999 "${@:3}" -o out.pb.gz -- "${RUBY[@]}" "$WORKLOAD" "$1" "$2" >expected
    fold_profile
}

# fold_profile [OPTION...]: writes ./out.folded, without file names.
fold_profile() {
    "$STACKTOP" --input out.pb.gz "$@" -o files.folded
    sed -E 's/ \((cart\.rb|generated\.rb|<internal:[a-z_]+>)\)//g' files.folded >out.folded
}

# get_percent_of SUBSET_REGEX REGEX: the percentage of REGEX's stacks that match SUBSET_REGEX.
get_percent_of() {
    grep -E -e "$2" out.folded >selected.folded || fail "no /$2/ in:"$'\n'"$(head out.folded)"
    get_folded_percent selected.folded "$1"
}

get_line_number() {
    grep -n "# line: $1\$" "$WORKLOAD" | cut -d: -f1
}

assert_split() {
    assert_near "$(get_percent_of 'Shop\.checkout;Cart#total' 'Cart#total')" "$(<expected)" 3 \
        "the percentage under Shop.checkout"
    assert_between "$(get_percent_of '^ruby;_start;.*;<main>;Object#run_split;' 'Cart#total')" 99.5 100
    "$STACKTOP" --input out.pb.gz -s symbol,dso,runtime -o out.json
    assert_json out.json '.events[0].rows[0] | [.symbol, .dso, .runtime] == ["Cart#total", "cart.rb", "ruby"]'
    "$STACKTOP" --input out.pb.gz -s symbol,srcline --children -o lines.json
    assert_json lines.json "[.events[0].rows[] | select(.symbol == \"Shop.checkout\")][0].srcline |
        endswith(\"cart.rb:$(get_line_number checkout)\")"
}

test_two_callers_have_their_measured_split_and_lines() {
    require_ruby
    profile_scenario split 1.5
    assert_split
    assert_json lines.json "[.events[0].rows[] | select(.symbol == \"Cart#total\")][0].srcline |
        endswith(\"cart.rb:$(get_line_number total)\")"
}

test_two_callers_have_their_measured_split_with_yjit() {
    require_ruby
    enable_yjit
    profile_scenario split 1.5
    assert_split
    fold_profile --frames native
    assert_between "$(get_folded_percent out.folded '^ruby;_start;.*;\[jit')" 50 100 "the JIT's share"
    profile_scenario split 0.3 --call-graph none
    assert_between "$(get_folded_percent out.folded ';Cart#total$')" 50 100 "the leaf without callers"
}

test_a_stripped_interpreter_in_a_container() {
    require_ruby
    require_namespaces
    require_programs strip
    local library
    library=$(realpath "$(ldd "$(command -v ruby)" | awk '/libruby/ { print $3 }')")
    strip -o stripped "$library"
    # shellcheck disable=SC2016 # For the inner shell.
    RUBY=(unshare --mount --pid --fork sh -ec 'mount --bind stripped "$0"; exec "$@"' "$library" "${RUBY[@]}")
    profile_scenario names 0.5
    local expected=';Shop::Discount#apply;Array#reverse_each;block in Shop::Discount#apply;'
    expected+='Array#reverse_each;block \(2 levels\) in Shop::Discount#apply;'
    expected+='Shop::Order#round_price;rescue in Shop::Order#round_price;run;Cart#total'
    assert_between "$(get_percent_of "$expected" 'Cart#total')" 99.5 100
}

test_forked_workers_threads_and_fibers() {
    require_ruby
    profile_scenario concurrency 0.4
    local name
    for name in worker thread fiber; do
        assert_between "$(get_percent_of "block in Object#run_concurrency;Object#run_$name;" 'Cart#total')" \
            20 45 "the share of the $name"
    done
    assert_between "$(get_percent_of 'truncated' 'Cart#total')" 0 0.5
}

assert_true_callers() {
    build_extension
    profile_scenario alternation 1
    local name
    for name in first second; do
        assert_between "$(get_percent_of ";Object#call_$name;Native\.spin;native_spin;" "spin_for_$name")" \
            99.5 100 "the percentage of spin_for_$name with its true caller"
    done
}

test_native_samples_have_their_true_caller() {
    require_ruby
    assert_true_callers
}

test_native_samples_have_their_true_caller_with_yjit() {
    require_ruby
    enable_yjit
    assert_true_callers
}

test_callbacks_are_in_order_among_native_frames() {
    require_ruby
    build_extension
    profile_scenario callbacks 1
    local expected=';Native\.visit;native_visit;visit_elements;Array#reverse_each;visit_element;Item#visit'
    assert_between "$(get_percent_of "$expected" 'Item#visit')" 99.5 100
    assert_between "$(get_percent_of ';Item#visit;Native\.spin;native_spin;' 'spin_for_first')" 99.5 100
}

test_only_the_collecting_thread_has_a_gc_frame() {
    require_ruby
    build_extension
    profile_scenario gc 0.6
    assert_between "$(get_percent_of ';GC\.start;\[gc\]' 'GC\.start')" 80 100
    assert_between "$(get_percent_of ';Native\.release_gvl;native_release_gvl;spin' 'spin_without_gvl')" 99.5 100
    assert_equal "$(get_percent_of '\[gc\]' 'spin_without_gvl')" 0.00
}

test_freed_and_moved_methods_do_not_lend_their_names() {
    require_ruby
    build_extension
    profile_scenario eval 0.8
    assert_no_match out.folded 'first_[0-9]+;.*spin_for_second|second_[0-9]+;.*spin_for_first'
    assert_match out.folded ';Item#first_2;Native\.spin;'
    assert_match out.folded ';Item#second_5;Native\.spin;'
}

test_short_lived_code_is_named_and_has_no_other_file() {
    require_ruby
    build_extension
    profile_scenario templates 0.6
    assert_no_match out.folded 'first\.erb.*spin_for_second|second\.erb.*spin_for_first'
    assert_between "$(get_percent_of 'Kernel#eval;[^;]*Object#run_templates' 'Kernel#eval;.*spin_for')" 99.5 100
}

test_waiting_for_the_gvl_has_a_frame() {
    require_ruby
    profile_scenario contention 0.5 -e off-cpu
    assert_between "$(get_percent_of ';\[gvl\];pthread_cond' 'run_thread;.*pthread_cond')" 90 100
    assert_between "$(get_percent_of '\[gvl\]' 'Thread#join')" 0 50
}

test_threads_that_were_already_blocked_need_no_bpf() {
    require_ruby
    spawn_process "${RUBY[@]}" "$WORKLOAD" blocked
    wait_until test -e ready
    "$STACKTOP" --no-bpf -e off-cpu -p "$PID" --duration 0.5 -o out.pb.gz
    fold_profile
    assert_match out.folded ';Object#wait_for_queue;Thread::Queue#pop;'
    assert_match out.folded ';Object#wait_for_pipe;.*;IO#read;'
    assert_no_match out.folded '\[gvl\]|truncated'
    "$STACKTOP" --input out.pb.gz -s srcline --children -o out.json
    assert_match out.json "cart\.rb:$(get_line_number queue)\""
}

test_a_running_process_has_ruby_frames_only_with_bpf() {
    require_ruby
    spawn_process "${RUBY[@]}" "$WORKLOAD" forever
    wait_until test -e ready
    "$STACKTOP" -p "$PID" --duration 1 -o out.json
    assert_json out.json '.events[0].rows[0].symbol == "Cart#total"'
    assert_status 0 "$STACKTOP" --no-bpf -p "$PID" --duration 0.5 -o out.folded
    assert_no_match out.folded 'cart\.rb'
    assert_match err 'no-bpf'
}

run_runtime_tests ruby "$@"
