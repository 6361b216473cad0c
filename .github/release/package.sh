#!/usr/bin/env bash
# Usage: package.sh IMAGE FOLDER. Writes a release's files, for images at IMAGE and a chart under IMAGE/charts.
# Its checksums also cover the files that are in FOLDER already.
set -euo pipefail

image=${1:?usage: package.sh IMAGE FOLDER}
if ! [[ $image =~ ^[a-z0-9.-]+(:[0-9]+)?(/[a-z0-9._-]+)+$ ]]; then
  echo "$image is not an image's repository: give REGISTRY/PATH, in lower case and without a tag" >&2
  exit 1
fi
mkdir -p "${2:?usage: package.sh IMAGE FOLDER}"
out=$(cd "$2" && pwd)
cd "$(dirname "$0")/../.."
version=$(node -p 'require("./package.json").version')

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp -R charts/rendergate "$work"
# The range is the default repository, and the comment above it that there is none.
sed "/^image:/,/^  repository:/{/^  #/d;s|^  repository:.*|  repository: $image|;}" \
  charts/rendergate/values.yaml >"$work/rendergate/values.yaml"
helm package "$work/rendergate" --destination "$out"

sed "s|url: oci://.*|url: oci://$image/charts/rendergate|;s|^    tag: .*|    tag: $version|" \
  examples/flux/rendergate.yaml >"$out/rendergate-flux.yaml"
cp dist/rendergate.cjs LICENSE "$out"

cd "$out"
rm -f checksums.txt
sums=$(shasum -a 256 -- *)
echo "$sums" >checksums.txt
