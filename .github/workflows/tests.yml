name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:
  schedule:
    - cron: "17 3 * * 1"

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.event_name }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      # The sandbox and the live suite's network namespace both need them.
      - name: Allow user namespaces
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run
        if: github.event_name == 'push' || github.event_name == 'pull_request'
      - run: .ci/run --full
        if: github.event_name == 'schedule' || github.event_name == 'workflow_dispatch'

  # The live suite needs Linux, so this runs the default suite and the self-test.
  macos:
    runs-on: macos-15
    timeout-minutes: 45
    env:
      UV_NO_SYNC: "1"
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install the pinned Python packages
        id: install
        run: |
          python -m pip install --quiet --constraint .ci/pins.txt uv
          uv venv --quiet
          uv pip install --quiet --compile-bytecode --constraints .ci/pins.txt --group dev --editable .
      - name: Try clean-up and the sandbox
        run: |
          # It exits with 1 because the runner has no coding CLI.
          uv run agentnave-mcp --check >"$RUNNER_TEMP/check.txt" || [ $? = 1 ]
          cat "$RUNNER_TEMP/check.txt"
          grep -q "found through the kernel's own calls" "$RUNNER_TEMP/check.txt"
          grep -q "seatbelt passed its trial" "$RUNNER_TEMP/check.txt"
          # A process may escape on macOS, but never without a warning.
          if grep -E "with no warning|the trial failed" "$RUNNER_TEMP/check.txt"; then exit 1; fi
      - name: Unit, contract and integration tests
        if: ${{ !cancelled() && steps.install.outcome == 'success' }}
        run: uv run pytest -q -n 2
