#!/usr/bin/env bash
# deb.sh DIRECTORY VERSION: packs what is installed in DIRECTORY/debian/stacktop, into DIRECTORY's parent.
set -euo pipefail
umask 022
licence=$(realpath "$(dirname "$0")/../LICENSE")
cd "$1"
version=$2
root=debian/stacktop
architecture=$(dpkg --print-architecture)

strip "$root/usr/bin/stacktop"
gzip -9n "$root/usr/share/man/man1/stacktop.1"
mv "$root/usr/share/zsh/site-functions" "$root/usr/share/zsh/vendor-completions"
install -D -m 644 "$licence" "$root/usr/share/doc/stacktop/copyright"
size=$(du -sk "$root" | cut -f1)

# dpkg-shlibdeps works only in what looks like a source package.
mkdir "$root/DEBIAN"
printf 'Source: stacktop\n\nPackage: stacktop\nArchitecture: any\n' >debian/control
depends=$(dpkg-shlibdeps -O "$root/usr/bin/stacktop")

cat >"$root/DEBIAN/control" <<END
Package: stacktop
Version: $version
Architecture: $architecture
Maintainer: The stacktop maintainers
Installed-Size: $size
Depends: ${depends#shlibs:Depends=}
Recommends: libdebuginfod1
Section: devel
Priority: optional
Description: live sampling profiler, like top for functions
 stacktop shows which functions are using the CPU, with their callers, in one
 process or on the whole machine. It needs no frame pointers and no restart,
 and writes text, JSON, folded stacks, pprof, SVG and HTML.
END
package=../stacktop_${version}_$architecture.deb
dpkg-deb --root-owner-group --build "$root" "$package" >/dev/null
echo "  packed $(realpath "$package")"
