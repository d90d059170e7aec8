#!/usr/bin/env bash
# tarball.sh FOLDER OUT: packs what compile.sh built in FOLDER, with its libraries, as
# OUT/coord-VERSION-linux-ARCH.tar.gz, and prints that path.
set -euo pipefail
umask 022
here=$(dirname "$(readlink -f "$0")")
folder=$(readlink -f "${1:?usage: tarball.sh FOLDER OUT}")
out=${2:?usage: tarball.sh FOLDER OUT}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

version=$("$folder/build/bin/coord" --version)
name=${version/ /-}-linux-$(uname -m)
programs=$work/$name/lib/coord
cmake --install "$folder/build" --prefix "$work/$name" >/dev/null
for file in "$programs"/coord*; do strip --strip-unneeded "$file"; done

# The C library, and the probe's MPI and CUDA, must be the node's own.
for file in "$folder"/build/bin/coord*; do
  [[ $file == */coord-probe* || $file == *.so ]] || env -u LD_PRELOAD -u LD_LIBRARY_PATH ldd "$file"
done | sed -nE 's/^\s*lib\S+ => (\/.*) \(0x.*/\1/p' | grep -F "$folder/toolchain/" |
  xargs -d '\n' realpath -s | sort -u >"$work/libraries"
xargs -d '\n' cp -L -t "$programs" <"$work/libraries"
chmod -R u+w,go-w,a+rX "$work/$name"
for file in "$programs"/coord* "$programs"/lib*; do
  case $file in
    */coord-*.so) patchelf --remove-rpath "$file" ;;
    # A RUNPATH yields to LD_LIBRARY_PATH, by which a site chooses the probe's MPI.
    */coord-probe*) patchelf --set-rpath "\$ORIGIN" "$file" ;;
    *) patchelf --force-rpath --set-rpath "\$ORIGIN" "$file" ;;
  esac
done

python3 "$here/copy_licences.py" "$folder/toolchain" "$work/$name/share/doc/coord/libraries" \
  <"$work/libraries"
python3 "$here/check_portable.py" "$work/$name" >&2
mkdir -p "$out"
tar -czf "$out/$name.tar.gz" --owner=0 --group=0 --sort=name -C "$work" "$name"
echo "$out/$name.tar.gz"
