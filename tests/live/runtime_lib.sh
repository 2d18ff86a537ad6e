# shellcheck shell=bash
# For tests/live/runtime_LANGUAGE*_test.sh, which run once for each version of a runtime.
source "$(dirname "$0")/lib.sh"

# A sanitizer slows the reader until it loses records and reads names late, so its variant runs only
# the tests that do not depend on that.
SANITIZER_TESTS='blocked|hung_server|waits_have_frames|unknown_version|layout'

# These tests compare a second or two of samples with tolerances of a few points, on runtimes whose
# compilers are not deterministic. So a test fails only if it fails this many times in a row.
# shellcheck disable=SC2034 # For run_tests.
ATTEMPT_COUNT=3

# run_runtime_tests LANGUAGE [NAME...]: as run_tests. Under `make runtime-test`, each test runs once
# for each installed version LANGUAGE-*, with that first in PATH and its name in RUNTIME.
# shellcheck disable=SC2034 # RUNTIME is for the tests.
run_runtime_tests() {
    local language=$1 names=("${@:2}") versioned_names=() name version pattern=.
    RUNTIME=system
    [[ ${VARIANT:-} != ?san ]] || pattern=$SANITIZER_TESTS
    [[ ${#names[@]} -gt 0 ]] || mapfile -t names < <(compgen -A function test_ | grep -E "$pattern")
    [[ -n ${RUNTIME_NAMES:-} ]] || { run_tests "${names[@]}"; return; }
    for version in $RUNTIME_NAMES; do
        [[ $version == "$language"-* ]] || continue
        for name in "${names[@]}"; do
            eval "$name@$version() { RUNTIME=$version PATH=\$RUNTIME_DIRECTORY/$version/bin:\$PATH; $name; }"
            versioned_names+=("$name@$version")
        done
    done
    run_tests "${versioned_names[@]}"
}
