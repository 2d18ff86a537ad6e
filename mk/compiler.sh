#!/usr/bin/env bash
# Finds, identifies or installs a supported compiler.
#
#   compiler.sh find                 prints the first supported GCC, or "gcc" if there is none
#   compiler.sh identify COMMAND...  prints "gcc" or "clang" if COMMAND is supported, else nothing
#   compiler.sh install              installs GCC, unless `find` finds a supported one
set -euo pipefail
GCC_VERSION=16
CLANG_VERSION=22
ROOT=$(realpath "$(dirname "$0")/..")
TOOLCHAIN=$ROOT/.toolchain

identify_compiler() {
    local clang_major gcc_major
    read -r clang_major gcc_major < <("$@" -E -P - <<<'__clang_major__ __GNUC__' 2>/dev/null) || return 0
    if [[ $clang_major != __clang_major__ ]]; then
        ((clang_major < CLANG_VERSION)) || echo clang
    elif ((gcc_major >= GCC_VERSION)); then
        echo gcc
    fi
}

find_gcc() {
    local candidate
    for candidate in gcc "gcc-$GCC_VERSION" "$TOOLCHAIN/gcc"; do
        if [[ $(identify_compiler "$candidate") ]]; then
            echo "$candidate"
            return
        fi
    done
    return 1
}

# conda-forge's GCC targets conda's own sysroot, and its specs file adds a run path to conda's
# libraries. The wrapper targets the system's headers and libraries, so that the program runs
# without the toolchain. That includes the sanitizers' runtimes, which are linked statically.
install_from_conda_forge() {
    local machine platform=linux-64
    machine=$(uname -m)
    [[ $machine == x86_64 ]] || platform=linux-$machine
    echo "  FETCH GCC $GCC_VERSION from conda-forge into $TOOLCHAIN"
    rm -rf "$TOOLCHAIN"
    micromamba create --quiet --yes --prefix "$TOOLCHAIN" --override-channels \
        --channel conda-forge "gcc_impl_$platform=$GCC_VERSION"
    rm "$TOOLCHAIN"/lib/gcc/*/*/specs
    cat >"$TOOLCHAIN/gcc" <<END
#!/bin/sh
exec "\${0%/*}/bin/$machine-conda-linux-gnu-gcc" --sysroot=/ \\
    -B/usr/lib/$machine-linux-gnu \\
    -static-libasan -static-libtsan -static-libubsan "\$@"
END
    chmod +x "$TOOLCHAIN/gcc"
}

install_gcc() {
    if apt-cache show "gcc-$GCC_VERSION" &>/dev/null; then
        "$ROOT/mk/deps.sh" gcc
    elif command -v micromamba >/dev/null; then
        install_from_conda_forge
    else
        echo "GCC $GCC_VERSION is required, and apt has no package gcc-$GCC_VERSION. Install" \
            "micromamba and run 'make deps' again to get it from conda-forge, or install it" \
            "yourself and run 'make CC=/path/to/gcc'." >&2
        return 1
    fi
}

case ${1:-} in
find) find_gcc || echo gcc ;;
identify) identify_compiler "${@:2}" ;;
install) find_gcc >/dev/null || install_gcc ;;
*) exit 2 ;;
esac
