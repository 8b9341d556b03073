name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
    runs-on: ${{ matrix.os }}
    timeout-minutes: 60
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
          cache: pip
      - name: Install, with the CPU build of torch
        run: |
          pip install torch --index-url https://download.pytorch.org/whl/cpu
          pip install -e ".[dev]"
      - name: Run the checks, and build the manual
        if: runner.os == 'Linux'
        run: |
          pre-commit run --all-files --show-diff-on-failure
          sphinx-build -W -q -c docs . site
      - name: Run the whole suite
        if: runner.os == 'Linux'
        run: pytest -n 2
      # Many slow tests send POSIX signals, or solve the largest game.
      - name: Run the quick tests
        if: runner.os != 'Linux'
        run: pytest -n 2 -m "not slow"
