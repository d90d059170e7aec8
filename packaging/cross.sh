#!/usr/bin/env bash
# cross.sh FOLDER PACKAGES...: builds the programs and the unit tests for aarch64 in FOLDER/build. The
# libraries among PACKAGES are Debian's, unpacked in FOLDER/root. CTest runs the tests under qemu.
set -euo pipefail
here=$(dirname "$(readlink -f "$0")")
folder=$(readlink -m "${1:?usage: cross.sh FOLDER PACKAGES...}")
root=$folder/root

if [[ ! -f $root/unpacked ]]; then
  libraries=(libstdc++-12-dev)
  # coord-probe is left out with MPI, whose compiler wrapper would have to run.
  for package in "${@:2}"; do
    if [[ $package == *-dev && $package != libopenmpi-dev ]]; then libraries+=("$package"); fi
  done
  rm -rf "$root"
  mkdir -p "$folder"
  mmdebstrap --quiet --variant=extract --architectures=arm64 --include="${libraries[*]}" \
    bookworm "$root"
  # Such links would lead to this machine's files.
  find "$root" -type l -lname '/*' -print0 | while read -rd '' link; do
    ln -sfn "$root$(readlink "$link")" "$link"
  done
  touch "$root/unpacked"
fi

export PKG_CONFIG_SYSROOT_DIR=$root PKG_CONFIG_PATH=
export PKG_CONFIG_LIBDIR=$root/usr/lib/aarch64-linux-gnu/pkgconfig:$root/usr/share/pkgconfig
cmake -S "$here/.." -B "$folder/build" -G Ninja --log-level=WARNING -DCMAKE_SYSTEM_NAME=Linux \
  -DCMAKE_SYSTEM_PROCESSOR=aarch64 -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ \
  -DCMAKE_SYSROOT="$root" -DCMAKE_FIND_ROOT_PATH_MODE_{INCLUDE,LIBRARY,PACKAGE}=ONLY \
  -DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON -DCMAKE_CROSSCOMPILING_EMULATOR="qemu-aarch64;-L;$root" \
  -DCOORD_WERROR=ON
cmake --build "$folder/build" --parallel "${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}" \
  --target coordinator/all agent/all unit_tests
