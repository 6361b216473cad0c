#!/bin/sh
# Passes Helm's manifest through each kustomization in $1/stages, and then through $1/metadata.
set -e
manifest="$1/manifest.yaml"
cat >"$manifest"
for stage in "$1"/stages/*/; do
  [ -d "$stage" ] || continue
  mv "$manifest" "$stage"
  kustomize build "$stage" >"$manifest"
done
# Flux adds its metadata without a build. A build acts on annotations and rewrites them, unless it cannot see them.
sed s/annotations/annotatiqns/g "$manifest" >"$1/metadata/manifest.yaml"
kustomize build "$1/metadata" >"$manifest"
sed s/annotatiqns/annotations/g "$manifest"
# Helm takes no output for a failure, but a chart may well render nothing.
echo '# end'
