#!/usr/bin/env bash
# Fetches packages from the distribution's archives that this machine already uses, into a directory.
# apt runs on lists and a state of its own there: it needs no root, and installs nothing.
#
#   private-apt.sh source DIRECTORY NAME=VERSION...  unpacks each source package as DIRECTORY/NAME
#   private-apt.sh sysroot DIRECTORY ARCH NAME...    unpacks them, and all that they need, in DIRECTORY
set -euo pipefail

mode=$1
directory=$(realpath -m "$2")
shift 2
state=$directory.apt
rm -rf "$directory" "$state"
mkdir -p "$directory" "$state"/{lists/partial,archives/partial,sources.list.d}
trap 'rm -rf "$state"' EXIT
touch "$state/status" "$state/sources.list"
# As root, apt downloads as this user.
[[ $EUID -ne 0 ]] || chown _apt "$state"

# The files that list the distribution's own archives, without those of other vendors.
distribution_sources() {
    local release
    release=$(sed -n 's/^VERSION_CODENAME=//p' /etc/os-release)
    # shellcheck disable=SC2016 # apt expands these.
    apt-get indextargets --no-release-info --format '$(RELEASE) $(COMPONENT) $(SOURCESENTRY)' |
        sed -nE "s/^($release|(old)*stable|testing|unstable|sid) main (.*):[0-9]+$/\3/p" | sort -u
}

# copy_sources TYPE: the same entries as deb or deb-src, in either of apt's two formats.
copy_sources() {
    local files file
    mapfile -t files < <(distribution_sources)
    if [[ ${#files[@]} -eq 0 ]]; then
        echo "apt's sources list no archive of this release: add one to /etc/apt/sources.list" >&2
        exit 1
    fi
    for file in "${files[@]}"; do
        sed -E -e '/^(deb-src\s|Architectures:)/d' -e "s/^deb(\s)/$1\1/" -e "s/^Types:.*/Types: $1/" \
            "$file" >"$state/sources.list.d/${file##*/}"
    done
}

# The machine's hooks would run after an update and touch its own state, and only a file can clear them.
cat >"$state/apt.conf" <<END
#clear APT::Update::Pre-Invoke;
#clear APT::Update::Post-Invoke;
#clear APT::Update::Post-Invoke-Success;
Dir::Etc::SourceList "$state/sources.list";
Dir::Etc::SourceParts "$state/sources.list.d";
Dir::State "$state";
Dir::State::Status "$state/status";
Dir::Cache "$state";
Acquire::Languages "none";
Acquire::Retries "3";
END

private_apt() {
    apt-get -qq -c "$state/apt.conf" "$@"
}

fetch_sources() {
    local package name
    copy_sources deb-src
    private_apt update
    cd "$state"
    for package in "$@"; do
        name=${package%%=*}
        private_apt source --only-source --download-only "$package"
        # apt has checked the files against the archive's signature.
        dpkg-source -q --no-check --no-copy -x "$name"_*.dsc "$directory/$name"
    done
}

fetch_sysroot() {
    local package link
    copy_sources deb
    printf '%s\n' "APT::Architecture \"$1\";" '#clear APT::Architectures;' \
        "APT::Architectures { \"$1\"; };" >>"$state/apt.conf"
    private_apt update
    private_apt install --download-only --no-install-recommends "${@:2}"
    for package in "$state"/archives/*.deb; do
        dpkg-deb -x "$package" "$directory"
    done
    # An absolute link would lead out to this machine's own files.
    find "$directory" -type l -lname '/*' | while read -r link; do
        ln -sfnr "$directory$(readlink "$link")" "$link"
    done
}

case $mode in
source) fetch_sources "$@" ;;
sysroot) fetch_sysroot "$@" ;;
*) exit 2 ;;
esac
