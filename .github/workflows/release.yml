# A tag such as v0.1.0 becomes a GitHub release with the package and the executables attached, once every test has
# passed and each executable has started on its own platform.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
      - name: Check that the tag is the package's version
        run: |
          version="v$(node -p "require('./package.json').version")"
          if [ "$GITHUB_REF_NAME" != "$version" ]; then
            echo "The tag is $GITHUB_REF_NAME, but package.json says $version." >&2
            exit 1
          fi
      - run: |
          home="$GITHUB_SERVER_URL/$GITHUB_REPOSITORY"
          npm run binary -- --base-url "$home/releases/download/$GITHUB_REF_NAME" --homepage "$home"
          npm pack --pack-destination release
      - uses: actions/upload-artifact@v4
        with:
          name: release
          path: release
          compression-level: 0
          if-no-files-found: error

  start:
    needs: build
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm, macos-15-intel, macos-15, windows-2025]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 10
    defaults:
      run:
        shell: bash
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release
      - name: Install it as the action does
        run: BASE_URL="file:///$(node -p "path.resolve('release').replace(/^\//, '').split(path.sep).join('/')")" bash action/install.sh
      - run: |
          test "v$(trueup --version)" = "$GITHUB_REF_NAME"
          trueup set --help

  release:
    needs: [test, start]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          name: release
          path: release
      - run: gh release create "$GITHUB_REF_NAME" release/* --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
