#!/bin/bash
# Process 1 of a guest: runs each test in /test_list from the same system state, then powers off.
# If it exits, the kernel panics and boot.sh reports the failure.
set -eu
export PATH=/bin STACKTOP=/bin/stacktop

mount_file_systems() {
    mkdir -p /dev /proc /sys /tmp
    mount -t devtmpfs none /dev
    mount -t proc none /proc
    mount -t sysfs none /sys
    mount -t cgroup2 none /sys/fs/cgroup
    # As under systemd. Until the first write here, new cgroups lack the perf_event controller.
    echo +cpu >/sys/fs/cgroup/cgroup.subtree_control
    mount -t tmpfs none /tmp
    ln -s /proc/self/fd /dev/fd
}

# Undoes all that a test may change.
#
# Only CPU 0 stays online. Under -icount the CPUs take turns, so a busy CPU delays the interrupts of
# the others by milliseconds, which distorts any time that is measured from samples.
reset_system() {
    local file
    sysctl -qw kernel.perf_event_paranoid="$default_paranoid_level" kernel.kptr_restrict=0
    set_rate_limit 100000
    for file in /sys/devices/system/cpu/cpu[1-9]*/online; do
        [[ ! -e $file ]] || echo 0 >"$file"
    done
    cut -d ' ' -f 1 /proc/modules | xargs -r -n 1 rmmod
    find /sys/fs/cgroup -mindepth 1 -depth -type d -exec rmdir {} +
}

/bin/busybox --install -s /bin
mount_file_systems
grep -i ' t ' /proc/kallsyms >/kallsyms
default_paranoid_level=$(</proc/sys/kernel/perf_event_paranoid)
echo "# guest: $(uname -rm), CPUs $(</sys/devices/system/cpu/present)"

mapfile -t tests </test_list
for test in "${tests[@]}"; do
    echo "# guest: $test"
    reset_system
    bash "/${test%:*}" "${test#*:}" </dev/null || true
done

echo "# guest: all tests have run"
poweroff -f
