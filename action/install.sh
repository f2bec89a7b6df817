# Puts the executable for this runner on the PATH of the job's later steps.
set -euo pipefail

fail() {
  echo "::error::$1"
  exit 1
}

case "$RUNNER_OS-$RUNNER_ARCH" in
  Linux-X64) archive=trueup-linux-amd64.tar.gz ;;
  Linux-ARM64) archive=trueup-linux-arm64.tar.gz ;;
  macOS-X64) archive=trueup-darwin-amd64.tar.gz ;;
  macOS-ARM64) archive=trueup-darwin-arm64.tar.gz ;;
  Windows-X64) archive=trueup-windows-amd64.zip ;;
  *) fail "trueup has no executable for $RUNNER_OS on $RUNNER_ARCH." ;;
esac

if [ -z "$BASE_URL" ]; then
  [ -n "$ACTION_REPOSITORY" ] || fail "A local copy of the action needs the input base-url."
  version=$(jq -j .version "$GITHUB_ACTION_PATH/package.json")
  BASE_URL="$GITHUB_SERVER_URL/$ACTION_REPOSITORY/releases/download/v$version"
fi

download() {
  curl --fail --silent --show-error --location --retry 3 --output "$1" --url "${BASE_URL%/}/$1" ||
    fail "Cannot download $1. Is there such a release, and can it be read without logging in?"
}

# A job that uses the action twice downloads once.
folder="$RUNNER_TEMP/trueup-$(printf %s "$BASE_URL" | openssl dgst -sha256 -r | cut -c1-16)"
if [ ! -d "$folder" ]; then
  mkdir -p "$folder.draft"
  (
    cd "$folder.draft"
    download checksums.txt
    download "$archive"
    grep -qxF "$(openssl dgst -sha256 -r "$archive" | cut -c1-64)  $archive" checksums.txt ||
      fail "$archive does not match its checksum."
    if [[ $archive == *.zip ]]; then unzip -qo "$archive"; else tar -xzf "$archive"; fi
    rm "$archive"
  )
  mv "$folder.draft" "$folder"
fi
echo "$folder" >> "$GITHUB_PATH"
