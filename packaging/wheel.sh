#!/usr/bin/env bash
# wheel.sh TARBALL OUT PYTHON: packs the files of what tarball.sh made as a manylinux wheel in OUT.
# PYTHON has the packages of tools/requirements/wheel.txt.
set -euo pipefail
umask 022
here=$(dirname "$(readlink -f "$0")")
usage="usage: wheel.sh TARBALL OUT PYTHON"
tarball=${1:?$usage}
out=${2:?$usage}
python=$(realpath --no-symlinks "${3:?$usage}")
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

# The same description as in a wheel that pip builds from the source.
(cd "$here/.." && "$python" -c 'import sys, scikit_build_core.build as backend
backend.prepare_metadata_for_build_wheel(sys.argv[1])' "$work") >&2
info=$(echo "$work"/*.dist-info)
cat >"$info/WHEEL" <<END
Wheel-Version: 1.0
Generator: wheel.sh
Root-Is-Purelib: false
Tag: py3-none-manylinux_2_28_$(uname -m)
END

# pip puts `data` under the environment's prefix. A wheel can hold no link.
data=${info%.dist-info}.data
mkdir -p "$data/data" "$data/scripts"
tar -xzf "$tarball" -C "$data/data" --strip-components=1
rm -r "${data:?}/data/bin"
install "$here/coord.sh" "$data/scripts/coord"
mkdir -p "$out"
"$python" -m wheel pack "$work" --dest-dir "$out"
