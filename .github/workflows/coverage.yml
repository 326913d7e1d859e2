name: coverage
on: pull_request
permissions:
  contents: read
jobs:
  changed-lines:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - run: |
          git config --global --add safe.directory "$PWD"
          scripts/coverage "$BASE"
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: coverage
          path: build-coverage/*coverage.html
