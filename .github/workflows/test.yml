name: test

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
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - { os: macos-15, extras: test } # Apple Silicon, without torch, as a Mac user has it
          - { os: ubuntu-24.04, extras: "test,cuda" } # both backends, on the CPU
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: astral-sh/setup-uv@v6
        with:
          python-version: "3.11"
          activate-environment: true
      - run: uv pip install --torch-backend cpu -e ".[${{ matrix.extras }}]"
      # Its heads have the GQA factor of the default model's. With its weights cached, doctor times decoding passes.
      - if: runner.os == 'macOS'
        run: |
          hf download mlx-community/Qwen2.5-0.5B-Instruct-4bit
          harness doctor --model mlx-community/Qwen2.5-0.5B-Instruct-4bit
      - if: runner.os != 'macOS'
        run: harness doctor
      - run: pytest
