"""The GPU program of the tests, on the driver's API alone. Prints its findings as JSON.

kernel      squares numbers on the GPU
orphan MIB  leaves a detached process behind that holds memory
hold MIB    holds memory for some seconds
hog         holds nearly all memory, until `victim` has asked for some
victim MIB  asks for memory once `hog` has its own
stray       launches a kernel that writes to a bad address
spin        waits for a kernel that never ends
too_much    asks for more memory than the GPU has
nccl        an all-reduce over one rank, with this machine's own NCCL
"""

import contextlib
import ctypes
import json
import os
import signal
import sys
import time
import uuid
from ctypes import byref, c_char_p, c_int, c_size_t, c_uint, c_uint64, c_void_p
from pathlib import Path

THREADS = 256
# The driver compiles this for whichever GPU it has.
PTX = b"""
.version 6.0
.target sm_50
.address_size 64
.visible .entry square(.param .u64 out)
{
    .reg .u32 %r<3>;
    .reg .u64 %rd<5>;
    ld.param.u64 %rd1, [out];
    cvta.to.global.u64 %rd2, %rd1;
    mov.u32 %r1, %tid.x;
    mul.lo.u32 %r2, %r1, %r1;
    mul.wide.u32 %rd3, %r1, 4;
    add.u64 %rd4, %rd2, %rd3;
    st.global.u32 [%rd4], %r2;
    ret;
}
.visible .entry spin(.param .u64 flag)
{
    .reg .pred %p<2>;
    .reg .u32 %r<2>;
    .reg .u64 %rd<3>;
    ld.param.u64 %rd1, [flag];
    cvta.to.global.u64 %rd2, %rd1;
AGAIN:
    ld.volatile.global.u32 %r1, [%rd2];
    setp.ne.u32 %p1, %r1, 0;
    @%p1 bra AGAIN;
    ret;
}
"""


class Cuda:
    """A context on the first visible GPU."""

    def __init__(self):
        self._library = ctypes.CDLL("libcuda.so.1")
        self._device = c_int()
        context = c_void_p()
        self.call("cuInit", 0)
        self.call("cuDeviceGet", byref(self._device), 0)
        self.call("cuDevicePrimaryCtxRetain", byref(context), self._device)
        self.call("cuCtxSetCurrent", context)

    def call(self, name, *arguments):
        status = getattr(self._library, name)(*arguments)
        if status != 0:
            error = c_char_p()
            self._library.cuGetErrorName(status, byref(error))
            raise RuntimeError(f"{name}: {status}, {error.value}")

    def device_count(self):
        count = c_int()
        self.call("cuDeviceGetCount", byref(count))
        return count.value

    def uuid(self):
        raw = ctypes.create_string_buffer(16)
        # Only the newer call tells a MIG instance from its parent.
        newer = hasattr(self._library, "cuDeviceGetUuid_v2")
        self.call("cuDeviceGetUuid_v2" if newer else "cuDeviceGetUuid", raw, self._device)
        return str(uuid.UUID(bytes=raw.raw))

    def free_mib(self):
        free, total = c_size_t(), c_size_t()
        self.call("cuMemGetInfo_v2", byref(free), byref(total))
        return free.value >> 20

    def allocate(self, size):
        address = c_uint64()
        self.call("cuMemAlloc_v2", byref(address), c_size_t(size))
        self.call("cuMemsetD8_v2", address, 0xFF, c_size_t(size))
        self.call("cuCtxSynchronize")
        return address

    def launch(self, name, address):
        module, function = c_void_p(), c_void_p()
        self.call("cuModuleLoadData", byref(module), PTX)
        self.call("cuModuleGetFunction", byref(function), module, name)
        parameters = (c_void_p * 1)(ctypes.addressof(address))
        self.call("cuLaunchKernel", function, 1, 1, 1, THREADS, 1, 1, 0, None, parameters, None)
        self.call("cuCtxSynchronize")

    def squares(self):
        numbers = (c_uint * THREADS)()
        address = self.allocate(ctypes.sizeof(numbers))
        self.launch(b"square", address)
        self.call("cuMemcpyDtoH_v2", numbers, address, c_size_t(ctypes.sizeof(numbers)))
        return list(numbers)


def kernel():
    cuda = Cuda()
    facts = {"uuid": cuda.uuid(), "devices": cuda.device_count(), "free_mib": cuda.free_mib()}
    return {**facts, "squares": cuda.squares()}


def orphan(mib):
    # CUDA doesn't survive a fork, so only the child starts it.
    read_end, write_end = os.pipe()
    if os.fork() == 0:
        os.setsid()
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        cuda = Cuda()
        facts = {"pid": os.getpid(), "free_mib": cuda.free_mib()}
        cuda.allocate(int(mib) << 20)
        os.write(write_end, json.dumps(facts).encode())
        time.sleep(600)
        os._exit(0)
    os.close(write_end)
    facts = json.loads(os.read(read_end, 4096))
    time.sleep(3)  # The peak is sampled, and nothing tells a test that it has been.
    return facts


def hold(mib):
    cuda = Cuda()
    cuda.allocate(int(mib) << 20)
    time.sleep(3)  # So that it is sampled.
    return {"squares": cuda.squares()}


def wait_for(name):
    while not os.path.exists(name):
        time.sleep(0.05)


def hog():
    cuda = Cuda()
    wait_for("victim-has-a-context")
    cuda.allocate((cuda.free_mib() - 256) << 20)
    Path("hogged").touch()
    wait_for("victim-has-asked")
    return {}


def victim(mib):
    cuda = Cuda()
    Path("victim-has-a-context").touch()
    wait_for("hogged")
    try:
        cuda.allocate(int(mib) << 20)
    finally:
        Path("victim-has-asked").touch()
    return {}


def stray():
    Cuda().launch(b"square", c_uint64(0x10000))


def spin():
    cuda = Cuda()
    cuda.launch(b"spin", cuda.allocate(4))


def too_much():
    cuda = Cuda()
    cuda.allocate((2 * cuda.free_mib()) << 20)


def load_nccl():
    """The system's, or else that of PyTorch's wheels. None if there is neither."""
    wheels = [f"{folder}/nvidia/nccl/lib/libnccl.so.2" for folder in sys.path]
    for name in ("libnccl.so.2", *wheels):
        with contextlib.suppress(OSError):
            return ctypes.CDLL(name)
    return None


def nccl():
    int32, add = 2, 0
    cuda, library, ranks = Cuda(), load_nccl(), c_void_p()
    sent, received, number = cuda.allocate(4), cuda.allocate(4), c_int(7)
    cuda.call("cuMemcpyHtoD_v2", sent, byref(number), c_size_t(4))
    started = library.ncclCommInitAll(byref(ranks), 1, None)
    reduced = started or library.ncclAllReduce(sent, received, c_size_t(1), int32, add, ranks, None)
    cuda.call("cuCtxSynchronize")
    cuda.call("cuMemcpyDtoH_v2", byref(number), received, c_size_t(4))
    return {"status": reduced, "sum": number.value}


if __name__ == "__main__":
    everything = (kernel, orphan, hold, hog, victim, stray, spin, too_much, nccl)
    programs = {program.__name__: program for program in everything}
    print(json.dumps(programs[sys.argv[1]](*sys.argv[2:])))
