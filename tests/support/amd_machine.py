"""A made-up machine with three AMD GPUs.

AMD's own library reads them from a sysfs that a mount namespace puts in place. The first two are
joined by XGMI, and the kernel's nodes have the GPUs in the reverse order of their addresses.
"""

from pathlib import Path

GPUS = 3
VRAM_MIB = 196608


def card_folder(top: Path, card: int) -> Path:
    return top / f"class/pci/0000:0{card + 1}:00.0"


def node_of(card: int) -> int:
    return GPUS - card


def write_files(folder: Path, files: dict[str, object]) -> None:
    for name, value in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        lines = [f"{k} {v}" for k, v in value.items()] if isinstance(value, dict) else [str(value)]
        (folder / name).write_text("".join(f"{line}\n" for line in lines))


def add_card(top: Path, card: int) -> None:
    folder, node, minor = card_folder(top, card), node_of(card), 128 + card
    facts = {"vendor": "0x1002", "device": "0x74a1", "unique_id": f"{0xABC0 + card:016x}"}
    memory = {"mem_info_vram_total": VRAM_MIB << 20, "mem_info_vram_used": 300 << 20}
    health = {"gpu_busy_percent": 0, "ras/umc_err_count": "ue: 0\nce: 0"}
    write_files(folder, {**facts, **memory, **health, f"hwmon/hwmon{card}/name": "amdgpu"})
    for name in (f"card{card}", f"renderD{minor}"):
        (folder / "drm" / name).mkdir(parents=True)
        (folder / "drm" / name / "device").symlink_to(f"../../../{folder.name}")
        (top / "class/drm" / name).symlink_to(f"../pci/{folder.name}/drm/{name}")

    place = {"location_id": (card + 1) << 8, "domain": 0, "drm_render_minor": minor, "hive_id": 0}
    cores = {"cpu_cores_count": 0, "simd_count": 1216, "simd_arrays_per_engine": 1}
    cores |= {"cu_per_simd_array": 10, "array_count": 32, "gfx_target_version": 90402}
    properties = {**place, **cores, "unique_id": 0xABC0 + card}
    link = {"node_from": node, "weight": 15, "min_bandwidth": 1, "max_bandwidth": 1, "flags": 1}
    files = {"gpu_id": 1000 + card, "name": "gfx942", "properties": properties}
    files["io_links/0/properties"] = {"type": 2, "node_to": 0, **link}
    if node < 3:
        files["io_links/1/properties"] = {"type": 11, "node_to": 3 - node, **link}
    write_files(top / f"class/kfd/kfd/topology/nodes/{node}", files)


def make_sysfs(top: Path) -> None:
    kfd = top / "class/kfd/kfd"
    for folder in (
        top / "class/drm",
        top / "class/hwmon",
        kfd / "proc",
        kfd / "topology/nodes/0/io_links",
    ):
        folder.mkdir(parents=True)
    host = {"cpu_cores_count": 2, "simd_count": 0, "location_id": 0, "domain": 0}
    write_files(kfd / "topology/nodes/0", {"gpu_id": 0, "name": "", "properties": host})
    write_files(top / "module/amdgpu", {"initstate": "live", "version": "6.10.5"})
    for card in range(GPUS):
        add_card(top, card)


def command_on(top: Path, library_folder: Path) -> list[object]:
    """What to put before a command."""
    mounts = (
        'mount --bind "$0/class" /sys/class && mount --bind "$0/module" /sys/module && exec "$@"'
    )
    return [
        "unshare",
        "--mount",
        "sh",
        "-c",
        mounts,
        top,
        "env",
        f"LD_LIBRARY_PATH={library_folder}",
    ]
