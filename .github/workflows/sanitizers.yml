name: sanitizers
on: [push, pull_request]
permissions:
  contents: read
jobs:
  asan:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: scripts/check asan
