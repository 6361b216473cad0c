#!/bin/sh
# Passes Helm's manifest through the kustomization in the folder $1.
set -e
cat >"$1/manifest.yaml"
kustomize build "$1"
# Helm takes no output for a failure, but a chart may well render nothing.
echo '# end'
