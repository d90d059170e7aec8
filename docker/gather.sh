#!/usr/bin/env bash
# gather.sh BUILD TARGET: collects what the image takes from a build folder. TARGET/coord gets the
# programs with their libraries, and TARGET/workspace the example project.
set -euo pipefail
source=$(dirname "$(readlink -f "$0")")/..
build=${1:?usage: gather.sh BUILD TARGET}
target=${2:?usage: gather.sh BUILD TARGET}

rm -rf "$target/coord" "$target/workspace"
mkdir -p "$target/coord" "$target/workspace/build/examples"
cp -R "$build"/bin/. "$target/coord"
cp -R "$source/examples" "$source/manifests" "$target/workspace"
cp "$build"/examples/*_test "$target/workspace/build/examples"

# With the libraries beside them, the image needs no package whose name depends on the base. The C
# library, and the probe's MPI and CUDA, must be the base's own.
for program in "$build"/bin/coord*; do
  [[ $program == */coord-probe* ]] || ldd "$program"
done |
  sed -nE '/^\s*lib(c|dl|m|pthread|resolv|rt)\.so/d; s/^\s*lib\S+ => (\/.*) \(0x.*/\1/p' | sort -u |
  xargs -d '\n' cp -L -t "$target/coord"
