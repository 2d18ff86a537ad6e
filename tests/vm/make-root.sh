#!/usr/bin/env bash
# make-root.sh GUEST_DIRECTORY BUILD_DIRECTORY SYSROOT: writes GUEST_DIRECTORY/root.cpio, the part
# of the initramfs that is the same for all boots of one architecture. Tools come from the Debian
# packages unpacked in GUEST_DIRECTORY/packages, and stacktop's other libraries from SYSROOT.
set -euo pipefail

packages=$1/packages root=$1/root build_directory=$2 sysroot=$3

# find_library SONAME
find_library() {
    local path
    for path in {"$packages","$sysroot"}{,/usr}/lib/"$multiarch/$1"; do
        [[ ! -e $path ]] || { echo "$path" && return; }
    done
    echo "library $1 is in neither $packages nor $sysroot" >&2
    return 1
}

# install_elf SOURCE DESTINATION: also installs the libraries that SOURCE needs, recursively.
install_elf() {
    local soname path
    install -D "$1" "$root$2"
    for soname in $(readelf --dynamic "$1" | sed -n 's/.*(NEEDED).*\[\(.*\)\]/\1/p'); do
        [[ ! -e $root/lib/$soname ]] || continue
        path=$(find_library "$soname")
        install_elf "$path" "/lib/$soname"
    done
}

interpreter=$(readelf --program-headers "$build_directory/stacktop" |
    sed -n 's/.*interpreter: \(.*\)\]/\1/p')
multiarch=$(basename "$packages"/lib/*-linux-gnu)

rm -rf "$root"
install_elf "$(find_library "${interpreter##*/}")" "$interpreter"
for program in bin/busybox bin/bash usr/bin/setpriv; do
    install_elf "$packages/$program" "/bin/${program##*/}"
done
# jq 1.6 takes over a second to start under emulation.
install_elf "$packages/usr/bin/gojq" /bin/jq
install_elf "$packages/usr/bin/php8.2" /bin/php
install_elf "$build_directory/stacktop" /bin/stacktop
find "$build_directory/vm-workloads" -type f -printf '%P\n' | while read -r workload; do
    install_elf "$build_directory/vm-workloads/$workload" "/workloads/$workload"
done
install -D -t "$root/tests/live" tests/live/lib.sh
install -D -t "$root/tests/capture" tests/capture/lib.sh
install -D -t "$root/tests/workloads/php" tests/workloads/php/*
install -D -t "$root/tests/vm" tests/vm/lib.sh tests/vm/*_test.sh
install tests/vm/set_rate_limit.sh "$root/bin/set_rate_limit"
install tests/vm/init.sh "$root/init"

(cd "$root" && find . | cpio --quiet --create --format=newc --owner=0:0) >"$1/root.cpio"
