#!/usr/bin/env bash
# Makes the named tools, or all that the tests need, available. One that PATH lacks goes into .tools/bin: from
# conda-forge (Prometheus: from Debian's package), else from its makers' releases, checked against their checksums.
set -euo pipefail

ETCD=3.5.21 KUBERNETES=1.34.3 HELM=4.2.0 KUSTOMIZE=5.8.1 PROMETHEUS=3.5.0

tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools
PATH=$tools/bin:$PATH
[ $# -gt 0 ] || set -- etcd kube-apiserver helm kustomize prometheus promtool

fail() {
  echo "install-tools: $*" >&2
  exit 1
}

usable() {
  case $1 in
    # Helm 3 and 4 render some charts differently, and helm-controller has 4.
    helm) [[ $(helm version --short 2>/dev/null) == v4.* ]] ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

package_of() {
  case $1 in
    etcd) echo 'etcd>=3.4.16' ;;
    kube-apiserver) echo "kubernetes-server=${KUBERNETES%.*}" ;;
    helm) echo "kubernetes-helm=${HELM%%.*}" ;;
    kustomize) echo "kustomize=${KUSTOMIZE%%.*}" ;;
  esac
}

from_conda() {
  local conda prefix tool packages=()
  conda=$(command -v micromamba || command -v conda) || return 0
  prefix=$tools/conda/$(IFS=+ && echo "$*")
  for tool; do packages+=("$(package_of "$tool")"); done
  echo "Installing $* from conda-forge into .tools/" >&2
  rm -rf "$prefix"
  if ! "$conda" create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge "${packages[@]}" >&2; then
    echo "That failed. Trying the makers' releases." >&2
    return 0
  fi
  # Only what was asked for is linked, so that nothing else shadows the user's own programs.
  for tool; do ln -sf "$prefix/bin/$tool" "$tools/bin/$tool"; done
}

# conda-forge's Prometheus is old and has no promtool. With package lists of its own, apt needs no root.
from_debian() (
  command -v apt-get >/dev/null || return 0
  echo "Unpacking $* from the distribution's package into .tools/" >&2
  cd "$downloads"
  mkdir -p lists/partial cache
  apt=(apt-get -qq -o "Dir::State::Lists=$PWD/lists" -o "Dir::Cache=$PWD/cache" -o "APT::Sandbox::User=$(id -un)")
  "${apt[@]}" update >&2 && "${apt[@]}" download prometheus >&2 || return 0
  dpkg --compare-versions "$(dpkg-deb --field prometheus_*.deb Version)" ge 2.42 || return 0
  # Newer releases package promtool apart.
  "${apt[@]}" download promtool 2>/dev/null || true
  for package in *.deb; do dpkg-deb --extract "$package" root; done
  for tool; do [ ! -f "root/usr/bin/$tool" ] || install -m 755 "root/usr/bin/$tool" "$tools/bin/$tool"; done
)

from_makers() {
  local tool=$1 os arch url sums file wanted actual
  os=$(uname -s | tr '[:upper:]' '[:lower:]')
  case $(uname -m) in
    x86_64) arch=amd64 ;;
    aarch64 | arm64) arch=arm64 ;;
    *) fail "no release of $tool is known for $(uname -m). Put it on PATH." ;;
  esac
  case $tool in
    etcd)
      url=https://github.com/etcd-io/etcd/releases/download/v$ETCD/etcd-v$ETCD-$os-$arch
      if [ "$os" = linux ]; then url+=.tar.gz; else url+=.zip; fi
      sums=${url%/*}/SHA256SUMS
      ;;
    kube-apiserver)
      [ "$os" = linux ] || fail "Kubernetes releases kube-apiserver for Linux only. Install micromamba, or put it on PATH."
      url=https://dl.k8s.io/release/v$KUBERNETES/bin/$os/$arch/kube-apiserver
      sums=$url.sha256
      ;;
    helm)
      url=https://get.helm.sh/helm-v$HELM-$os-$arch.tar.gz
      sums=$url.sha256sum
      ;;
    kustomize)
      url=https://github.com/kubernetes-sigs/kustomize/releases/download/kustomize%2Fv$KUSTOMIZE/kustomize_v${KUSTOMIZE}_${os}_$arch.tar.gz
      sums=${url%/*}/checksums.txt
      ;;
    prometheus | promtool)
      url=https://github.com/prometheus/prometheus/releases/download/v$PROMETHEUS/prometheus-$PROMETHEUS.$os-$arch.tar.gz
      sums=${url%/*}/sha256sums.txt
      ;;
  esac

  echo "Downloading $url" >&2
  file=$downloads/${url##*/}
  [ -f "$file" ] || curl --fail --silent --show-error --location --output "$file" "$url" ||
    fail "cannot download $tool. Install micromamba, or put it on PATH."
  # A line is "SUM  NAME", or the bare sum.
  wanted=$(curl --fail --silent --show-error --location "$sums" |
    awk -v name="${url##*/}" 'NF == 1 || $2 == name || $2 == "*" name { print $1 }') ||
    fail "cannot download the checksum of $tool"
  actual=$(if command -v sha256sum >/dev/null; then sha256sum; else shasum -a 256; fi <"$file")
  [ "$wanted" = "${actual%% *}" ] || fail "$url does not match its checksum in $sums"

  if [[ $file == *.tar.gz || $file == *.zip ]]; then
    mkdir -p "$file.d"
    tar -xf "$file" -C "$file.d"
    file=$(find "$file.d" -type f -name "$tool")
  fi
  rm -f "$tools/bin/$tool"
  install -m 755 "$file" "$tools/bin/$tool"
}

conda='' debian=''
for tool; do
  case $tool in
    etcd | kube-apiserver | helm | kustomize) usable "$tool" || conda+=" $tool" ;;
    prometheus | promtool) usable "$tool" || debian+=" $tool" ;;
    *) fail "unknown tool: $tool" ;;
  esac
done
[ -n "$conda$debian" ] || exit 0

mkdir -p "$tools/bin"
downloads=$(mktemp -d "$tools/downloads.XXXXXX")
trap 'rm -rf "$downloads"' EXIT

[ -z "$conda" ] || from_conda $conda
[ -z "$debian" ] || from_debian $debian
for tool in $conda $debian; do
  hash -r
  usable "$tool" || from_makers "$tool"
done
