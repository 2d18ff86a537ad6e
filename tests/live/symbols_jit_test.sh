#!/usr/bin/env bash
# Generated code is named from perf maps and jitdumps, and only from trusted ones.
# shellcheck source=symbols_lib.sh
source "$(dirname "$0")/symbols_lib.sh"

# Gives a script a private /tmp, so that no map is left in the host's. The script keeps its working
# directory, which is in the hidden /tmp.
PRIVATE_TMP='mount -t tmpfs none /tmp'

# Sets INNER_PID to the pid, as we see it, of the first process in $PID's namespace.
find_inner_pid() {
    INNER_PID=$(pgrep -P "$PID")
}

test_an_address_reused_in_a_pid_namespace_has_the_name_of_its_time() {
    require_sampling
    require_namespaces
    build_workload toy_jit
    local mode
    for mode in map dump; do
        run_profiler -- unshare --mount --pid --fork sh -ec \
            "$PRIVATE_TMP; exec ./toy_jit $mode 700 before after"
        assert_percent '^before$' 45 55
        assert_percent '^after$' 45 55
    done
}

test_a_forked_child_has_the_names_of_its_parent() {
    require_sampling
    require_namespaces
    build_workload toy_jit
    local mode
    for mode in map dump; do
        FORK=1 run_profiler -- unshare --mount --pid --fork sh -ec \
            "$PRIVATE_TMP; exec ./toy_jit $mode 250 inherited"
        assert_percent '^inherited$'
        assert_no_match out.json 'has no names'
    done

    FORK=1 start_workload run_in_container "$PRIVATE_TMP; exec ./toy_jit map 0 inherited"
    find_inner_pid
    PID=$(pgrep -P "$INNER_PID") profile_workload
    assert_percent '^inherited$'
}

test_a_map_written_after_attach_names_the_old_samples() {
    require_sampling
    require_namespaces
    build_workload toy_jit
    start_workload run_in_container "$PRIVATE_TMP; exec ./toy_jit none 0 unused"
    find_inner_pid
    start_terminal 140 24 "'$STACKTOP' --half-life 0 -d 0.2 -p $INNER_PID"
    wait_for_screen 'perf-[0-9]+\.map'
    wait_for_screen '[0-9]%.*\[jit\]'
    kill -STOP "$INNER_PID"
    echo "$(cat ready)late name" >"/proc/$INNER_PID/root/tmp/perf-1.map"
    wait_for_screen '([6-9][0-9]|100)\.[0-9]+%.*late name'
}

test_untrusted_maps_are_ignored() {
    require_sampling
    require_namespaces
    build_workload toy_jit
    start_workload run_in_container "$PRIVATE_TMP; exec ./toy_jit none 0 unused"
    find_inner_pid
    local tmp=/proc/$INNER_PID/root/tmp
    local map=$tmp/perf-1.map
    assert_map_rejected() {
        profile_workload -s dso,symbol
        assert_no_match out.json planted
        assert_notice "perf-1\\.map $1"
        rm "$map"
    }
    echo "$(cat ready)planted" >"$tmp/source"
    ln -s source "$map"
    assert_map_rejected 'is a symbolic link'
    ln "$tmp/source" "$map"
    assert_map_rejected 'is a hard link'
    mkfifo "$map"
    assert_map_rejected 'is not a regular file'
    mknod "$map" c 1 5
    assert_map_rejected 'is not a regular file'
    install -o 65534 "$tmp/source" "$map"
    assert_map_rejected 'is owned by neither'
    cp "$tmp/source" "$map"
    touch -d '1 hour ago' "$map"
    assert_map_rejected 'is older than the process'
    truncate -s 100G "$map"
    assert_map_rejected 'is damaged'
    { head -c 3000000 /dev/zero; echo; cat "$tmp/source"; } >"$map"
    profile_workload -s dso,symbol
    assert_percent '^planted$'
}

write_script() {
    cat >hot.js <<'JS'
function hotScript(n) {
    let sum = 0;
    for (let i = 0; i < n; i++) sum = (sum + i * i) | 0;
    return sum;
}
while (process.cpuUsage().user < 1200000) hotScript(3000000);
// Without this, node 20 sometimes writes stray bytes in its jitdump in place of the file's name.
//# sourceURL=hot.js
JS
}

test_node_with_a_jitdump_is_named_and_annotated() {
    require_sampling
    require_programs node
    write_script
    run_profiler --frames native -s dso,symbol,srcline -- node --perf-prof hot.js
    assert_percent hotScript 80
    assert_match out.json 'hot\.js:3'
    assert_status 0 "$STACKTOP" --frames native --annotate hotScript -- node --perf-prof hot.js
    assert_match out mul
}

test_unflushed_jitdump_records_of_node_are_read() {
    require_sampling
    require_root
    require_programs node
    write_script
    sed -i 's/^while.*/& require("fs").writeFileSync("ready", ""); for (;;) hotScript(3000000);/' hot.js
    start_workload node --perf-prof hot.js
    profile_workload --frames native -s dso,symbol
    assert_percent hotScript 80
}

test_java_is_named_by_a_map_written_at_its_exit() {
    require_sampling
    require_namespaces
    require_programs java javac
    cat >Hot.java <<'JAVA'
public class Hot {
    static long spin(long sum) {
        for (int i = 0; i < 100000; i++) sum = sum * 31 + i;
        return sum;
    }
    public static void main(String[] arguments) {
        long sum = 0;
        for (int i = 0; i < 15000; i++) sum = spin(sum);
        System.out.println(sum);
    }
}
JAVA
    javac -J-XX:TieredStopAtLevel=1 Hot.java
    run_profiler --frames native -- unshare --mount sh -ec "$PRIVATE_TMP; cp Hot.class /tmp; cd /tmp
        exec java -XX:+UnlockDiagnosticVMOptions -XX:+DumpPerfMapAtExit Hot"
    assert_percent '^Hot\.(spin|main)$' 80
}

run_tests "$@"
