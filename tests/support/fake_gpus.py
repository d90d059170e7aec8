"""GPUs for a project, through the real dlopen path and a stand-in for the driver's library.

There is a word for each GPU, of traits joined by `+`, as in "ok a100+nvlink a100+nvlink":

    ok, a100, l4, t4  an H100 of 81559 MiB; 40960 MiB; 22528 MiB; 15360 MiB and without MIG support
    exclusive         its compute mode allows one process
    prohibited, no_fabric   its compute mode allows none; its NVLink fabric has not started
    display, wddm     it drives a display; no process's memory is known
    gvisor, r535      pid 1 has all memory; process entries have 32 bytes
    advises           the driver has a recovery action
    one_gi            with mig: the instances are compute instances of one GPU instance
    nvlink, nvswitch  NVLink to its neighbour (0-1, 2-3, ...); to all with that trait
    mig, mig_empty    instances of 9984 MiB at the indices 0, 2 and 5; MIG mode without any
    no_memory, no_processes, no_ecc          that call is not supported
    ecc, remap_failed, remap_pending, reset  its health
    lost, no_permission, hang, abort         what every call on it does
    hang_topology     only a question about its links never returns

Pairs share a PCIe switch, and fours a NUMA node. As the first word, no_driver, mismatch, denied,
crash and stuck give a library that doesn't start.

Each call reads the folder `state` ($FAKE_NVML_STATE), so a shell command can play a GPU program.
GPU is a number; in use- and leak- it may be a MIG instance, such as 0.2.

    use-GPU-PID   MiB that this process holds while it lives
    leak-GPU      MiB in use without a process
    util-GPU      the utilisation
    ecc-GPU       the count of uncorrected errors
    xid-GPU       an Xid; the first reader of the event removes the file
    lost-GPU, hang-GPU, abort-GPU   as the traits
    instance-GPU  the GPU instance of that Xid
    action-GPU    the recovery action
    unknown-GPU   every call gives error 999
    stall-GPU     the next call never returns
    mismatch      the library no longer starts
    starts        the library adds a line each time that it starts

$FAKE_NVML_CALL_US makes each call take so many microseconds.

A Python program can also ask for memory, and be refused: see `CARD`.
"""

from support.harness import BUILD, Project

# A module for the tests of a project. `hold` fails as CUDA does, where the card is too full.
CARD = """
    import ctypes, os

    def try_to_hold(mib):
        library = ctypes.CDLL("libnvidia-ml.so.1")
        gpus = os.environ["CUDA_VISIBLE_DEVICES"].split(",")
        return all(library.fakeHoldMemory(int(gpu), ctypes.c_ulonglong(mib)) for gpu in gpus)

    def hold(mib):
        if not try_to_hold(mib):
            raise RuntimeError(f"CUDA out of memory. Tried to allocate {mib} MiB")
"""


class FakeGpus:
    def __init__(self, project: Project, words: str, *, old_driver: bool = False):
        self.state = project.root.parent / "nvml-state"
        self.state.mkdir(exist_ok=True)
        self.state.chmod(0o777)
        project.env |= {
            "LD_LIBRARY_PATH": str(BUILD / ("fake-nvml-old" if old_driver else "fake-nvml")),
            "FAKE_NVML": words,
            "FAKE_NVML_STATE": str(self.state),
        }

    @staticmethod
    def uuid(index: int, instance: int | None = None) -> str:
        kind = "GPU" if instance is None else "MIG"
        return f"{kind}-a{index:x}0{instance or 0:x}0000-1111-2222-3333-444444444444"

    def write(self, name: str, number: int = 1) -> None:
        (self.state / name).write_text(f"{number}\n")
