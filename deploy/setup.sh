#!/usr/bin/env bash
# Installs all that it takes to build, run, test and lint hrexd on Debian 12+ or Ubuntu 22.04+: system packages, and a
# Python environment in .venv. It may be run again at any time. It does not install a GPU driver.
set -euo pipefail
cd "$(dirname "$0")/.."

packages=(
    build-essential cmake ninja-build pkg-config git file python3 python3-venv
    libuv1-dev libzmq3-dev libmsgpack-dev libsqlite3-dev libexpat1-dev libarchive-dev libxxhash-dev libsodium-dev
    libjansson-dev libpopt-dev librandom123-dev libcmocka-dev zlib1g-dev libbz2-dev liblzma-dev
    ccache clang clang-format clang-tidy dpkg-dev man-db systemd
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

install_cuda_libraries() {
    .venv/bin/python deploy/cuda_wheels.py | xargs --no-run-if-empty .venv/bin/pip install --quiet
}

# The tests also compile every kernel with the oldest NVRTC that hrexd supports. It has a folder of its own, where
# nothing else finds it.
install_oldest_nvrtc() {
    [ "$(uname -m)" = x86_64 ] || return 0
    [ -f .venv/oldest-nvrtc/nvidia/cuda_nvrtc/lib/libnvrtc.so.12 ] ||
        .venv/bin/pip install --quiet --upgrade --target .venv/oldest-nvrtc 'nvidia-cuda-nvrtc-cu12==12.0.*'
}

export PIP_DISABLE_PIP_VERSION_CHECK=1
install_system_packages
[ -x .venv/bin/pip ] || python3 -m venv .venv
.venv/bin/pip install --quiet -r deploy/requirements.txt
install_cuda_libraries
install_oldest_nvrtc
echo "Ready. Next: make demo"
