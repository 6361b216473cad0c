#!/usr/bin/env bash
# Usage: archive.sh FOLDER. Packs dist/rendergate for this machine's platform, as Flux's plugin catalogue expects it.
set -euo pipefail

mkdir -p "${1:?usage: archive.sh FOLDER}"
out=$(cd "$1" && pwd)
cd "$(dirname "$0")/../.."
version=$(node -p 'require("./package.json").version')
platform=$(node -p 'process.platform + "_" + process.arch.replace("x64", "amd64")')

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cp dist/rendergate "$work/flux-rendergate"
cp LICENSE "$work"
# The executable contains Node, whose licence is beside its bin folder in an archive from nodejs.org.
cp "${NODE_LICENSE:-$(node -p 'path.join(process.execPath, "../../LICENSE")')}" "$work/LICENSE.node"
if [ "$("$work/flux-rendergate" version)" != "rendergate $version" ]; then
  echo "dist/rendergate is not version $version: run make binary" >&2
  exit 1
fi
# Without the variable, macOS adds a file of extended attributes for each.
COPYFILE_DISABLE=1 tar -czf "$out/flux-rendergate_${version}_$platform.tar.gz" -C "$work" flux-rendergate LICENSE LICENSE.node
