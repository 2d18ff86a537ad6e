#!/usr/bin/env bash
# CPython's frames.
source "$(dirname "$0")/runtime_lib.sh"

WORKLOADS=$ROOT/tests/workloads/python
export PYTHONDONTWRITEBYTECODE=1 PYTHONPATH=.

# Sets PYTHON to the interpreter itself, since python3 may be a wrapper script.
require_python() {
    require_programs python3 jq
    require_sampling
    require_root
    PYTHON=$(python3 -c 'import os, sys; print(os.path.realpath(sys.executable))')
}

get_config_variable() {
    "$PYTHON" -c 'import sys, sysconfig; print(sysconfig.get_config_var(sys.argv[1]))' "$1"
}

# compile_with_headers ARGUMENT...
compile_with_headers() {
    local directory
    directory=$(get_config_variable INCLUDEPY)
    [[ -f $directory/Python.h ]] || skip "no Python.h"
    gcc -std=gnu23 -O1 -I"$ROOT" -isystem "$directory" -isystem "$directory/internal" "$@"
}

build_extension() {
    compile_with_headers -shared -fPIC "$WORKLOADS/extension.c" -o extension.so
}

# The reader opens the interpreter's memory, loads the BPF program, and only then polls again.
has_detected_interpreter() {
    local name_file
    [[ $(find "/proc/$1/fd" -lname '/proc/*/mem' 2>/dev/null || true) ]] || return 1
    name_file=$(grep -lx stacktop-reader /proc/"$1"/task/*/comm 2>/dev/null || true)
    grep -qs poll "${name_file%comm}wchan"
}

# profile_case WORKLOAD CASE [OPTION...]: writes out.pb.gz and ./stacks, and the workload's output to
# ./expected. The interpreter starts after stacktop, and the case once stacktop has detected it.
profile_case() {
    rm -f start 'done'
    # shellcheck disable=SC2016 # For the inner shell.
    spawn_process "$STACKTOP" -e "${EVENT:-cpu-clock}" -F 1999 "${@:3}" -o out.pb.gz -- \
        sh -c 'echo $$ >pid; exec "$@" >expected' - "${PYTHON_PREFIX[@]}" "$PYTHON" "$WORKLOADS/$1.py" "$2"
    wait_until has_detected_interpreter "$PID"
    # shellcheck disable=SC2031 # This runs in the test's subshell.
    SPAWNED_PIDS+=("$(<pid)")
    touch start
    wait_until test -e 'done'
    kill -INT "$PID"
    wait "$PID" || true # Its status is that of the command.
    write_stacks
}

# Omits the names of the workloads' files.
write_stacks() {
    "$STACKTOP" --input out.pb.gz --format folded "$@" |
        sed -E 's/ \((calls|common|names|waits)\.py\)//g' >stacks
}

# assert_share SUBSET_REGEX SET_REGEX MINIMUM MAXIMUM: of the stacks that match SET_REGEX, the
# percentage that also match SUBSET_REGEX.
assert_share() {
    assert_match stacks "$2"
    grep -aE -e "$2" stacks >selected
    local percent
    percent=$(get_folded_percent selected "$1")
    (assert_between "$percent" "$3" "$4" "the percentage of /$1/ in /$2/") ||
        fail "$(sed -E 's/;[^;]*_\[k\]//g' selected | awk '{ print $NF, $0 }' | sort -rn | cut -c 1-400 | sed -n 1,12p)"
}

# find_marker WORKLOAD TEXT: prints the srcline of the line with the comment "marker: TEXT".
find_marker() {
    echo "$1.py:$(grep -n "# marker: $2\$" "$WORKLOADS/$1.py" | cut -d : -f 1)"
}

assert_split() {
    assert_share ';<module>;run_case;run_split;(heavy|light)_caller;spin' ';spin' 99 100
    assert_share heavy_caller '_caller;' "$(calculate "$(<expected) - 3")" \
        "$(calculate "$(<expected) + 3")"
}

test_layout_matches_the_headers() {
    require_python
    local check=("$WORKLOADS/check_layout.c" "$ROOT/sampler/runtime/python/layout.c" -o check)
    compile_with_headers "${check[@]}"
    ./check
    if "$PYTHON" -c 'import sys; sys.exit(sys.version_info < (3, 13))'; then
        compile_with_headers -DPy_GIL_DISABLED=1 "${check[@]}"
        ./check
    fi
}

test_callers_have_their_split_and_the_hot_line_leads() {
    require_python
    profile_case calls run_split
    assert_split
    assert_share ';__libc_start_main[^;]*;.*<module>' ';spin' 99 100
    assert_no_match selected '_PyEval_EvalFrameDefault'
    "$STACKTOP" --input out.pb.gz -o out.json
    assert_json out.json '.events[0].rows[0] | .symbol == "spin" and .dso == "common.py"'
    "$STACKTOP" --input out.pb.gz -s srcline -o out.json
    assert_json out.json ".events[0].rows[0].srcline == \"$(find_marker common 'hot line')\""
    write_stacks --frames all
    assert_share ';_PyEval_EvalFrameDefault[^;]*;<module>;' ';spin' 99 100
}

test_native_samples_have_their_true_caller() {
    require_python
    build_extension
    profile_case calls run_alternation -F 4999
    assert_share ';run_alternation;(call_left;spin_left|call_right;spin_right);spin_in_c' spin_in_c 99.5 100
}

test_callbacks_are_in_order_among_native_frames() {
    require_python
    build_extension
    profile_case calls run_callbacks -F 4999
    local prefix=';run_callbacks;call_back;run_callbacks.<locals>.outer_callback;call_back;'
    prefix+=run_callbacks.\<locals\>.inner_callback
    assert_share "$prefix;spin_left;spin_in_c" spin_in_c 99.5 100
    assert_share "$prefix(\$|;)" inner_callback 99.5 100
    # Many samples fall where the interpreter is linking a frame, and some of those are truncated.
    assert_share "$prefix;call_back;[^;]*do_nothing|\\[truncated\\];[^;]*do_nothing" do_nothing 99 100
    assert_no_match stacks 'do_nothing;.*do_nothing'
}

# Versions without these features ignore the variables.
test_generated_code_is_hidden_like_the_interpreter() {
    require_python
    local variable
    for variable in PYTHON_JIT PYTHONPERFSUPPORT; do
        PYTHON_PREFIX=(env "$variable=1")
        profile_case calls run_recursion
        rm -f "/tmp/perf-$(<pid).map"
        assert_share ';run_recursion;(recurse;)+spin$' ';spin' 80 100
    done
}

test_frames_do_not_need_the_stack_copy() {
    require_python
    profile_case calls run_recursion --call-graph fp
    assert_share ';<module>;run_case;run_recursion;(recurse;)+spin' ';spin' 99 100
    assert_no_match stacks ';spin;.*__libc_start'
}

test_names_are_qualified() {
    require_python
    profile_case names run_all
    local path
    for path in Cart.{total,Line.total,parse,create,load,weight} 'decorate.<locals>.wrapper;Cart.save' \
        'Cart.sort;Cart.sort.<locals>.get_key;Cart.sort.<locals>.get_key.<locals>.<lambda>' \
        'Cart.delegate;Cart.generate' größe 合計𠮷 'create_items;Item.__init__'; do
        assert_match stacks ";run_all;$path;spin[ ;]"
    done
    assert_match stacks ';run_all;cached_property.__get__ \(functools.py\);Cart.volume;spin[ ;]'
    assert_match stacks ';Handle._run \(events.py\);.*Cart.check_out;Cart.fetch;spin[ ;]'
}

test_threads_and_forked_workers_have_frames() {
    require_python
    build_extension
    profile_case calls run_workers
    assert_share ';Thread.run \(threading.py\);release_gil;spin_without_gil;spin_in_c' spin_in_c 99 100
    assert_share ';(Thread.run \(threading.py\);hold_gil|run_workers;run_in_child);spin' ';spin[ ;]' 99 100
    assert_share run_in_child ';spin[ ;]' 35 65
    # In a free-threaded build, each thread runs its own copy of the bytecode.
    "$STACKTOP" --input out.pb.gz --parent '^hold_gil$' -s parent,srcline -o out.json
    assert_json out.json "[.events[0].rows[] | select(.parent == \"hold_gil\")][0].srcline ==
        \"$(find_marker common 'hot line')\""
}

test_deep_recursion_has_every_frame() {
    require_python
    profile_case calls run_recursion
    assert_share ";run_recursion;$(printf 'recurse;%.0s' {0..300})spin" ';spin' 99 100
}

test_a_reused_code_object_never_has_another_name() {
    require_python
    build_extension
    profile_case calls run_reuse
    assert_match stacks ';left_[0-9]+ \(<string>\);spin_left;'
    assert_match stacks ';right_[0-9]+ \(<string>\);spin_right;'
    assert_no_match stacks ';(left_[^;]*;spin_right|right_[^;]*;spin_left)'
}

assert_gc_share() {
    profile_case waits allocate_containers
    assert_share ';allocate_containers;\[gc\]' allocate_containers \
        "$(calculate "$(<expected) * 0.9 - 3")" "$(calculate "$(<expected) * 1.1 + 3")"
    assert_match stacks '\[gc\]'
}

test_a_collection_is_a_frame_of_its_own_thread() {
    require_python
    assert_gc_share
    profile_case waits collect_cycle
    assert_share ';collect_cycle;\[gc\];Cycle.__del__;spin' '__del__;spin' 99 100
    assert_share '\[gc\]' run_during_finalizer 0 0
}

test_waiting_for_the_gil_is_a_frame() {
    require_python
    # PYTHON_GIL enables the GIL in a free-threaded build.
    PYTHON_GIL=1 EVENT=off-cpu profile_case waits run_contention
    assert_share ';compete_for_gil;spin;\[gil\];' 'compete_for_gil.*futex_wait' 95 100
    assert_share '\[gil\]' ';Thread.join' 0 10
}

# Lets an interpreter in this directory find its files. If there is a libpython, copies it here as
# LIBRARY_NAME.
copy_stripped_library() {
    local directory
    directory=$(get_config_variable LIBDIR)
    LIBRARY_NAME=libpython$(get_config_variable LDVERSION).so.1.0
    PYTHONHOME=$(get_config_variable prefix)
    export PYTHONHOME LD_LIBRARY_PATH=$PWD
    [[ -f $directory/$LIBRARY_NAME ]] && strip -o "$LIBRARY_NAME" "$directory/$LIBRARY_NAME"
}

test_a_stripped_build_has_the_same_frames() {
    require_python
    require_programs strip
    copy_stripped_library || true
    strip -o python3 "$PYTHON"
    PYTHON=$PWD/python3
    assert_gc_share
    build_extension
    profile_case calls run_callbacks
    assert_share ';run_callbacks;call_back;[^;]*outer_callback;call_back;[^;]*inner_callback;spin_left' \
        spin_in_c 99 100
}

test_an_embedded_interpreter_has_frames() {
    require_python
    require_programs strip
    copy_stripped_library || skip "no libpython"
    gcc -std=gnu23 -O1 "$WORKLOADS/embedder.c" -o embedder
    PYTHON_PREFIX=(./embedder) PYTHON=$PWD/$LIBRARY_NAME
    profile_case calls run_split
    assert_split
    assert_share ';main;run_interpreter;<module>;' ';spin' 99 100
}

test_a_container_has_frames() {
    require_python
    require_namespaces
    PYTHON_PREFIX=(unshare --mount --pid --kill-child --mount-proc)
    profile_case calls run_split
    assert_split
}

are_all_threads_asleep() {
    [[ -e ready ]] && ! grep -q '^State:.[^S]' /proc/"$1"/task/*/status
}

test_a_hung_server_shows_its_lines_without_bpf_too() {
    require_python
    touch start
    spawn_process "$PYTHON" "$WORKLOADS/waits.py" run_hung_server
    wait_until are_all_threads_asleep "$PID"
    local option marker
    for option in --frames=mixed --no-bpf; do
        "$STACKTOP" $option -e off-cpu -p "$PID" --duration 0.2 -o out.pb.gz
        write_stacks
        assert_share ';<module>;run_case;run_hung_server;Server.read_reply;' . 45 55
        assert_share ';Thread.run \(threading.py\);Server.wait_for_request;' . 45 55
        "$STACKTOP" --input out.pb.gz --children -s srcline -o out.json
        for marker in pipe queue; do
            assert_json out.json "any(.events[0].rows[]; .srcline == \"$(find_marker waits $marker)\")"
        done
    done
}

test_without_bpf_only_a_proven_leaf_is_shown() {
    require_python
    profile_case calls run_split --no-bpf
    assert_match stacks ';\[truncated\];spin [0-9]+$'
    assert_no_match stacks '(_caller|run_split);'
    build_extension
    profile_case calls run_alternation --no-bpf
    assert_share 'call_(left|right)|interpret' spin_in_c 0 0
}

test_an_unknown_version_gets_a_notice() {
    require_sampling
    require_root
    require_programs jq
    echo 'const unsigned long Py_Version = 0x036300f0; void PyEval_EvalFrameEx(void) {}' >version.c
    build_workload brief version.c
    mv brief python3.99
    "$STACKTOP" -o out.json -- ./python3.99 200000
    assert_json out.json '[.notices[] | select(test("CPython 3.99"))] | length == 1'
    assert_json out.json '.events[0].rows[0].dso == "python3.99"'
}

run_runtime_tests python "$@"
