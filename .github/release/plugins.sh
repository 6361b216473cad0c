#!/usr/bin/env bash
# Usage: plugins.sh REPOSITORY-URL FOLDER. For the four archives in FOLDER, writes the checksums that Flux's plugin
# catalogue reads, and rendergate.yaml, the manifest for krew.
set -euo pipefail

usage='usage: plugins.sh REPOSITORY-URL FOLDER'
repository=${1:?$usage}
out=$(cd "${2:?$usage}" && pwd)
cd "$(dirname "$0")/../.."
version=$(node -p 'require("./package.json").version')

cd "$out"
sums=$(shasum -a 256 "flux-rendergate_${version}"_{darwin,linux}_{amd64,arm64}.tar.gz)
echo "$sums" >"flux-rendergate_${version}_checksums.txt"

cat >rendergate.yaml <<YAML
apiVersion: krew.googlecontainertools.github.com/v1alpha2
kind: Plugin
metadata:
  name: rendergate
spec:
  version: v$version
  homepage: $repository
  shortDescription: Find Flux HelmReleases with stale lookups
  description: |
    Renders Flux HelmReleases against the cluster, and shows which ones are
    stale because an object that their chart looks up has changed, and what
    an upgrade would do to them.
  caveats: |
    Tracing needs helm on PATH, and kustomize for releases with postRenderers.
  platforms:
YAML
# krew links the executable as kubectl-rendergate, whatever its name in the archive.
while read -r sum archive; do
  IFS=_ read -r _ _ os arch <<<"${archive%.tar.gz}"
  cat >>rendergate.yaml <<YAML
    - selector:
        matchLabels: { os: $os, arch: $arch }
      uri: $repository/releases/download/v$version/$archive
      sha256: '$sum'
      bin: flux-rendergate
YAML
done <<<"$sums"
