#!/usr/bin/env bash
# Names come from the file that is really mapped, or from its debug files.
# shellcheck source=symbols_lib.sh
source "$(dirname "$0")/symbols_lib.sh"

test_a_binary_that_exists_only_in_a_container() {
    require_sampling
    require_namespaces
    build_named_program app inside_only
    mkdir box
    start_workload run_in_container 'mount -t tmpfs none box; mv app box/; exec box/app'
    profile_workload
    assert_percent '^inside_only$'
}

test_a_binary_bound_over_another_has_its_own_names() {
    require_sampling
    require_namespaces
    build_named_program app host_function
    build_named_program other container_function
    start_workload run_in_container 'mount --bind other app; exec ./app'
    profile_workload
    assert_percent '^container_function$'
    assert_no_match out.json host_function
}

test_a_binary_on_overlayfs() {
    require_sampling
    require_namespaces
    mkdir lower top merged
    build_named_program lower/app layered_function
    local mount='mount -t tmpfs none top; mkdir top/upper top/work
        mount -t overlay none -o lowerdir=lower,upperdir=top/upper,workdir=top/work merged'
    (run_in_container "$mount") || skip "no overlayfs"
    start_workload run_in_container "$mount; exec merged/app"
    profile_workload
    assert_percent '^layered_function$'
    run_profiler -- unshare --mount sh -ec "$mount; exec merged/app 400"
    assert_percent '^layered_function$'
}

test_a_replaced_executable_and_a_deleted_library() {
    require_sampling
    require_root
    build_named_program libnamed.so old_function -shared -fPIC -DLIBRARY
    build_named_program app unused -DCALLER -L. -lnamed "-Wl,-rpath,$PWD"
    build_named_program new new_function
    start_workload ./app
    rm libnamed.so
    mv new app
    profile_workload
    assert_percent '^old_function$'
    assert_equal "$(jq -r '.events[0].rows[0].dso' out.json)" libnamed.so
    assert_between "$(sum_row_field out.json main total)" 95 100
    assert_status 0 "$STACKTOP" -p "$PID" --duration 0.5 --annotate old_function
    assert_match out '\b(jne|b\.ne)\b'
}

test_programs_that_follow_each_other_at_one_path() {
    require_sampling
    build_named_program first first_function
    build_named_program second second_function
    run_profiler -- sh -ec 'cp first app; ./app 700; rm app; cp second app; ./app 700; rm app'
    assert_percent '^first_function$' 45 55
    assert_percent '^second_function$' 45 55
}

test_stripped_code_is_one_row_a_function() {
    require_sampling
    build_named_program app hot_function -fPIE -pie
    local address
    address=$(nm app | awk '$3 == "hot_function" { sub(/^0*/, "", $1); print $1 }')
    strip app
    run_profiler -- ./app 300
    assert_percent "^\\[app\\+0x$address\\]$"
}

test_a_listing_names_a_stripped_program() {
    require_sampling
    build_named_program app listed_function
    objdump -t app | sed 's/$/\r/' >app.syms
    strip app
    run_profiler --syms app.syms -- ./app 300
    assert_percent '^listed_function$'
    echo 'no symbols here' >empty.syms
    assert_status 1 "$STACKTOP" --syms empty.syms --duration 0.1 -- true
    assert_match err 'empty\.syms'
}

test_a_listing_does_not_name_the_shell_that_starts_its_program() {
    require_sampling
    build_named_program app listed_function
    nm app >app.syms
    echo '0000000000004000 T up_to_the_end' >>app.syms
    echo '0000000000100000 T end' >>app.syms
    run_profiler --syms app.syms -- bash -c 'for ((i = 0; i < 100000; i++)); do :; done'
    assert_no_match out.json up_to_the_end
    assert_notice 'app\.syms fits no object'
}

test_a_debug_file_that_exists_only_in_a_container() {
    require_sampling
    require_namespaces
    [[ -d /usr/lib/debug ]] || skip "no /usr/lib/debug"
    build_named_program app debug_only -Wl,--build-id=0xab12345678
    objcopy --only-keep-debug app app.debug
    strip app
    start_workload run_in_container 'mount -t tmpfs none /usr/lib/debug; mkdir -p /usr/lib/debug/.build-id/ab
        mv app.debug /usr/lib/debug/.build-id/ab/12345678.debug; exec ./app'
    profile_workload -s dso,symbol,srcline
    assert_percent '^debug_only$'
    assert_match out.json 'named\.c:[0-9]'
}

test_a_link_in_a_container_does_not_lead_to_the_host() {
    require_sampling
    require_root
    require_programs chroot
    mkdir -p root/usr/lib/debug/.build-id/ab
    build_named_program root/app host_secret -static -Wl,--build-id=0xab12345678
    objcopy --only-keep-debug root/app secret.debug
    objcopy --strip-all --add-gnu-debuglink=secret.debug root/app
    ln -s "$PWD/secret.debug" root/usr/lib/debug/.build-id/ab/12345678.debug
    ln -s ../secret.debug root/secret.debug
    READY=/ready spawn_process chroot root /app
    wait_until test -e root/ready
    profile_workload
    assert_percent '^\[app\+0x'
}

test_a_truncated_mapped_file() {
    require_sampling
    build_named_program libnamed.so hot_function -shared -fPIC -DLIBRARY
    build_named_program app unused -DCALLER -L. -lnamed "-Wl,-rpath,$PWD"
    start_workload ./app
    truncate -s -2000 libnamed.so
    profile_workload
    assert_notice 'libnamed\.so is cut short'
    assert_percent '^\[libnamed\.so\+0x'
}

test_stripped_go() {
    require_sampling
    require_programs go
    cat >main.go <<'GO'
package main

//go:noinline
func spin(n int) (sum int) {
	for i := 0; i < n; i++ { sum += i * i }
	return sum
}

func main() { println(spin(1000000000)) }
GO
    GOCACHE=${GOCACHE:-$ROOT/build/go-cache} go build -ldflags='-s -w' -o app main.go
    run_profiler -s dso,symbol,srcline -- ./app
    assert_percent '^main\.spin$'
    assert_match out.json 'main\.go:5'
}

test_rust_in_both_schemes() {
    require_sampling
    rustc --version >/dev/null 2>&1 || skip "no rustc"
    cat >app.rs <<'RUST'
mod work {
    #[inline(never)]
    pub fn spin(n: u64) -> u64 {
        (0..n).fold(0, |sum, i| unsafe { std::ptr::read_volatile(&i) } ^ sum)
    }
}
fn main() { println!("{}", work::spin(600_000_000)); }
RUST
    local flags
    for flags in -Copt-level=2 -Csymbol-mangling-version=v0; do
        rustc -Copt-level=2 "$flags" app.rs
        run_profiler -- ./app
        assert_percent '^app::work::spin$'
    done
}

test_the_vdso_is_named() {
    require_sampling
    echo '#include <time.h>
        int main(void) { struct timespec t;
            for (int i = 0; i < 9000000; i++) clock_gettime(CLOCK_MONOTONIC, &t); }' >app.c
    gcc -O2 app.c -o app
    run_profiler -- ./app
    jq -r '.events[0].rows[] | select(.dso == "[vdso]") | .symbol' out.json >vdso
    assert_match vdso clock_gettime
}

test_hidden_kernel_addresses_are_one_row() {
    require_sampling
    require_root
    printf '0000000000000000 T %s\n' _text vfs_read vfs_write >kallsyms
    run_profiler --kallsyms kallsyms -- dd if=/dev/zero of=/dev/null bs=4k count=400000
    assert_equal "$(jq '[.events[0].rows[] | select(.dso == "[kernel]" and .comm == "dd")] | length' out.json)" 1
    assert_notice 'hidden'
}

test_the_kernel_is_named() {
    require_sampling
    require_root
    grep -qv '^0*\s' /proc/kallsyms || skip "kernel addresses are hidden"
    run_profiler -- dd if=/dev/zero of=/dev/null bs=4k count=400000
    assert_between "$(sum_row_field out.json vfs_read total)" 5 100
}

# start_debuginfod MODE: a debuginfod server on the loopback, which gives ./app.debug or never answers.
start_debuginfod() {
    require_programs python3
    spawn_process python3 "$ROOT/tests/workloads/debuginfod.py" "$1" port
    wait_until test -s port
    DEBUGINFOD_URLS="http://127.0.0.1:$(cat port)"
    export DEBUGINFOD_URLS DEBUGINFOD_CACHE_PATH=$PWD/cache no_proxy=127.0.0.1
    build_named_program app downloaded_function -Wl,--build-id=0xab12345678
    objcopy --only-keep-debug app app.debug
    strip app
}

test_debuginfod_is_queried_only_with_the_option() {
    require_sampling
    start_debuginfod answer
    run_profiler -- ./app 200
    [[ ! -e requests ]] || fail "the server was asked"
    run_profiler --debuginfod -s dso,symbol,srcline -- ./app 200
    assert_percent '^downloaded_function$'
    assert_match out.json 'named\.c:[0-9]'
}

test_an_unresponsive_debuginfod_server_blocks_neither_the_screen_nor_the_exit() {
    require_sampling
    start_debuginfod hang
    start_workload ./app
    start_terminal 120 24 "'$STACKTOP' --debuginfod -d 0.2 -p $PID; echo status \$?; sleep 60"
    wait_for_screen 'debuginfod: downloading'
    wait_for_screen '\[app\+0x'
    send_keys q
    wait_for_screen 'status 0'
}

run_tests "$@"
