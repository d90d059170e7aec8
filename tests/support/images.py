"""Images that need no registry. `engine` is a Podman or a Docker."""

import io
import subprocess
import tarfile
from collections.abc import Callable, Mapping
from pathlib import Path

# Only a static busybox: no C library, no loader and no bash.
BARE = "localhost/bare"
# Empty but for links into /usr. FULL mounts this machine's there, for Python, gdb and Open MPI.
HOLLOW = "localhost/hollow"
SYSTEM_MOUNTS = "['/usr:ro', '/etc/alternatives:ro', '/etc/openmpi:ro']"
FULL = f"{{image: {HOLLOW}, mounts: {SYSTEM_MOUNTS}}}"


def write_archive(path: Path, links: Mapping[str, str], texts: Mapping[str, str]) -> Path:
    """It also has /tmp and /bin/busybox, unless /bin is a link."""
    with tarfile.open(path, "w") as archive:
        tmp = tarfile.TarInfo("tmp")
        tmp.type, tmp.mode = tarfile.DIRTYPE, 0o1777
        archive.addfile(tmp)
        if "bin" not in links:
            archive.add("/bin/busybox", "bin/busybox")
        for name, target in links.items():
            link = tarfile.TarInfo(name)
            link.type, link.linkname = tarfile.SYMTYPE, target
            archive.addfile(link)
        for name, text in texts.items():
            file = tarfile.TarInfo(name)
            file.size = len(text)
            archive.addfile(file, io.BytesIO(text.encode()))
    return path


def bare_files(folder: Path) -> Path:
    applets = subprocess.check_output(["/bin/busybox", "--list"], text=True).split()
    links = {f"bin/{applet}": "busybox" for applet in applets if applet != "busybox"}
    accounts = {"etc/passwd": "app:x:1234:1234::/tmp:/bin/sh\n", "etc/group": "app:x:1234:\n"}
    return write_archive(folder / "bare.tar", links, accounts)


def hollow_files(folder: Path) -> Path:
    links = {name: f"usr/{name}" for name in ("bin", "lib", "lib64")}
    return write_archive(folder / "hollow.tar", links, {})


def make_images(engine: Callable[..., str], folder: Path) -> None:
    for name, files, changes in (
        (BARE, bare_files, ["ENV PATH=/bin", "ENV FROM_IMAGE=yes", "USER 1234"]),
        (HOLLOW, hollow_files, ["ENV PATH=/usr/bin", "ENV PYTHONPATH=/from/image"]),
    ):
        engine("import", *(f"--change={change}" for change in changes), files(folder), name)
