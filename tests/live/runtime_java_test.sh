#!/usr/bin/env bash
# Java's frames, against what the sources in tests/workloads/java say that they are.
# shellcheck source=runtime_lib.sh
source "$(dirname "$0")/runtime_lib.sh"

WORKLOADS=$ROOT/tests/workloads/java
JAVA_MAIN='^java;[^[]*JavaMain;.*call_stub'
OUT_OF_LINE_CALLS='-XX:CompileCommand=dontinline,demo.Shapes::call*'

# Compiles the workloads once for each version. Sets JAVA_ROOT, JAVA_VERSION and the array JAVA.
set_up_java() {
    require_sampling
    require_x86_64
    require_programs java javac
    local classes=$SUITE_DIRECTORY/$RUNTIME
    JAVA_ROOT=$(dirname "$(dirname "$(realpath "$(command -v javac)")")")
    if [[ ! -e $classes/libshapes_jni.so ]]; then
        mkdir -p "$classes"
        javac -J-XX:TieredStopAtLevel=1 -d "$classes" "$WORKLOADS"/*.java
        gcc -std=gnu23 -O2 -fomit-frame-pointer -shared -fPIC -I"$JAVA_ROOT"/include{,/linux} \
            "$WORKLOADS/shapes_jni.c" -o "$classes/libshapes_jni.so"
    fi
    # The major version of a class file is that of Java plus 44.
    JAVA_VERSION=$(($(od -An -tu1 -j7 -N1 "$classes/demo/Split.class") - 44))
    JAVA=(java -cp "$classes" "-Djava.library.path=$classes")
    PROFILER_OPTIONS=()
}

# record_stacks ARGUMENT...: writes ./profile.pb.gz, and ./all with frames such as Split.main.
record_stacks() {
    assert_status 0 "$STACKTOP" -o profile.pb.gz "$@"
    "$STACKTOP" --input profile.pb.gz --format folded | sed -E 's/ \([^;]*\)//g; s/;demo\./;/g' >all
}

# profile_java ARGUMENT...: -Xbatch waits for the compilers, which a loaded machine could starve.
profile_java() {
    record_stacks -e cpu-clock:u -F 4000 "${PROFILER_OPTIONS[@]}" -- "${JAVA[@]}" -Xbatch "$@"
}

# select_stacks REGEX: copies the stacks that match from ./all to ./folded.
select_stacks() {
    assert_match all "$1"
    grep -E -e "$1" all >folded
}

# assert_percent REGEX MINIMUM [MAXIMUM]: of the selected stacks.
assert_percent() {
    (assert_between "$(get_folded_percent folded "$1")" "$2" "${3:-100}" "the percentage of /$1/") ||
        fail "$(awk '{ print $NF, $0 }' folded | sort -rn | cut -c 1-500 | sed -n 1,12p)"
}

assert_split() {
    select_stacks 'Split\.measure'
    assert_percent "$JAVA_MAIN;Split.main;Split.measure" 99
    assert_percent ';Split.measure;Split.runBoth;Split.runMajor;Split.hash$' 72 78
    assert_percent ';Split.measure;Split.runBoth;Split.runMinor;Split.hash$' 22 28
}

# read_report ARGUMENT...: writes ./out.json from the last profile.
read_report() {
    "$STACKTOP" --input profile.pb.gz -o out.json "$@"
}

test_inlined_callers_have_their_true_shares() {
    set_up_java
    profile_java -Dmilliseconds=1000 demo.Split
    assert_split
    read_report -s dso,symbol,srcline,runtime
    assert_json out.json '[.notices[] | select(test("java|jcmd"))] == []'
    assert_json out.json '.events[0].rows[0] | .symbol == "demo.Split.hash" and .dso == "Split.java"
        and .runtime == "java" and (.srcline | endswith("Split.java:'"$(
            grep -n 'values\[i\]' "$WORKLOADS/Split.java" | cut -d: -f1)"'"))'
    # One machine frame stands for runBoth and for all that it calls.
    "$STACKTOP" --input profile.pb.gz --frames native --format folded -o folded
    assert_percent 'call_helper;[^;]+;[^;]+(;[^;]+)?(;[^;]+)?$' 50
}

test_interpreted_callers_have_their_true_shares() {
    set_up_java
    profile_java -Xint -Dmilliseconds=800 demo.Split
    assert_split
}

test_callers_in_c1_code_have_their_true_shares() {
    set_up_java
    profile_java -XX:TieredStopAtLevel=1 -Dmilliseconds=800 demo.Split
    assert_split
}

# No stack may lack a frame, or be truncated, wherever it was interrupted.
assert_call_chain() {
    select_stacks 'Shapes\.call|adapters|truncated.*Shapes'
    assert_percent '\[truncated\]' 0 0.5
    select_stacks '^[^[]*Shapes\.call(First|Second|Third)'
    assert_percent ';Shapes.main;Shapes.makeCalls;Shapes.callFirst(;Shapes.callSecond(;Shapes.callThird)?)?(;[^.]*)?$' 99.8
    assert_match folded 'callThird'
}

test_prologues_and_epilogues_keep_their_callers() {
    set_up_java
    profile_java "$OUT_OF_LINE_CALLS" demo.Shapes makeCalls
    assert_call_chain
    profile_java "$OUT_OF_LINE_CALLS" -XX:TieredStopAtLevel=1 demo.Shapes makeCalls
    assert_call_chain
    profile_java -Xint demo.Shapes makeCalls
    assert_call_chain
}

test_calls_between_interpreted_and_compiled_code_keep_their_callers() {
    set_up_java
    profile_java "$OUT_OF_LINE_CALLS" -XX:CompileCommand=exclude,demo.Shapes::callSecond \
        demo.Shapes makeCalls
    assert_call_chain
    assert_match folded ';I2C/C2I adapters [0-9]+$'
}

test_stubs_are_named_and_keep_their_callers() {
    set_up_java
    profile_java demo.Shapes dispatchCalls
    select_stacks 'vtable chunks'
    assert_percent "$JAVA_MAIN;Shapes.main;Shapes.dispatchCalls;vtable chunks$" 95
    profile_java demo.Shapes copyArrays
    select_stacks 'jlong_disjoint_arraycopy'
    assert_percent "$JAVA_MAIN;Shapes.main;Shapes.copyArrays;jlong_disjoint_arraycopy$" 95
}

test_lambdas_have_stable_names() {
    set_up_java
    profile_java demo.Shapes callLambda
    select_stacks 'Split\.hash'
    assert_percent ';Shapes.callLambda;Shapes[$][$]Lambda.run;Shapes.lambda[$]callLambda[$]0;Split.hash' 99
    assert_no_match all '[+/.]0x[0-9a-f]+\.'
}

test_library_methods_have_their_source_paths() {
    set_up_java
    profile_java demo.Shapes searchMap
    read_report -s dso,symbol,srcfile
    assert_json out.json 'any(.events[0].rows[]; .symbol == "java.util.HashMap.get" and
        .dso == "HashMap.java" and (.srcfile | endswith("HashMap.java")))'
    gzip -dc profile.pb.gz >profile.pb
    assert_match profile.pb 'java/util/HashMap\.java'
}

test_jni_calls_are_unwound_in_both_directions() {
    set_up_java
    local native="$JAVA_MAIN;Shapes.main;Shapes.crossJni;Shapes.callNative;Java_demo_Shapes_callNative"
    profile_java demo.Shapes crossJni
    select_stacks 'Java_demo_Shapes_callNative|Shapes\.callBack'
    assert_percent "$native" 99
    assert_percent "$native;jni_CallStaticLongMethod;.*call_stub;Shapes.callBack" 5
}

test_a_deoptimized_frame_keeps_its_inlined_methods() {
    set_up_java
    profile_java -XX:+PrintCompilation -XX:CompileCommand=dontinline,*::callInner demo.Deoptimized
    assert_match out ' 4 +demo.Deoptimized::callOuter .*made not entrant'
    select_stacks 'Deoptimized\.invalidate'
    assert_percent "$JAVA_MAIN;Deoptimized.main;Deoptimized.callOuter;Deoptimized.callInlined;Deoptimized.callInner;Deoptimized.invalidate" 99
}

test_code_at_a_reused_address_gets_its_own_name() {
    set_up_java
    profile_java -Dmilliseconds=200 demo.Unloading
    select_stacks 'Unloading[$](Left|Rear)\.run'
    assert_percent 'runLeft;Unloading.repeat;Unloading[$]Left.run' 25
    assert_percent 'runRear;Unloading.repeat;Unloading[$]Rear.run' 25
    assert_percent 'runLeft.*Rear|runRear.*Left' 0 0.5
}

test_virtual_threads_have_their_mounted_frames() {
    set_up_java
    ((JAVA_VERSION >= 21)) || skip "requires JDK 21"
    profile_java demo.Virtual
    select_stacks 'Virtual\.workMounted'
    assert_percent '^[^[]*ForkJoinWorkerThread.run;.*VirtualThread.run;.*Virtual.workMounted;Virtual.work' 99
    select_stacks 'Virtual\.workResumed;Virtual.work;'
    assert_percent '\[truncated\];\[frozen frames\];Virtual.workResumed' 99
}

test_the_stacks_of_javac_are_complete_and_named() {
    set_up_java
    record_stacks -e cpu-clock:u -F 2000 -- javac -d . "$WORKLOADS"/*.java
    select_stacks '^javac;'
    assert_percent 'com.sun.tools.javac.Main.main;.*com.sun.tools.javac.comp.Attr' 2
    # The last samples of a process can be read only after it has exited.
    assert_percent '\[(truncated|java|jit)\]' 0 5
}

test_collector_and_compiler_threads_have_native_stacks() {
    set_up_java
    profile_java -XX:+UseSerialGC demo.Shapes collectGarbage
    assert_match all '^[^[]*;VMThread::run;.*VM_[A-Za-z]*Collect[A-Za-z]*::doit'
    assert_match all '^[^[]*;CompileBroker::compiler_thread_loop;'
}

# has_blocked_threads: whether only the main thread of demo.Blocked may be running.
has_blocked_threads() {
    [[ -e ready && $(cat "/proc/$PID"/task/*/status | grep -c '^State:.R') -eq 0 ]]
}

# assert_blocked_stacks EVENT [JAVA_OPTION...]
assert_blocked_stacks() {
    local event=$1
    READY=ready spawn_process "${JAVA[@]}" "${@:2}" demo.Blocked
    wait_until has_blocked_threads
    record_stacks -e "$event" -p "$PID" --duration 0.4
    local method
    for method in Blocked.blockIn{'Sleep;.*Thread.sleep','Park;.*Unsafe.park',Monitor,'Read;.*read0','Wait;.*Object.wait'} \
        'Shapes.blockInNative;Java_demo_Shapes_blockInNative'; do
        assert_match all "^[^[]*;java.lang.Thread.run;[^[]*;$method"
    done
    assert_match all "$JAVA_MAIN;Blocked.main;java.lang.Thread.sleep"
    kill "$PID"
    rm ready
}

test_threads_that_were_already_blocked_have_their_stacks() {
    require_root
    set_up_java
    assert_blocked_stacks off-cpu
    assert_blocked_stacks wall -Xcomp -XX:TieredStopAtLevel=1
}

test_the_leaf_is_named_without_a_stack_copy() {
    set_up_java
    local mode
    for mode in none fp; do
        PROFILER_OPTIONS=(--call-graph "$mode")
        profile_java demo.Split
        select_stacks '.'
        assert_percent ';Split.hash$' 25
        assert_match folded ';Split.runBoth;Split.runMajor;Split.hash [0-9]+$'
    done
    select_stacks 'Split\.runMajor'
    assert_percent '\[truncated\]|call_stub;Split.main;Split.(measure;Split.)?runBoth' 100
}

test_the_kernels_chain_is_named_if_frame_pointers_are_preserved() {
    set_up_java
    PROFILER_OPTIONS=(--call-graph fp)
    profile_java -XX:+PreserveFramePointer -XX:CompileCommand=dontinline,*::callInner demo.Deoptimized
    select_stacks 'Split\.hash'
    assert_percent 'JavaMain;.*call_stub;.*Split.runBoth;Split.runM....;Split.hash$' 90
}

# run_isolated SCRIPT: profiles SCRIPT in new mount and pid namespaces, with its own /tmp.
run_isolated() {
    require_namespaces
    record_stacks -e cpu-clock:u -F 4000 -- unshare --mount --pid --fork --mount-proc sh -ec "$1"
}

test_a_jvm_in_a_container_is_decoded() {
    set_up_java
    # The JDK is at a path that exists only in the container.
    mkdir root
    run_isolated "mount -t tmpfs none root; mkdir root/jdk; mount --rbind '$JAVA_ROOT' root/jdk
        LD_LIBRARY_PATH='$JAVA_ROOT/lib:$JAVA_ROOT/..' exec root/jdk/bin/${JAVA[*]} -XX:-UsePerfData demo.Split"
    select_stacks 'Split\.measure'
    assert_percent "call_stub;Split.main;Split.measure;Split.runBoth;Split.runM....;Split.hash" 90
    assert_percent '\[truncated\]' 0 1
}

test_an_unknown_version_has_native_frames_and_notices() {
    set_up_java
    local library
    library=$(realpath "$(find -L "$JAVA_ROOT"/{lib/server,jre/lib/amd64/server} -name libjvm.so 2>/dev/null | head -n 1 || true)")
    LC_ALL=C sed 's/_orig_pc_offset/_renamed_member/g' "$library" >libjvm.so
    run_isolated "mount --bind libjvm.so '$library'; exec ${JAVA[*]} -Xbatch -XX:-UsePerfData $OUT_OF_LINE_CALLS demo.Shapes makeCalls"
    assert_match err "no java frames for pid [0-9]+: this build of Java $JAVA_VERSION is not supported"
    assert_match err 'jcmd [0-9]+ Compiler.perfmap'
    assert_match err '-XX:\+PreserveFramePointer'
    assert_no_match all 'Shapes\.'
    select_stacks '\[jit\] [0-9]+$'
    assert_percent '\[truncated\]' 50
}

run_runtime_tests java "$@"
