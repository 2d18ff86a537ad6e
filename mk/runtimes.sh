#!/usr/bin/env bash
# Installs language runtimes from conda-forge into DIRECTORY/NAME, and prints their names.
#
#     mk/runtimes.sh DIRECTORY SELECTION
#
# Each line of mk/packages/runtimes/*.txt is `NAME SET PACKAGE...`, where SET is ci, all or peer.
# SELECTION is `ci`, `all` (which includes ci), or a regular expression for names.
set -euo pipefail
directory=$1 selection=$2

is_selected() {
    case $selection in
    ci) [[ $2 == ci ]] ;;
    all) [[ $2 != peer ]] ;;
    *) [[ $1 =~ $selection ]] ;;
    esac
}

while read -r name set packages <&3; do
    is_selected "$name" "$set" || continue
    if [[ ! -e $directory/$name/.complete ]]; then
        command -v micromamba >/dev/null || { echo "installing $name needs micromamba in PATH" >&2 && exit 1; }
        read -ra packages <<<"$packages"
        micromamba create -q -y -p "$directory/$name" -c conda-forge "${packages[@]}" >&2
        touch "$directory/$name/.complete"
    fi
    echo "$name"
done 3< <(grep -hv '^#\|^$' "$(dirname "$0")"/packages/runtimes/*.txt)
