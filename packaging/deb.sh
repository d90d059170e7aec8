#!/usr/bin/env bash
# deb.sh BUILD OUT: packs the programs of a build folder as OUT/coord_VERSION_ARCH.deb.
set -euo pipefail
umask 022
build=$(readlink -f "${1:?usage: deb.sh BUILD OUT}")
mkdir -p "${2:?usage: deb.sh BUILD OUT}"
out=$(readlink -f "$2")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

tree=debian/coord
cmake --install "$build" --prefix "$work/$tree/usr" >/dev/null
chmod -R u+w,go-w,a+rX "$tree"
gzip -9n "$tree/usr/share/man/man1/coord.1"
mv "$tree/usr/share/doc/coord/LICENSE" "$tree/usr/share/doc/coord/copyright"
# Where Debian's zsh looks.
mv "$tree/usr/share/zsh/site-functions" "$tree/usr/share/zsh/vendor-completions"

needy=()
for file in "$tree"/usr/lib/coord/coord*; do
  strip --strip-unneeded "$file"
  case $file in
    *.so) ;;
    # The probe uses the node's own MPI and CUDA, and not those of the machine that built it.
    */coord-probe*) patchelf --set-rpath "\$ORIGIN" "$file" ;;
    *) needy+=("$file") ;;
  esac
done
touch debian/control
mkdir "$tree/DEBIAN"
depends=$(dpkg-shlibdeps -O "${needy[@]}")

version=$("$build/bin/coord" --version)
cat >"$tree/DEBIAN/control" <<END
Package: coord
Version: ${version#coord }
Architecture: $(dpkg --print-architecture)
Maintainer: ${DEBFULLNAME:-The coord authors} <${DEBEMAIL:-root@localhost}>
Installed-Size: $(du -sk "$tree/usr" | cut -f1)
Section: devel
Priority: optional
Depends: ${depends#shlibs:Depends=}
Recommends: git
Suggests: gdb, openmpi-bin, openssh-client, python3-coverage, python3-pytest
Description: test runner for GPU clusters
 coord runs pytest, GoogleTest, CTest and plain commands side by side on every
 GPU of every node, launches multi-node tests, and gives one verdict.
END
dpkg-deb --root-owner-group -Zgzip --build "$tree" "$out"
