# shellcheck shell=bash
# Real programs, on the whole machine: what we cost beside perf top, how much of the profile is
# whole and named, and each export.

has_program perf && perf=yes || perf=''
seconds=$(calculate "$BENCH_SECONDS / 3")

measure_workload() {
    echo "$1"
    sleep "$(scale_size 2)"
    BENCH_ROUNDS=1 measure_alternately measure_steady_cpu "-a -F 4000" "${perf:+perf top -F 4000 -g}"
    report_ratio "  CPU at 4,000 Hz (only ours unwinds)" "$VALUE" % "perf top -g" "$PEER_VALUE"
    BENCH_ROUNDS=1 measure_alternately measure_steady_cpu -a ''
    print_result "  CPU, default options" "$VALUE" %

    run_timed "$STACKTOP" -a -F 4000 --duration "$seconds" -o saved.pb.gz
    print_result "  saving, beyond the sampling" "$(calculate "$WALL_MS - 1000 * $seconds")" ms
    for format in text folded svg html json; do
        run_timed "$STACKTOP" --input saved.pb.gz --format $format
        print_result "  reopening as $format" "$WALL_MS" ms
    done
    print_result "  complete stacks" "$(jq '.events[0] | 100 - 100 * .truncated / .samples' timed.out)" %
    print_result "  named samples" "$(jq '.events[0] | 100 - 100 * .unnamed / .samples' timed.out)" %
    stop_workloads
}

# The server refuses to run as root.
postgres_bin=$(find /usr/lib/postgresql/*/bin -name postgres -printf '%h\n' 2>/dev/null | tail -n 1) || true
if has_program "${postgres_bin:-.}/postgres"; then
    as_nobody=(setpriv --reuid=nobody --regid=nogroup --clear-groups)
    chmod 755 .
    install -d -o nobody pg
    "${as_nobody[@]}" "$postgres_bin/initdb" --no-sync -A trust -U bench pg >/dev/null
    spawn_process "${as_nobody[@]}" "$postgres_bin/postgres" -D pg -k "$PWD/pg" -h '' 2>/dev/null
    pgbench=("$postgres_bin/pgbench" -h "$PWD/pg" -U bench postgres)
    for _ in {1..100}; do
        "${pgbench[@]}" -i -s 2 2>/dev/null && break
        sleep 0.1
    done
    spawn_process "${pgbench[@]}" -S -c 2 -T 600 2>/dev/null
    measure_workload "PostgreSQL under pgbench"
fi

if has_program redis-server; then
    spawn_process redis-server --port 0 --unixsocket "$PWD/redis.sock" --save ''
    sleep 0.5
    spawn_process redis-benchmark -s redis.sock -q -P 16 -t set,get,lpush,lpop -r 10000 -n 100000000
    measure_workload "redis under redis-benchmark"
fi

if has_program java; then
    spawn_process java "$BENCH/workloads/Sorting.java"
    sleep "$(scale_size 3)"
    measure_workload "a JVM"
fi

if has_program g++; then
    spawn_process compile_repeatedly g++
    spawn_process compile_repeatedly g++
    measure_workload "a parallel C++ compile"
fi
