"""Prints the wheels of NVIDIA's libraries that this host lacks, one on a line, for setup.sh to install."""

import ctypes
import subprocess
import sys

FIRST_DRIVER_FOR_CUDA_12 = 525
FIRST_DRIVER_FOR_CUDA_13 = 580


def driver_release() -> int | None:
    query = ["nvidia-smi", "--query-gpu=driver_version", "--format=csv,noheader", "--id=0"]
    try:
        answer = subprocess.run(query, capture_output=True, text=True, check=True).stdout
    except FileNotFoundError:
        return None
    except subprocess.CalledProcessError as failure:
        cause = (failure.stdout + failure.stderr).strip()
        print(f"nvidia-smi fails, so this sets up for no GPU. Run it again once that works: {cause}", file=sys.stderr)
        return None
    return int(answer.split(".")[0])


def load(file: str) -> ctypes.CDLL | None:
    try:
        return ctypes.CDLL(file)
    except OSError:
        return None


def has_nvrtc(least: tuple[int, int]) -> bool:
    """Another major release does not suit the driver, and an earlier minor one does not know the newest cards."""
    nvrtc = load(f"libnvrtc.so.{least[0]}")
    major, minor = ctypes.c_int(), ctypes.c_int()
    if not nvrtc or nvrtc.nvrtcVersion(ctypes.byref(major), ctypes.byref(minor)) != 0:
        return False
    return (major.value, minor.value) >= least and bool(load(f"libnvrtc-builtins.so.{major.value}.{minor.value}"))


def main() -> None:
    driver = driver_release()
    if driver and driver < FIRST_DRIVER_FOR_CUDA_12:
        print(f"hrexd needs NVIDIA's driver {FIRST_DRIVER_FOR_CUDA_12} or later, and this is {driver}", file=sys.stderr)
    is_old = driver is not None and driver < FIRST_DRIVER_FOR_CUDA_13
    # The tests compile every kernel, so NVRTC is needed even without a card. cuFFT is needed only with one.
    if not has_nvrtc((12, 9) if is_old else (13, 0)):
        print("nvidia-cuda-nvrtc-cu12==12.9.*" if is_old else "nvidia-cuda-nvrtc==13.0.*")
    if driver and not load("libcufft.so.11" if is_old else "libcufft.so.12"):
        print("nvidia-cufft-cu12" if is_old else "nvidia-cufft==12.0.*")


if __name__ == "__main__":
    main()
