#!/usr/bin/env bash
# PHP's frames.
source "$(dirname "$0")/runtime_lib.sh"

WORKLOADS=$ROOT/tests/workloads/php
JIT_OPTIONS=(-d opcache.enable_cli=1 -d opcache.file_update_protection=0 -d opcache.jit_buffer_size=16M)

# Sets PHP_VERSION_ID, and OPCACHE_OPTIONS to those that load opcache.
prepare_php() {
    require_root
    require_programs php jq
    require_sampling
    PHP_VERSION_ID=$(php -r 'echo PHP_VERSION_ID;')
    OPCACHE_OPTIONS=()
    [[ $(php -m) == *OPcache* ]] || OPCACHE_OPTIONS=(-d zend_extension=opcache)
}

# start_php ARGUMENT...: waits for its first line in ./php_output, and sets PID.
start_php() {
    spawn_process php "$@" >php_output
    wait_until has_lines php_output 1
}

# profile_php ARGUMENT...: writes the stacks to ./folded, with no file names, and PHP's output to ./out.
profile_php() {
    assert_status 0 "$STACKTOP" -F 1999 -o full.folded "$@"
    sed -E 's/ \([^;]*\.php[^;]*\)//g' full.folded >folded
}

# assert_percent FILE REGEX MINIMUM
assert_percent() {
    (assert_between "$(get_folded_percent "$1" "$2")" "$3" 100 "the percentage of /$2/") ||
        fail "$(PATTERN=$2 awk '$0 !~ ENVIRON["PATTERN"]' "$1" | cut -c 1-400 | sed -n 1,20p; cat err)"
}

# assert_split PHP_OPTION...
assert_split() {
    profile_php -- php "$@" "$WORKLOADS/callers.php" 1.5
    grep -E ';App.(checkout|preview)[; ]' folded >callers
    assert_near "$(get_folded_percent callers ';\{main\};App.checkout[; ]')" "$(tail -n 1 out)" 3 \
        "the share of checkout"
    assert_percent callers '^php;__libc_start_main;.*;App.(checkout|preview);App.Cart::total' 97
}

test_two_callers_have_their_measured_shares() {
    prepare_php
    assert_split
}

test_two_callers_have_their_measured_shares_with_the_jit() {
    prepare_php
    ((PHP_VERSION_ID >= 80000)) || skip "no JIT in this version"
    local mode
    for mode in tracing function; do
        assert_split "${OPCACHE_OPTIONS[@]}" "${JIT_OPTIONS[@]}" -d "opcache.jit=$mode"
        assert_no_match full.folded '\[jit\]'
    done
    start_php "${OPCACHE_OPTIONS[@]}" "${JIT_OPTIONS[@]}" -d opcache.jit=tracing "$WORKLOADS/callers.php" 60
    profile_php --frames native -p "$PID" --duration 0.2
    assert_percent folded ';execute_ex;\[jit\]' 50
}

test_the_hot_function_and_line_lead_the_table() {
    prepare_php
    start_php "$WORKLOADS/callers.php" 60
    local line
    line=$(grep -n 'The hot line' "$WORKLOADS/callers.php" | cut -d : -f 1)
    assert_status 0 "$STACKTOP" -p "$PID" --duration 0.3 --format json
    assert_json out '.events[0].rows[0] | .symbol == "App\\Cart::total" and .dso == "callers.php"'
    assert_status 0 "$STACKTOP" -p "$PID" --duration 0.3 --format json -s runtime,srcline
    assert_json out ".events[0].rows[0] | .runtime == \"php\" and .srcline == \"callers.php:$line\""
}

test_other_call_graph_modes() {
    prepare_php
    start_php "$WORKLOADS/callers.php" 60
    profile_php -p "$PID" --duration 0.2 --call-graph fp
    assert_percent folded ';\{main\};App.(checkout|preview);App.Cart::total' 80
    profile_php -p "$PID" --duration 0.2 --call-graph none
    assert_percent folded '^php;App.Cart::total$' 80
}

test_native_samples_have_their_true_caller() {
    prepare_php
    profile_php -- php "$WORKLOADS/alternate.php" 1
    grep -E 'repeat_for.*(libcrypto|SHA512|sha512|EVP_)' folded >native
    assert_percent native ';\{closure:[0-9]+\};compute_digest;openssl_digest;' 99.5
    assert_match folded ';\{closure:[0-9]+\};sum_squares'
}

test_each_kind_of_frame() {
    prepare_php
    profile_php -- php "$WORKLOADS/constructs.php" 0.1
    local prefix='^php;__libc_start_main;.*\{main\};repeat_for;App.'
    assert_match folded "${prefix}use_generator;App.generate_values;App.spin "
    assert_match folded "${prefix}use_delegation;App.generate_values;App.spin "
    assert_match full.folded 'use_include \(constructs.php\);\{main\} \(included.php\);App.spin '
    assert_match full.folded "use_eval \(constructs.php\);\{main\} \(.*eval\(\)'d code\);App.spin "
    assert_match folded "${prefix}use_anonymous_class;class@anonymous::run;App.spin "
    assert_match folded "${prefix}größe;App.spin "
    assert_match folded "${prefix}Sorter::sort;usort;App.Sorter::\{closure:[0-9]+\};App.spin "
    assert_match folded "${prefix}use_collector;gc_collect_cycles;\[gc\] "
    assert_match folded "${prefix}use_collector;gc_collect_cycles;\[gc\];App.Node::__destruct "
    assert_match folded "${prefix}use_deep_stack;(App.recurse;){501}App.spin "
    assert_match folded '^php;\[truncated\];(App.recurse;){600,}App.spin '
    ((PHP_VERSION_ID < 80100)) ||
        assert_match folded '^php;\{main\};repeat_for;App.use_fiber;Fiber::start;App.spin '
    grep 'use_regex;' folded >regex
    assert_percent regex "${prefix}use_regex;" 97
}

is_sleeping() {
    grep -q '^State:.S' "/proc/$1/status"
}

test_waits_have_frames_without_bpf() {
    prepare_php
    mkfifo input
    exec 3<>input
    start_php "$WORKLOADS/blocked.php" input
    wait_until is_sleeping "$PID"
    spawn_process "$STACKTOP" --no-bpf -e off-cpu -p "$PID" --stdio -d 0.1 -g >report
    wait_until grep -q wait_for_first report
    assert_no_match report wait_for_second
    echo >&3
    wait_until grep -q wait_for_second report
}

test_without_bpf_only_the_innermost_function_is_named() {
    prepare_php
    start_php "$WORKLOADS/callers.php" 60
    profile_php --no-bpf -p "$PID" --duration 0.5
    assert_percent folded '^php;\[truncated\];App.Cart::total' 80
    assert_no_match folded '(checkout|preview);App.Cart::total|\{main\}'
    assert_equal "$(grep -c -e '--no-bpf forbids' err)" 1
}

# conda-forge's builds have no php-fpm. php-cgi serves FastCGI from forked workers too.
# start_server REQUESTS_PER_WORKER OPTION...: sets PID.
start_server() {
    local fpm
    rm -f socket
    if [[ $RUNTIME == system ]]; then
        fpm=/usr/sbin/php-fpm$(php -r 'echo PHP_MAJOR_VERSION, ".", PHP_MINOR_VERSION;')
        require_programs "$fpm"
        printf '%s\n' '[global]' 'error_log = /dev/null' '[www]' "listen = $PWD/socket" 'user = root' \
            'pm = static' 'pm.max_children = 2' "pm.max_requests = $1" >fpm.conf
        spawn_process setsid "$fpm" --nodaemonize --allow-to-run-as-root -y fpm.conf "${@:2}"
    else
        spawn_process env PHP_FCGI_CHILDREN=2 PHP_FCGI_MAX_REQUESTS="$1" setsid \
            php-cgi -b "$PWD/socket" "${@:2}"
    fi
    # shellcheck disable=SC2031 # Each test runs in one subshell.
    SPAWNED_PIDS+=("-$PID") # Its workers.
    wait_until test -S socket
}

# assert_server_stacks REQUESTS_PER_WORKER OPTION...
assert_server_stacks() {
    start_server "$@"
    local server_pid=$PID
    start_php "$WORKLOADS/client.php" "$PWD/socket" "$WORKLOADS/site.php"
    profile_php -p "$server_pid" --duration 1.5
    kill -KILL -- "$PID" "-$server_pid"
    wait_until has_exited "$server_pid"
    assert_percent folded ';\{main\};Site.handle_request' 60
    assert_match folded 'Site.Template::render;preg_replace_callback;Site.Template::\{closure:[0-9]+\}'
    sed -E '/\[(truncated|php)\]|;execute_ex/! s/^/named:/' folded >classified
    assert_percent classified '^named:' 99
}

test_a_server_under_load() {
    prepare_php
    assert_server_stacks 100000 -d opcache.enable=0
    assert_server_stacks 50 "${OPCACHE_OPTIONS[@]}" "${JIT_OPTIONS[@]}" -d opcache.jit=tracing
}

run_runtime_tests php "$@"
