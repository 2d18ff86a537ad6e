#!/usr/bin/env bash
# Names and annotation of the kernel and its modules.
# shellcheck source=lib.sh
source "$(dirname "$0")/lib.sh"

# kernel_hash spends nearly all of its time in the module wp512, and most of it in this function.
MODULE_FUNCTION=wp512_process_buffer
LOAD_MODULES='insmod /modules/af_alg.ko; insmod /modules/algif_hash.ko; insmod /modules/wp512.ko'

load_modules() {
    sh -ec "$LOAD_MODULES"
}

# Unlike write_report, it lets stacktop read /proc/kallsyms.
write_live_report() {
    assert_status 0 "$STACKTOP" -o report.json "$@"
}

assert_module_is_named() {
    assert_json report.json ".events[0].rows | map(select(.comm == \"kernel_hash\")) |
        max_by(.self).symbol == \"$MODULE_FUNCTION\" and
        (map(select(.dso == \"[wp512]\").self) | add) > 0.9 * (map(.self) | add)"
}

# assert_annotation SYMBOL: ./report.json has the instructions of that kernel function. kallsyms
# gives no sizes, so padding or data may follow its return instruction.
assert_annotation() {
    # shellcheck disable=SC2016 # The variables are jq's.
    assert_json report.json '.events[0] |
        (.instructions | map(.text | test("^ret|return_thunk")) | index(true)) as $return_index |
        .samples > 10 and .samples == (.instructions | map(.samples) | add) and
        $return_index > 10 and all(.instructions[:$return_index][]; .text | test("^[a-z]"))'
    assert_equal "$(jq -r '.events[0].instructions[0].address' report.json)" \
        "0x$(grep -m 1 -w "$1" /proc/kallsyms | cut -d ' ' -f 1)"
}

test_a_module_has_names() {
    load_modules
    write_live_report -- kernel_hash wp512 0.3
    assert_module_is_named
}

test_a_stack_passes_through_user_code_the_kernel_and_modules() {
    load_modules
    assert_status 0 "$STACKTOP" --format folded -o folded -- kernel_hash wp512 0.3
    assert_stack_percent "^kernel_hash;_start;.*;main;.*;vfs_write.*;hash_sendmsg.*;wp512_" 90
}

# dd makes stacktop read the kernel's symbols before the module is loaded.
test_a_module_loaded_during_the_run_has_names() {
    write_live_report -a -- sh -ec "dd if=/dev/urandom of=/dev/null bs=64k count=20; sleep 2
        $LOAD_MODULES; exec kernel_hash wp512 0.3"
    assert_module_is_named
}

test_a_module_unloaded_during_the_run_keeps_its_names() {
    load_modules
    write_live_report -a -- sh -ec 'kernel_hash wp512 0.3; sleep 3; rmmod wp512'
    assert_module_is_named
}

test_kernel_annotation_from_kcore() {
    write_live_report --annotate chacha_permute -- dd if=/dev/urandom of=/dev/null bs=64k count=30
    assert_annotation chacha_permute
}

test_kernel_annotation_names_call_targets() {
    assert_status 0 "$STACKTOP" --annotate chacha_block_generic -F 2000 \
        -- dd if=/dev/urandom of=/dev/null bs=64k count=30
    assert_match out '(call|bl) +chacha_permute$'
}

test_module_annotation_from_kcore() {
    load_modules
    write_live_report --annotate $MODULE_FUNCTION -- kernel_hash wp512 0.3
    assert_annotation $MODULE_FUNCTION
}

test_annotation_without_access_to_kcore_names_the_cause() {
    sysctl -qw kernel.perf_event_paranoid=1
    assert_status 0 setpriv --reuid 1000 --regid 1000 --clear-groups "$STACKTOP" \
        --annotate chacha_permute -- dd if=/dev/urandom of=/dev/null bs=64k count=30
    assert_match out '/proc/kcore: Permission denied'
    assert_match out '^ *[0-9]+\.[0-9]{2} .*\+0x[0-9a-f]+$'
}

run_tests "$@"
