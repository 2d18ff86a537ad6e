#!/usr/bin/env bash
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# start_workload COMMAND...: runs the workload until it is in its loop.
start_workload() {
    require_sampling
    require_programs gcc jq
    spawn_process "$@" >ready
    wait_until grep -q ready ready
}

# annotate_symbol SYMBOL [OPTIONS...]: of the workload, into ./out.
annotate_symbol() {
    assert_status 0 "$STACKTOP" -p "$PID" -F 999 --duration 0.7 --annotate "$@"
}

# get_hottest_symbol DSO: the name of the workload's hottest function in that object.
get_hottest_symbol() {
    "$STACKTOP" -p "$PID" -F 999 --duration 0.7 --frames native --format json |
        jq -r --arg dso "$1" '[.events[0].rows[] | select(.dso == $dso)] | max_by(.self) | .symbol'
}

assert_division_shown() {
    assert_match out '[ :]u?div[lq]? +[%x0]'
    assert_match out '^ *[0-9]+\.[0-9]{2} '
    assert_no_match out 'Cannot show'
}

test_text_has_shares_source_labels_and_names() {
    build_workload divide
    start_workload ./divide
    annotate_symbol divide
    assert_division_shown
    assert_match out 'divide\.c:[0-9]+ +value = ~value / divisor;'
    assert_match out ' [0-9a-f]+: '
    assert_match out '# divisor$'
    assert_match out '(call|bl) +rest$'
}

test_json_agrees_with_objdump_and_sums_to_100() {
    require_programs objdump
    build_workload divide
    start_workload ./divide
    annotate_symbol divide --format json
    assert_near "$(jq '[.events[0].instructions[].percent] | add' out)" 100 0.1
    assert_equal "$(jq -r '.events[0].instructions[].address' out)" \
        "$(objdump --disassemble=divide --no-show-raw-insn divide | sed -nE 's/^ +([0-9a-f]+):.*/0x\1/p')"
    # The interrupt skids past the slow instruction.
    assert_between "$(jq '.events[0].instructions | (map(.text | test("^u?div")) | index(true)) as $at
        | [.[$at:$at + 3][].percent] | add' out)" 80 100.1 "the percentage at the division"
}

test_intel_syntax_and_32_bit_code() {
    build_32_bit_workload divide
    start_workload ./divide
    annotate_symbol divide -M intel
    assert_match out ' div +(e[a-z]{2}|DWORD PTR)'
    assert_no_match out '%e'
}

test_a_function_without_samples_is_an_error() {
    build_workload divide
    start_workload ./divide
    assert_status 1 "$STACKTOP" -p "$PID" --duration 0.2 --annotate multiply
    assert_match err "multiply"
}

test_deleted_and_replaced_executable() {
    build_workload divide
    start_workload ./divide
    rm divide
    cp /bin/sh divide
    annotate_symbol divide
    assert_division_shown
}

test_stripped_executable() {
    build_workload divide -s
    start_workload ./divide
    annotate_symbol "$(get_hottest_symbol divide)"
    assert_division_shown
    assert_match out '(call|bl) +\[divide\+0x[0-9a-f]+\]$'
}

test_executable_that_exists_only_in_a_container() {
    require_root
    require_namespaces
    build_workload divide
    mkdir inside
    start_workload unshare --mount --pid --fork --kill-child \
        sh -c 'mount -t tmpfs none inside && mv divide inside && exec inside/divide'
    annotate_symbol divide
    assert_division_shown
}

test_vdso() {
    build_workload divide
    start_workload ./divide clock
    annotate_symbol "$(get_hottest_symbol '[vdso]')"
    assert_match out '\[vdso\]'
    assert_match out '^ *[0-9]+\.[0-9]{2} .*[0-9a-f]+ .* [a-z]{2,}'
    assert_no_match out 'Cannot show'
}

test_jitdump_code() {
    require_programs node
    # node buffers its dump, so more functions are compiled to push out the one that matters.
    cat >churn.js <<'END'
function churn(n) { let sum = 0; for (let i = 0; i < n; i++) sum = (sum * 37 + i) | 0; return sum }
%PrepareFunctionForOptimization(churn); churn(9); churn(9); %OptimizeFunctionOnNextCall(churn); churn(9)
for (let i = 0; i < 100; i++) {
    const filler = new Function("x", "return x + " + i)
    ;%PrepareFunctionForOptimization(filler); filler(1); %OptimizeFunctionOnNextCall(filler); filler(1)
}
console.log("ready")
for (;;) churn(1000000)
END
    start_workload node --perf-prof --allow-natives-syntax --no-turbo-inlining --no-use-osr churn.js
    annotate_symbol "$(get_hottest_symbol '[jit]')" --frames native
    assert_match out 'churn'
    assert_no_match out ' [0-9a-f]{16} '
    assert_match out ' [a-z]*(mul|madd)[a-z]* '
    assert_no_match out 'Cannot show'
}

test_kernel_code_or_the_reason() {
    require_root
    build_workload divide
    start_workload ./divide kernel
    annotate_symbol "$(get_hottest_symbol '[kernel]')"
    assert_match out '^ *[0-9]+\.[0-9]{2} '
    if head -c 4 /proc/kcore >/dev/null 2>&1; then
        assert_no_match out 'Cannot show'
    else
        assert_match out 'Cannot show the code: .*/proc/kcore'
        assert_match out '\+0x[0-9a-f]+$'
    fi
}

test_a_truncated_file_gives_offsets_and_the_reason() {
    build_workload divide -shared -fPIC -Dmain=library_main
    mv divide libdivide.so
    echo 'int library_main(int, char **); int main(int c, char **v) { return library_main(c, v); }' |
        gcc -x c - -L. -ldivide -Wl,-rpath,"$PWD" -o divide
    start_workload ./divide
    start_terminal 100 24 "$STACKTOP -p $PID --half-life 0"
    wait_for_screen '\[\.\] divide'
    kill -STOP "$PID"
    truncate -s 1024 libdivide.so
    send_keys a
    wait_for_screen 'Cannot show the code: .*truncated'
    wait_for_screen '[0-9]\.[0-9]{2} │ +\+0x'
}

test_the_view_follows_a_call_and_returns() {
    build_workload divide
    start_workload ./divide
    start_terminal 80 30 "$STACKTOP -p $PID"
    wait_for_screen '\[\.\] divide'
    send_keys a
    wait_for_screen 'value = ~value / divisor'
    wait_for_screen '(call|bl) +rest'
    send_keys s / rest Enter Enter
    wait_for_screen '^rest +divide'
    send_keys Left
    wait_for_screen '^divide +divide'
}

run_tests "$@"
