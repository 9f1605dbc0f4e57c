#!/usr/bin/env bash
# Installs all that it takes to build, run, test and lint hrexd on Debian 12+ or Ubuntu 22.04+: system packages, and a
# Python environment in .venv. It may be run again at any time. It does not install a GPU driver.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
    build-essential cmake ninja-build pkg-config git file python3 python3-venv
    libuv1-dev libzmq3-dev libmsgpack-dev libsqlite3-dev libexpat1-dev libarchive-dev libxxhash-dev libsodium-dev
    libjansson-dev libpopt-dev libinih-dev librandom123-dev libcmocka-dev
    clang clang-format clang-tidy dpkg-dev man-db systemd
)

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

install_system_packages() {
    local missing=()
    for package in "${packages[@]}"; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    as_root apt-get update
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends "${missing[@]}"
}

has_library() {
    [[ $(/sbin/ldconfig -p) == *"$1.so."* ]]
}

# The tests compile every kernel, so NVRTC is needed even without a card. cuFFT is needed only with one.
install_cuda_libraries() {
    local driver nvrtc='nvidia-cuda-nvrtc==13.0.*' cufft='nvidia-cufft==12.0.*'
    driver=$(nvidia-smi --query-gpu=driver_version --format=csv,noheader --id=0 2>/dev/null) || driver=
    if [ -n "$driver" ] && [ "${driver%%.*}" -lt 580 ]; then # too old for CUDA 13
        nvrtc='nvidia-cuda-nvrtc-cu12==12.9.*' cufft=nvidia-cufft-cu12
    fi
    has_library libnvrtc || .venv/bin/pip install --quiet "$nvrtc"
    [ -z "$driver" ] || has_library libcufft || .venv/bin/pip install --quiet "$cufft"
}

export PIP_DISABLE_PIP_VERSION_CHECK=1
install_system_packages
[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet -r deploy/requirements.txt
install_cuda_libraries
echo "Ready. Next: make demo"
