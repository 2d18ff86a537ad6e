#!/usr/bin/env bash
# The project's own checks reject what they are meant to: lint, the compiler check and the runners.
# shellcheck disable=SC2016 # Scripts for another shell.
source "$(dirname "$0")/lib.sh"

# write_file PATH LINE...
write_file() {
    mkdir -p "$(dirname "$1")"
    printf '%s\n' "${@:2}" >"$1"
}

# Writes a source tree that passes each check.
write_tree() {
    mkdir symbols sampler
    write_file base/list.h '#pragma once' 'struct list {' 'int length; };'
    write_file agg/store.h '#pragma once' '#include "base/list.h"' 'struct list get_list(void);'
    write_file agg/store.c '#include "agg/store.h"' '// struct list {' 'struct list empty = {};'
    write_file agg/query/table.c '#include "agg/store.h"'
    write_file ui/main.c '#include "agg/store.h"' '#include <curses.h>'
}

# assert_check STATUS SCRIPT [ARGUMENT...]
assert_check() {
    assert_status "$1" "$ROOT/mk/$2" "$PWD" "${@:3}"
}

test_lint_rejects_a_cycle_between_modules() {
    write_tree
    write_file agg/prune.c '#include "agg/store.h"'
    assert_check 0 include-cycles.sh
    echo '#include "agg/prune.h"' >>agg/store.c
    assert_check 1 include-cycles.sh
    assert_match err '^include cycle between modules: agg/prune -> agg/store -> agg/prune$'
    assert_match err 'agg/store.c:4: includes agg/prune.h'
}

test_lint_rejects_a_cycle_between_directories() {
    write_tree
    write_file agg/prune.c '#include "agg/query/sort.h"'
    assert_check 1 include-cycles.sh
    assert_match err '^include cycle between directories: agg/ -> agg/query/ -> agg/$'
    assert_no_match err modules
}

test_lint_rejects_layering_violations() {
    write_tree
    assert_check 0 layers.sh
    local case
    for case in '"ui/view.h":a layer above' '"../ui/view.h":repository root' \
        '"store.h":repository root' '<curses.h>:includes curses'; do
        write_file agg/prune.c "#include ${case%:*}"
        assert_check 1 layers.sh
        assert_match err "${case#*:}"
    done
}

test_lint_rejects_a_tag_with_two_definitions() {
    write_tree
    assert_check 0 type-tags.sh
    local definition
    for definition in 'struct list {' 'static const union list {' 'enum list : unsigned char {' \
        'struct [[gnu::packed]] list {' 'struct __attribute__((packed)) list {'; do
        write_file ui/list.c "$definition"
        assert_check 1 type-tags.sh
        assert_match err '^ui/list.c:1: tag list is also defined at base/list.h:2$'
    done
}

test_lint_rejects_incomplete_and_conflicting_headers() {
    write_tree
    assert_check 0 headers.sh gcc -I.
    write_file ui/view.h 'extern struct list lists[2];'
    assert_check 1 headers.sh gcc -I.
    assert_match err '^ui/view.h does not compile on its own$'
    assert_no_match err 'one translation unit'
    write_file ui/view.h 'int get_list(void);'
    assert_check 1 headers.sh gcc -I.
    assert_match err 'do not compile in one translation unit'
    assert_no_match err 'on its own'
}

test_make_rejects_an_old_compiler_with_one_error() {
    write_file old-gcc '#!/bin/sh' '[ "$1" = -dumpversion ] && echo 15 || echo __clang_major__ 15'
    chmod +x old-gcc
    local make=(env -u MAKEFLAGS -u MAKELEVEL make --no-print-directory -n -C "$ROOT" "CC=$PWD/old-gcc")
    assert_status 2 "${make[@]}"
    assert_match err "requires GCC 16 .* is version 15\. Run 'make deps'"
    assert_equal "$(cat out err | wc -l)" 1
    assert_status 0 "${make[@]}" clean
    assert_status 0 "${make[@]}" deps
    assert_match out 'compiler.sh install'
}

# assert_runner STATUS LINE...: runs tests/run on a script that prints the lines.
assert_runner() {
    printf 'echo "%s"\n' "${@:2}" >sample_test.sh
    assert_status "$1" env -u EMULATOR VARIANT=asan ALLOWED_SKIPS="$PWD/allowed" \
        "$ROOT/tests/run" "$PWD/sample_test.sh"
}

test_the_runner_needs_a_pass_and_every_planned_result() {
    export CI=
    assert_runner 0 1..2 'ok 1 - first' 'ok 2 - second # SKIP no perf'
    assert_match out '^1 passed, 0 failed, 1 skipped$'
    assert_runner 1 1..1 'ok 1 - first # SKIP no perf'
    assert_runner 1 1..2 'ok 1 - first' 'not ok 2 - second'
    assert_runner 1 1..2 'ok 1 - first'
    assert_match out '1 of 2 planned tests finished'
}

test_ci_accepts_only_listed_skips() {
    export CI=true
    write_file allowed '# A comment.' '' 'asan sample_test:second no perf' 'tsan * no go' 'all *:third *'
    assert_runner 0 1..3 'ok 1 - first' 'ok 2 - second # SKIP no perf' 'not ok 3 # SKIP third'
    assert_runner 1 1..2 'ok 1 - first' 'ok 2 - second # SKIP no go'
    assert_match out 'skip not allowed with CI=true: sample_test:second: no go'
    assert_runner 1 1..2 'ok 1 - first' 'not ok 2 # SKIP fourth'
}

test_assertions_fail_on_empty_input_and_failed_substitutions() {
    local body
    for body in 'diff <(false) <(true)' 'assert_equal "$(false)" ""' 'assert_no_match empty x' \
        'assert_json empty true' 'assert_between "$(get_folded_percent empty x)" 0 5' \
        'assert_between null 0 5' 'assert_near 0 "" 1' 'assert_near 106 100 5%'; do
        write_file sample_test.sh "source '$ROOT/tests/live/lib.sh'" \
            "test_sample() { touch empty; $body; }" run_tests
        assert_status 1 bash sample_test.sh
        assert_match out '^not ok 1 - test_sample$'
    done
}

run_tests "$@"
