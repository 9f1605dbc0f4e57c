# The conda package hrex, for rattler-build: `make conda`. Like the wheel, it has the Python package, hrex and hrexd.
context:
  version: 0.1.0

package:
  name: hrex
  version: ${{ version }}

source:
  path: ../..

build:
  number: 0
  skip: not linux
  script:
    - python -m pip install . --no-deps --no-build-isolation
    # The environment's lib, from lib/python3.*/site-packages/hrex_programs/bin. hrexd finds NVRTC and cuFFT there too.
    - patchelf --force-rpath --set-rpath '$ORIGIN/../../../..' "$SP_DIR"/hrex_programs/bin/*
  dynamic_linking:
    binary_relocation: false # it would reckon that path from the archive, where site-packages is at the top
  python:
    version_independent: true # the programs do not link to Python
    entry_points:
      - hrex = hrex_programs:hrex
      - hrexd = hrex_programs:hrexd

requirements:
  build:
    - ${{ compiler('c') }}
    - ${{ stdlib('c') }}
    - cmake >=3.22
    - ninja
    - patchelf
    - pkg-config
  host:
    - python >=3.10
    - pip
    - scikit-build-core >=1.1,<2
    - bzip2
    - expat
    - jansson
    - libiconv
    - liblzma-devel
    - libsodium
    - libsqlite
    - libuv
    - msgpack-c
    - popt
    - xxhash
    - zeromq
    - zlib
  run:
    - python >=3.10
    - numpy >=1.24
    - pyzmq >=25
    - msgpack-python >=1.0
    - tqdm >=4.60
    - typing_extensions >=4.1
    # Reports and campaigns, which are extras for pip.
    - matplotlib-base >=3.6
    - distributed >=2024.8
    - cryptography
    # hrexd opens these at run time, from CUDA 12 or 13. cuda-version keeps both to what the driver runs.
    - cuda-version >=12,<14
    - cuda-nvrtc
    - libcufft
  run_constraints:
    - openfe >=1.13
  ignore_run_exports:
    from_package:
      - python

tests:
  - python:
      imports:
        - hrex
        - hrex.campaign
      pip_check: true
  - files:
      source:
        - examples/cases/rbfe-vacuum/
      recipe:
        - check_installation.py
    script:
      - test "$(hrexd --version)" = "hrexd ${{ version }}"
      - python check_installation.py examples/cases/rbfe-vacuum

about:
  summary: Replica-exchange molecular dynamics with all replicas on one GPU
  license: MIT
  license_file: LICENSE
