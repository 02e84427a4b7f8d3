# The tests use stand-ins. This asks the real vendors, and fails if one has changed or cannot be reached.
name: Vendors

on:
  schedule:
    - cron: "17 3 * * 6" # Saturday, when every market is closed
  workflow_dispatch:

permissions:
  contents: read

jobs:
  doctor:
    runs-on: ubuntu-latest
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - run: pip install .
      # Nothing is recorded, because the replies belong to the vendors and a run's files are public.
      - run: crossquote doctor --deep
        env:
          COLUMNS: "160"
