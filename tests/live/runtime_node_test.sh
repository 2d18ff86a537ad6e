#!/usr/bin/env bash
# node's frames, against what the sources in tests/workloads/node say that they are.
# shellcheck source=runtime_lib.sh
source "$(dirname "$0")/runtime_lib.sh"

WORKLOADS=$ROOT/tests/workloads/node
SHAPES=$WORKLOADS/shapes.js
MAIN_ROOT='^[^;]*;_start;.*;Builtins_JSEntry;.*;\(top level\)'
# Without these, a busy machine delays optimization past the end of a workload.
SYNCHRONOUS_COMPILATION=(--no-concurrent-recompilation --no-concurrent-osr)

set_up_node() {
    require_sampling
    require_x86_64
    require_programs node jq
    PROFILER_OPTIONS=()
    NO_MAGLEV=()
    [[ $(node --version) == v18.* ]] || NO_MAGLEV=(--no-maglev)
}

# record_stacks ARGUMENT...: writes ./profile.pb.gz, and ./all with no file names in its frames.
record_stacks() {
    assert_status 0 "$STACKTOP" -o profile.pb.gz "$@"
    "$STACKTOP" --input profile.pb.gz --format folded | sed -E 's/ \([^;()]*\)([; ])/\1/g' >all
}

# profile_node ARGUMENT...
profile_node() {
    record_stacks -e cpu-clock:u -F 4000 "${PROFILER_OPTIONS[@]}" -- node "$@"
}

# read_report ARGUMENT...: writes ./out.json from the last profile.
read_report() {
    "$STACKTOP" --input profile.pb.gz -o out.json "$@"
}

# select_stacks REGEX: copies the stacks that match from ./all to ./folded.
select_stacks() {
    assert_match all "$1"
    grep -E -e "$1" all >folded
}

# assert_percent REGEX MINIMUM [MAXIMUM]: of the selected stacks.
assert_percent() {
    (assert_between "$(get_folded_percent folded "$1")" "$2" "${3:-100}" "the percentage of /$1/") ||
        fail "$(awk '{ print $NF, substr($0, length - 150) }' folded | sort -rn | sed -n 1,8p)"
}

# get_line FILE MARKER: the number of the line with the comment "line: MARKER".
get_line() {
    grep -n "// line: $2\$" "$1" | cut -d: -f1
}

# assert_split NODE_FLAG...
assert_split() {
    MILLISECONDS=1000 profile_node "$@" "$WORKLOADS/split.js"
    select_stacks ';measure;runBatch'
    assert_percent "$MAIN_ROOT;run;measure;runBatch" 99
    assert_percent ';runBatch;callBoth;callMajor;Cart\.total' 72 78
    assert_percent ';runBatch;callBoth;callMinor;Cart\.total' 22 28
    read_report -s symbol,srcline --children
    assert_json out.json '[.events[0].rows[] | select(.symbol == "Cart.total")] | max_by(.total) |
        .srcline | endswith("split.js:'"$(get_line "$WORKLOADS/split.js" total)"'")'
    assert_json out.json '[.events[0].rows[] | select(.symbol == "callMajor")] | max_by(.total) |
        .srcline | endswith("split.js:'"$(get_line "$WORKLOADS/split.js" callMajor)"'")'
}

# The native stack has fewer than the five frames from `measure` to Cart.total.
assert_inlined() {
    "$STACKTOP" --input profile.pb.gz --frames native --format=folded >folded
    assert_percent ';\[jit\];\[jit\];\[jit\];\[jit\]' 0 20
}

test_callers_have_their_true_shares_without_flags() {
    set_up_node
    assert_split
    read_report -s dso,symbol,runtime
    assert_json out.json '[.notices[] | select(test("JIT|perf-basic-prof|V8"))] == []'
    assert_json out.json '.events[0].rows[0] |
        .symbol == "Cart.total" and .dso == "split.js" and .runtime == "node"'
}

test_callers_have_their_true_shares_in_ignition() {
    set_up_node
    assert_split --no-opt --no-sparkplug "${NO_MAGLEV[@]}"
    assert_percent 'Cart\.total;Builtins_[A-Za-z]*Handler$' 80
}

test_callers_have_their_true_shares_in_sparkplug() {
    set_up_node
    assert_split --no-opt --always-sparkplug "${NO_MAGLEV[@]}"
    assert_percent 'Cart\.total;Builtins_[A-Za-z]*Handler$' 0 1
}

test_callers_have_their_true_shares_inlined_by_maglev() {
    set_up_node
    [[ $(node -p process.config.variables.v8_enable_maglev) == 1 ]] || skip "requires Maglev"
    assert_split --maglev --no-turbofan "${SYNCHRONOUS_COMPILATION[@]}"
    assert_inlined
}

test_callers_have_their_true_shares_inlined_by_turbofan() {
    set_up_node
    assert_split "${NO_MAGLEV[@]}" "${SYNCHRONOUS_COMPILATION[@]}"
    assert_inlined
}

# No stack may lack a frame, or be truncated, wherever it was interrupted.
assert_call_chain() {
    MILLISECONDS=400 profile_node "$@" "$SHAPES" makeCalls
    assert_no_match all ';makeCalls;call(Second|Third)|;callFirst;callThird|;measure;callFirst'
    select_stacks ';measure;|^[^;]*;\[truncated\];(Builtins|call|make|\[node)'
    # The last samples are decoded after the process has exited.
    assert_percent '\[(node|truncated)\]' 0 5
    assert_percent ';makeCalls;callFirst;callSecond;callThird' 3
}

test_prologues_and_frameless_builtins_keep_their_callers() {
    set_up_node
    assert_call_chain --no-opt --no-sparkplug "${NO_MAGLEV[@]}"
    assert_call_chain --no-opt --always-sparkplug "${NO_MAGLEV[@]}"
    assert_call_chain --no-turbo-inlining "${NO_MAGLEV[@]}" "${SYNCHRONOUS_COMPILATION[@]}"
}

test_builtins_and_native_functions_stay_as_frames() {
    set_up_node
    profile_node "$SHAPES" useBuiltins
    select_stacks ';measure;useBuiltins'
    assert_percent "$MAIN_ROOT;run;measure;useBuiltins" 100
    assert_percent ';useBuiltins;Builtins_ArrayPrototypeSort;.*;compareKeys' 10
    assert_percent ';useBuiltins;Builtins_CEntry[^;]*;v8::internal::Builtin_JsonParse' 1
}

test_regular_expressions_and_webassembly_have_callers() {
    set_up_node
    MILLISECONDS=300 profile_node "$SHAPES" matchPattern
    select_stacks ';measure;'
    assert_percent ';measure;matchPattern;(Builtins_[^;]*;)*RegExp /a\+b\$/$' 90
    MILLISECONDS=300 profile_node "$SHAPES" callWasm
    select_stacks ';measure;'
    assert_percent ';measure;callWasm;((Builtins_[^;]*|\[stub\]);)*\[wasm\]$' 90
}

test_addon_frames_are_in_order_with_javascript() {
    set_up_node
    gcc -std=gnu23 -O2 -fomit-frame-pointer -shared -fPIC "$WORKLOADS/addon.c" -o addon.node
    profile_node "$SHAPES" callAddon
    select_stacks ';measure;callAddon'
    assert_percent ';callAddon;.*;spin_and_call;spin_in_addon$' 5
    assert_percent ';callAddon;.*;spin_and_call;napi_call_function;.*;Builtins_JSEntry;.*;handleCallback;spin' 5
}

test_functions_are_named_as_in_the_source() {
    set_up_node
    profile_node "$SHAPES" useNames
    local line name
    line=$(get_line "$SHAPES" callbacks)
    select_stacks ';measure;useNames'
    for name in Queue.{constructor,create,'get size',größe} Legacy.update "\\(anonymous:$line:"{32,49}'\)'; do
        assert_percent ";useNames;(.*;)?$name;spin" 5
    done
}

test_module_has_its_path_and_source() {
    set_up_node
    mkdir 'a b'
    sed "s|require('./measure.js')|(await import('$WORKLOADS/measure.js')).default|" \
        "$WORKLOADS/split.js" >'a b/cart.mjs'
    MILLISECONDS=200 assert_status 0 "$STACKTOP" --annotate Cart.total -- node 'a b/cart.mjs'
    assert_match out '[0-9][0-9]\.[0-9].*// line: total'
}

test_worker_threads_have_their_own_functions() {
    set_up_node
    MILLISECONDS=800 profile_node "$SHAPES" startWorkers
    select_stacks ';measure;'
    assert_percent ';node::worker::Worker::Run;.*;run;measure;(makeCalls|useNames)' 90
    assert_percent ';makeCalls' 10
    assert_percent ';useNames;.*spin' 10
    assert_no_match folded 'makeCalls.*spin|useNames.*callFirst'
}

test_collected_code_is_never_named_as_its_successor() {
    set_up_node
    MILLISECONDS=1500 profile_node --expose-gc "$SHAPES" replaceCode
    select_stacks ';callee[0-9]+'
    sed -E 's/;caller([0-9]+);callee\1[; ]/;matched;/' folded >unmatched
    assert_no_match unmatched ';caller[0-9]+;callee'
    assert_between "$(grep -oE 'callee[0-9]+' folded | sort -u | wc -l)" 5 1e6 'the function count'
}

test_waits_have_javascript_callers() {
    set_up_node
    require_cpu_sampling
    record_stacks -e off-cpu -- node "$SHAPES" waitRepeatedly
    assert_match all "$MAIN_ROOT;waitRepeatedly;.*AtomicsWait"
}

is_blocked() {
    [[ -e ready ]] && grep -q '^202 ' "/proc/$1/syscall"
}

test_thread_that_blocked_before_the_attach_has_callers() {
    set_up_node
    require_root
    spawn_process node "$SHAPES" waitForever
    wait_until is_blocked "$PID"
    record_stacks -e wall -p "$PID" --duration 0.3
    assert_match all "$MAIN_ROOT;waitForever;.*AtomicsWait"
}

test_frame_pointer_chain_and_leaf_are_named() {
    set_up_node
    PROFILER_OPTIONS=(--call-graph fp)
    profile_node "${NO_MAGLEV[@]}" "${SYNCHRONOUS_COMPILATION[@]}" "$WORKLOADS/split.js"
    select_stacks 'Cart\.total'
    assert_percent ';callBoth;callMajor;Cart\.total' 60 85
    PROFILER_OPTIONS=(--call-graph none)
    profile_node "${NO_MAGLEV[@]}" "${SYNCHRONOUS_COMPILATION[@]}" "$WORKLOADS/split.js"
    select_stacks .
    assert_percent ';Cart\.total$' 50
}

test_function_has_one_row_with_a_jitdump() {
    set_up_node
    profile_node --perf-prof "$WORKLOADS/split.js"
    read_report -s dso,symbol
    assert_json out.json '[.events[0].rows[] | select(.symbol | test("total")) | .symbol] == ["Cart.total"]'
}

test_jitdump_names_webassembly_functions() {
    set_up_node
    MILLISECONDS=300 profile_node --perf-prof "$SHAPES" callWasm
    select_stacks ';measure;'
    assert_percent ';measure;callWasm;(.*;)?(JS|Function):[^;]*$' 90
}

test_process_in_a_container_is_named() {
    set_up_node
    require_namespaces
    mkdir app
    # shellcheck disable=SC2016 # The container's shell expands these.
    MILLISECONDS=100000 spawn_process unshare --mount --pid --fork --kill-child sh -ec \
        'mount -t tmpfs none app; cp "$0"/*.js app; exec node app/split.js' "$WORKLOADS"
    wait_until test -e ready
    wait_until has_container_annotation
}

has_container_annotation() {
    "$STACKTOP" -p "$PID" --duration 0.4 --annotate Cart.total >out 2>err &&
        grep -qE '[0-9][0-9]\.[0-9].*// line: total' out
}

test_unknown_version_has_native_frames_and_a_notice() {
    set_up_node
    cat >node.c <<'END'
int v8dbg_SystemPointerSize = 8, v8dbg_FirstNonstringType = 128;
int major __asm__("_ZN2v88internal7Version6major_E") = 99;
int minor __asm__("_ZN2v88internal7Version6minor_E") = 1;
END
    build_workload named -DHOT=spin_natively node.c
    mv named node
    READY=$PWD/ready spawn_process ./node
    wait_until test -e ready
    wait_until has_version_notice
    assert_json out.json 'any(.events[0].rows[]; .symbol == "spin_natively")'
}

has_version_notice() {
    "$STACKTOP" -p "$PID" --duration 0.3 -o out.json && grep -q 'V8 99\.1 .* is not supported' out.json
}

run_runtime_tests node "$@"
