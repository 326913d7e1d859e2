name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  files:
    runs-on: ubuntu-latest
    container: debian:12
    timeout-minutes: 60
    steps:
      - run: apt-get update && apt-get install -y --no-install-recommends git ca-certificates
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          scripts/packages run build deb archive wheel
          scripts/archive
          cmake --build build --target package
          python3 -m pip wheel --no-deps --no-build-isolation -w dist .
          mv build/*.tar.xz build/*.deb dist
      - uses: actions/upload-artifact@v4
        with:
          name: files
          path: dist
  image:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: |
          buildah build -f deploy/Containerfile -t optswarm .
          buildah push optswarm oci-archive:optswarm-image.tar
      - uses: actions/upload-artifact@v4
        with:
          name: image
          path: optswarm-image.tar
  publish:
    needs: [files, image]
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" dist/* --repo "$GITHUB_REPOSITORY" --draft
        env:
          GH_TOKEN: ${{ github.token }}
