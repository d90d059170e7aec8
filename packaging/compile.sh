#!/usr/bin/env bash
# compile.sh FOLDER [CMAKE FLAGS]: builds the programs for glibc 2.28 in FOLDER/build, with a
# toolchain from conda-forge in FOLDER/toolchain.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
folder=$(readlink -m "${1:?usage: compile.sh FOLDER [CMAKE FLAGS]}")
toolchain=$folder/toolchain

if ! cmp -s "$here/toolchain.txt" "$toolchain/installed"; then
  if ! command -v micromamba >/dev/null; then
    echo "error: the tarball needs micromamba, to get its toolchain from conda-forge" >&2
    exit 1
  fi
  rm -rf "$toolchain" "$folder/build"
  # conda's name for x86_64 is 64.
  mapfile -t packages < <(sed "/^#/d; s/ARCH/$(uname -m | sed s/x86_64/64/)/" "$here/toolchain.txt")
  micromamba create --quiet --yes -p "$toolchain" -c conda-forge "${packages[@]}"
  cp "$here/toolchain.txt" "$toolchain/installed"
fi

# Nothing of this machine's may be found: its libraries need its own glibc.
# The toolchain's iconv.h is that of GNU libiconv, which CMake fails to see.
export PKG_CONFIG_LIBDIR=$toolchain/lib/pkgconfig PKG_CONFIG_PATH=
cmake -S "$here/.." -B "$folder/build" -G Ninja --log-level=WARNING -DCOORD_TESTS=OFF \
  -DCMAKE_CXX_COMPILER="$toolchain/bin/$(uname -m)-conda-linux-gnu-g++" \
  -DCMAKE_PREFIX_PATH="$toolchain" -DCMAKE_IGNORE_PREFIX_PATH="/usr;/usr/local;/" \
  -DMPI_CXX_COMPILER="$toolchain/bin/mpicxx" -DPKG_CONFIG_EXECUTABLE="$(command -v pkg-config)" \
  -DCMAKE_MAKE_PROGRAM="$(command -v ninja)" -DIconv_IS_BUILT_IN=OFF "${@:2}"
cmake --build "$folder/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}"
