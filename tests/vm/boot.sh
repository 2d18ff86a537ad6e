#!/usr/bin/env bash
# boot.sh VM_DIRECTORY ARCHITECTURE-KERNEL-CPUS: boots one guest, which runs the tests whose
# FILE:FUNCTION matches ONLY. Prints its console output, which includes TAP, and saves that as
# VM_DIRECTORY/BOOT/console.log. Fails unless the guest runs all of those tests.
#
# VM_TIMEOUT_SECONDS  a guest that prints nothing for this long is killed
set -euo pipefail

MODULES=(af_alg algif_hash wp512)
ICOUNT_CPUS_MAX=2
END_MARKER='# guest: all tests have run'
timeout_seconds=${VM_TIMEOUT_SECONDS:-300}

fail() {
    echo "$*" >&2
    exit 1
}

[[ $2 =~ ^(arm64|amd64)-([0-9]+\.[0-9]+)-([0-9]+)$ ]] ||
    fail "invalid boot '$2': expected ARCHITECTURE-KERNEL-CPUS, such as arm64-6.12-2"
architecture=${BASH_REMATCH[1]} kernel_version=${BASH_REMATCH[2]} cpu_count=${BASH_REMATCH[3]}
guest_directory=$1/$architecture boot_directory=$1/$2
kernel=$(compgen -G "$guest_directory/packages/boot/vmlinuz-$kernel_version.*") ||
    fail "no kernel $kernel_version in $guest_directory/packages/boot"
test_regex=${ONLY:-.}
# The other tests need -icount, or gain nothing from more CPUs.
[[ $test_regex != . || $cpu_count -le $ICOUNT_CPUS_MAX ]] || test_regex=/cpus_test.sh:

# Appends this kernel's modules and the list of tests to the shared root file system.
make_initramfs() {
    local overlay=$boot_directory/overlay module path
    rm -rf "$boot_directory"
    mkdir -p "$overlay/modules"
    for module in "${MODULES[@]}"; do
        path=$(find "$guest_directory/packages" -path "*/${kernel##*/vmlinuz-}/*/$module.ko*")
        xz --decompress --force --stdout "$path" >"$overlay/modules/$module.ko"
    done
    grep -HoE '^test_\w+' tests/vm/*_test.sh | grep -E -e "$test_regex" >"$overlay/test_list" ||
        fail "no test matches ONLY=$test_regex"
    (cd "$overlay" && find . | cpio --quiet --create --format=newc --owner=0:0) |
        cat "$guest_directory/root.cpio" - >"$boot_directory/initramfs"
}

# With -icount the guest's clocks advance by 4 ns for each instruction and skip idle time, so its
# measurements do not depend on the load of the host. The CPUs then share one thread, which would
# starve some of a large guest's.
exec_qemu() {
    local machine console scheduling=(-accel tcg -icount 'shift=2,sleep=off')
    ((cpu_count <= ICOUNT_CPUS_MAX)) || scheduling=(-accel 'tcg,thread=multi')
    case $architecture in
    arm64) machine=(qemu-system-aarch64 -M 'virt,gic-version=3' -cpu 'max,pauth-impdef=on') console=ttyAMA0 ;;
    amd64) machine=(qemu-system-x86_64 -M pc -cpu qemu64) console=ttyS0 ;;
    esac
    exec "${machine[@]}" "${scheduling[@]}" -smp "$cpu_count" -m 1G \
        -nodefaults -nic none -display none -serial stdio -no-reboot \
        -kernel "$kernel" -initrd "$boot_directory/initramfs" \
        -append "console=$console quiet maxcpus=1 oops=panic panic=-1 cryptomgr.notests" </dev/null 2>&1
}

make_initramfs
exec {console_descriptor}< <(exec_qemu)
qemu_pid=$!
trap 'kill -KILL "$qemu_pid" 2>/dev/null || true' EXIT

log=$boot_directory/console.log
read_status=0
while ((read_status == 0)); do
    IFS= read -r -t "$timeout_seconds" -u "$console_descriptor" line || read_status=$?
    printf '%s\n' "${line%$'\r'}" | tee -a "$log"
done
((read_status <= 128)) || fail "$2: timeout after $timeout_seconds s without console output"
trap - EXIT
grep -qxF "$END_MARKER" "$log" || fail "$2: the guest stopped before the end of its tests"
