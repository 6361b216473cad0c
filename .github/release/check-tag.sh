#!/usr/bin/env bash
# Usage: check-tag.sh TAG. Prints the version, if the tag, the package and the chart agree on it.
set -euo pipefail
cd "$(dirname "$0")/../.."

tag=${1:?usage: check-tag.sh TAG}
refuse() {
  echo "Refusing the tag $tag: $1" >&2
  exit 1
}
expect() { [ "v$2" = "$tag" ] || refuse "$1 is $2"; }
chart() { sed -n "s/^$1: *//p" charts/rendergate/Chart.yaml | tr -d "\"'"; }

# An image's tag cannot hold the "+" of build metadata.
[[ $tag =~ ^v[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || refuse 'it is not like v1.2.3 or v1.2.3-rc.1'
expect 'the version in package.json' "$(node -p 'require("./package.json").version')"
expect 'the version in Chart.yaml' "$(chart version)"
expect 'the appVersion in Chart.yaml' "$(chart appVersion)"
echo "${tag#v}"
