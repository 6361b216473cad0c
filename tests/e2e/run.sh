#!/bin/sh
# Replays the demo's story on a new kind cluster, with real Flux, the image and the chart.
set -eu
cd "$(dirname "$0")/../.."

fail() {
  echo "make e2e: $1" >&2
  exit 1
}

docker info > /dev/null 2>&1 || fail 'no Docker engine answers, and kind needs one. `make demo` runs without.'
for tool in kind kubectl helm flux; do
  command -v "$tool" > /dev/null || fail "$tool is not on PATH."
done

work=$(mktemp -d)
cluster=rendergate-e2e-$$

# Every tool below sees this cluster alone. helm's own variables would outrank the kubeconfig.
export KUBECONFIG="$work/kubeconfig"
unset HELM_KUBEAPISERVER HELM_KUBECONTEXT HELM_KUBETOKEN KUBERNETES_MASTER KUBERNETES_SERVICE_HOST

finish() {
  status=$?
  if [ "$status" -ne 0 ] && [ -s "$KUBECONFIG" ]; then
    kubectl get pods,helmreleases --all-namespaces || true
    kubectl --namespace rendergate logs --selector app.kubernetes.io/name=rendergate --prefix --tail=100 || true
  fi
  kind delete cluster --name "$cluster" || true
  docker image rm "rendergate:$cluster" > /dev/null 2>&1 || true
  rm -rf "$work"
  exit "$status"
}
trap finish EXIT
trap 'exit 130' INT TERM

docker build --target controller --tag "rendergate:$cluster" .
kind create cluster --name "$cluster" --wait 3m
kind load docker-image "rendergate:$cluster" --name "$cluster"
flux install --components source-controller,helm-controller

# A Helm repository inside the cluster, for the story's two charts.
helm package tests/support/charts/credentials tests/support/charts/objects --destination "$work/charts"
helm repo index "$work/charts"
kubectl create configmap charts --from-file "$work/charts"
kubectl apply --filename tests/e2e/repository.yaml

kubectl create serviceaccount story
kubectl create clusterrolebinding story --clusterrole cluster-admin --serviceaccount default:story
node --import tsx tests/e2e/story.ts "$cluster"
