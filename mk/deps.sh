#!/usr/bin/env bash
# Installs the Debian or Ubuntu packages of the named sets: mk/packages/SET.txt.
set -euo pipefail
cd "$(dirname "$0")/packages"

missing=()
for set in "$@"; do
    while read -r package architecture; do
        [[ -z $package || $package == '#'* ]] && continue
        [[ -z $architecture || $architecture == "$(dpkg --print-architecture)" ]] || continue
        [[ $(dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null) == installed* ]] ||
            missing+=("$package")
    done <"$set.txt"
done
[[ ${#missing[@]} -gt 0 ]] || exit 0

as_root=()
[[ $(id -u) -eq 0 ]] || as_root=(sudo)
"${as_root[@]}" apt-get update -qq
"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
