#!/usr/bin/env bash
# Makes the named tools, or all that the tests need, available. One that PATH lacks goes into .tools/bin: from
# conda-forge (Prometheus and Chromium: from Debian's packages), else from its makers' releases, checked against their checksums.
set -euo pipefail

ETCD=3.5.21 KUBERNETES=1.34.3 HELM=4.2.2 HELM4_1=4.1.1 HELM3=3.19.2 KUSTOMIZE=5.8.1 PROMETHEUS=3.5.0

tools=$(cd "$(dirname "$0")/../.." && pwd)/.tools
PATH=$tools/bin:$PATH
[ $# -gt 0 ] || set -- etcd kube-apiserver helm helm4.1 helm3 kustomize prometheus promtool chromium

fail() {
  echo "install-tools: $*" >&2
  exit 1
}

usable() {
  case $1 in
    # Each renders some charts differently, and some helm-controller has each.
    helm) [[ $(helm version --short 2>/dev/null) =~ ^v4\.([2-9]|[1-9][0-9]) ]] ;;
    helm3 | helm4.1) [[ $("$1" version --short 2>/dev/null) == v${1#helm}.* ]] ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

package_of() {
  case $1 in
    etcd) echo 'etcd>=3.4.16' ;;
    kube-apiserver) echo "kubernetes-server=${KUBERNETES%.*}" ;;
    helm) echo "kubernetes-helm=${HELM%.*}" ;;
    helm4.1) echo "kubernetes-helm=$HELM4_1" ;;
    helm3) echo "kubernetes-helm=${HELM3%.*}" ;;
    kustomize) echo "kustomize=${KUSTOMIZE%%.*}" ;;
  esac
}

program_of() {
  case $1 in
    helm*) echo helm ;;
    *) echo "$1" ;;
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
  for tool; do ln -sf "$prefix/bin/$(program_of "$tool")" "$tools/bin/$tool"; done
}

# With package lists of its own, apt needs no root.
own_apt() {
  mkdir -p "$downloads/lists/partial" "$downloads/cache/archives/partial"
  apt-get -qq -o "Dir::State::Lists=$downloads/lists" -o "Dir::Cache=$downloads/cache" -o Debug::NoLocking=true \
    -o "APT::Sandbox::User=$(id -un)" "$@" >&2
}

# conda-forge's Prometheus is old and has no promtool.
prometheus_from_debian() (
  command -v apt-get >/dev/null || return 0
  echo "Unpacking $* from the distribution's package into .tools/" >&2
  cd "$downloads"
  own_apt update && own_apt download prometheus || return 0
  dpkg --compare-versions "$(dpkg-deb --field prometheus_*.deb Version)" ge 2.42 || return 0
  # Newer releases package promtool apart.
  own_apt download promtool 2>/dev/null || true
  for package in *.deb; do dpkg-deb --extract "$package" root; done
  for tool; do [ ! -f "root/usr/bin/$tool" ] || install -m 755 "root/usr/bin/$tool" "$tools/bin/$tool"; done
)

# An installed Chrome will do. Otherwise Debian's package is unpacked, with the libraries that the machine lacks.
install_chromium() {
  local browser package root=$tools/chromium
  for browser in google-chrome chromium-browser '/Applications/Google Chrome.app/Contents/MacOS/Google Chrome'; do
    browser=$(command -v "$browser") || continue
    printf '#!/usr/bin/env bash\nexec %q "$@"\n' "$browser" >"$tools/bin/chromium"
    chmod 755 "$tools/bin/chromium"
    return
  done
  echo "Unpacking chromium from the distribution's packages into .tools/" >&2
  rm -rf "$root"
  if command -v apt-get >/dev/null && own_apt update &&
    own_apt install --download-only --reinstall --no-install-recommends chromium chromium-common fonts-dejavu-core; then
    for package in "$downloads"/cache/archives/*.deb; do dpkg-deb --extract "$package" "$root"; done
  fi
  [ -x "$root/usr/lib/chromium/chromium" ] || fail 'cannot install chromium. Install Chromium or Google Chrome.'
  echo '<fontconfig><dir prefix="relative">usr/share/fonts</dir><cachedir prefix="xdg">fontconfig</cachedir></fontconfig>' >"$root/fonts.conf"
  cat >"$tools/bin/chromium" <<'SCRIPT'
#!/usr/bin/env bash
root=$(dirname "$0")/../chromium
libraries=("$root"/{usr/,}lib/*-linux-gnu{,/pulseaudio})
LD_LIBRARY_PATH=$(IFS=: && echo "${libraries[*]}") FONTCONFIG_FILE=$root/fonts.conf exec "$root/usr/lib/chromium/chromium" "$@"
SCRIPT
  chmod 755 "$tools/bin/chromium"
}

from_makers() {
  local tool=$1 os arch version url sums file wanted actual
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
    helm*)
      version=$(tr '[:lower:].' '[:upper:]_' <<<"$tool")
      url=https://get.helm.sh/helm-v${!version}-$os-$arch.tar.gz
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
    file=$(find "$file.d" -type f -name "$(program_of "$tool")")
  fi
  rm -f "$tools/bin/$tool"
  install -m 755 "$file" "$tools/bin/$tool"
}

conda='' helms='' debian='' browser=''
for tool; do
  case $tool in
    etcd | kube-apiserver | helm | kustomize) usable "$tool" || conda+=" $tool" ;;
    helm3 | helm4.1) usable "$tool" || helms+=" $tool" ;;
    chromium) usable "$tool" || browser=$tool ;;
    prometheus | promtool) usable "$tool" || debian+=" $tool" ;;
    *) fail "unknown tool: $tool" ;;
  esac
done
[ -n "$conda$helms$debian$browser" ] || exit 0

mkdir -p "$tools/bin"
downloads=$(mktemp -d "$tools/downloads.XXXXXX")
trap 'rm -rf "$downloads"' EXIT

[ -z "$conda" ] || from_conda $conda
# A conda environment holds one version of a package.
for tool in $helms; do from_conda "$tool"; done
[ -z "$debian" ] || prometheus_from_debian $debian
[ -z "$browser" ] || install_chromium
for tool in $conda $helms $debian; do
  hash -r
  usable "$tool" || from_makers "$tool"
done
