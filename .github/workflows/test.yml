name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

env:
  CARGO_INCREMENTAL: 0

jobs:
  # Everything, on lavapipe.
  linux:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: .ci/run

  # The runners set CI, under which the GPU tests fail if there is no adapter.
  tests:
    strategy:
      fail-fast: false
      matrix:
        include:
          # With no GPU, DX12 offers WARP, Microsoft's software adapter.
          - os: windows-latest
            api: dx12
          - os: macos-latest
            api: metal
    runs-on: ${{ matrix.os }}
    env:
      WGPU_BACKEND: ${{ matrix.api }}
    steps:
      # Tests compare files byte for byte.
      - run: git config --global core.autocrlf false
      - uses: actions/checkout@v4
      - run: cargo run --locked -- devices
      - run: cargo test --locked --no-fail-fast

  wheels:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, ubuntu-24.04-arm, windows-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: PyO3/maturin-action@v1
        with:
          args: --locked --out dist
          manylinux: auto
      - name: Import the wheel
        shell: bash
        run: pip install dist/*.whl && python -c "import mixtime"
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ matrix.os }}
          path: dist
