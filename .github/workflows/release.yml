# A tag such as v0.1.0 becomes a GitHub release with the package attached, once every test has passed.
name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  test:
    uses: ./.github/workflows/ci.yml

  release:
    needs: test
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    permissions:
      contents: write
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
      - run: npm pack
      - run: gh release create "$GITHUB_REF_NAME" ./trueup-*.tgz --verify-tag --generate-notes
        env:
          GH_TOKEN: ${{ github.token }}
