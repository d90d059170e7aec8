"""The few calls of the CUDA driver that tinylm needs."""

import ctypes
import os


class CudaError(RuntimeError):
    pass


def is_simulated() -> bool:
    return os.environ.get("COORD_SIMULATED") == "1"


def call(name: str, *arguments: object) -> None:
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError as error:
        raise CudaError(f"no CUDA driver: {error}") from None
    if status := getattr(driver, name)(*arguments):
        raise CudaError(f"{name} failed with error {status}")


def device_count() -> int:
    count = ctypes.c_int()
    call("cuInit", 0)
    call("cuDeviceGetCount", ctypes.byref(count))
    return count.value


def round_trip(data: bytes, index: int) -> bytes:
    """Copies data into the memory of the index-th visible GPU, and reads it back."""
    device, context, address = ctypes.c_int(), ctypes.c_void_p(), ctypes.c_uint64()
    size = ctypes.c_size_t(len(data))
    copy = ctypes.create_string_buffer(len(data))
    call("cuInit", 0)
    call("cuDeviceGet", ctypes.byref(device), index)
    call("cuDevicePrimaryCtxRetain", ctypes.byref(context), device)
    call("cuCtxSetCurrent", context)
    call("cuMemAlloc_v2", ctypes.byref(address), size)
    try:
        call("cuMemcpyHtoD_v2", address, data, size)
        call("cuMemcpyDtoH_v2", copy, address, size)
    finally:
        call("cuMemFree_v2", address)
    return copy.raw
