"""Packs the programs, their libraries and the GPU tests: bundle.py BIN_FOLDER TARBALL PROGRAM...

GPU machines often have an older C library than the build machine, so ours travels along, with its
loader. A program must name its loader by an absolute path, which `install` fills in.
"""

import re
import shutil
import subprocess
import sys
import tarfile
import tempfile
from pathlib import Path

NAME = "coord-gpu-tests"
LOADER = "lib/loader"
PLACEHOLDER = "/start-this-through-run.py".ljust(1024, "_")


def is_bundle(folder):
    return (folder / LOADER).is_file()


def install(bundle, folder):
    """Makes programs in folder/bin that can run."""
    shutil.copytree(bundle / "bin", folder / "bin")
    shutil.copytree(bundle / "lib", folder / "lib")
    (folder / LOADER).chmod(0o755)
    loader = bytes(folder.resolve() / LOADER).ljust(len(PLACEHOLDER), b"\0")
    if len(loader) > len(PLACEHOLDER):
        sys.exit(f"the path {folder} is too long; set TMPDIR to a shorter one")
    for program in (folder / "bin").glob("coord*"):
        program.write_bytes(program.read_bytes().replace(PLACEHOLDER.encode(), loader))
        program.chmod(0o755)


def output_of(*argv):
    return subprocess.run(argv, check=True, stdout=subprocess.PIPE, text=True).stdout


def add_program(program, bundle):
    listing = output_of("ldd", program)
    if "not found" in listing:
        sys.exit(f"{program} lacks a library:\n{listing}")
    for name, path in re.findall(r"(\S+) => (/\S+)", listing):
        shutil.copy(path, bundle / "lib" / name)
        # The driver's libraries load these, which must be of the same C library.
        if name == "libc.so.6":
            for part in ("libdl.so.2", "libm.so.6", "libpthread.so.0", "librt.so.1"):
                shutil.copy(Path(path).parent / part, bundle / "lib")
    shutil.copy(output_of("patchelf", "--print-interpreter", program).strip(), bundle / LOADER)
    copy = shutil.copy(program, bundle / "bin")
    output_of("strip", copy)
    # Unlike RUNPATH it holds for the libraries' own libraries, and unlike LD_LIBRARY_PATH it stays
    # out of the tests' programs.
    output_of("patchelf", "--force-rpath", "--set-rpath", "$ORIGIN/../lib", copy)
    output_of("patchelf", "--set-interpreter", PLACEHOLDER, copy)


def pack(bin_folder, tarball, programs):
    with tempfile.TemporaryDirectory() as scratch:
        bundle = Path(scratch) / NAME
        shutil.copytree(Path(__file__).parent, bundle, ignore=shutil.ignore_patterns("__pycache__"))
        shutil.copytree(bin_folder / "python", bundle / "bin/python")
        (bundle / "lib").mkdir()
        for program in programs:
            add_program(bin_folder / program, bundle)
        with tarfile.open(tarball, "w:gz", compresslevel=6) as archive:
            archive.add(bundle, NAME)
    print(f"Wrote {tarball}. Unpack it, and run: python3 {NAME}/run.py")


if __name__ == "__main__":
    if len(sys.argv) < 4:
        sys.exit(__doc__)
    pack(Path(sys.argv[1]), sys.argv[2], sys.argv[3:])
