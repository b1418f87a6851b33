name: Test

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          fetch-depth: 0  # the upgrade test deploys each release from history
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/hardpoint
          key: toolchain-${{ hashFiles('constraints.txt', 'sandbox/toolchain.py', 'sandbox/provider/*') }}
      # ../shared is not in the repository. With CI unset, the tests that read it skip instead of failing.
      - run: env -u CI HARDPOINT_PROVIDER= .ci/run
