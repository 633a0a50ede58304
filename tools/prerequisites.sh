# shellcheck shell=bash
# Sourced by the scripts beside it, from the project's root. Finds what they need, and installs it where it can.

# shellcheck source=/dev/null
system=$(source /etc/os-release && echo "$ID-${VERSION_ID:-}") || system=unknown

# Packages go by Debian's names, which Ubuntu shares. Debian 12's default Boost is too old to have Boost.URL.
boost=libboost-url-dev
[[ $system != debian-12 ]] || boost=libboost-url1.81-dev
# OpenSSL's archives need zlib and zstd on Debian 13.
library_packages=("$boost" libssl-dev zlib1g-dev libzstd-dev libldns-dev nlohmann-json3-dev libprotozero-dev
  libyaml-cpp-dev libcli11-dev libfmt-dev libre2-dev libc-ares-dev libnghttp2-dev libcrypt-dev)
build_packages=(g++ cmake ninja-build ccache mold pkg-config "${library_packages[@]}")
image_packages=(ca-certificates libcap2-bin)
database_packages=(redis-server redis-sentinel patroni postgresql curl jq python3-kubernetes python3-redis python3-psycopg2)
test_packages=("${build_packages[@]}" catch2 bind9-dnsutils openssl python3-pytest python3-dnspython python3-yaml unbound
  prometheus musl-tools iproute2 man-db zookeeper python3-pymongo knot tinyproxy-bin microsocks nftables iptables
  golang-github-dnstap-golang-dnstap-cli lua5.1 dnsdist knot-dnsutils curl haproxy nginx golang-go default-jdk-headless
  mpich libmpich-dev "${database_packages[@]}")
lint_packages=("${build_packages[@]}" catch2 git clang-format clang-tidy shellcheck mypy)
sanitizer_packages=("${build_packages[@]}" catch2 clang libclang-rt-dev)
export image_packages test_packages lint_packages sanitizer_packages
tool_cache=${XDG_CACHE_HOME:-$HOME/.cache}/rollcall

# Fedora's names, where they differ. An empty one means that no such package is known.
declare -A fedora_names=(
  [g++]=gcc-c++ [pkg-config]=pkgconf-pkg-config [libboost-url-dev]=boost-devel [libssl-dev]=openssl-devel
  [zlib1g-dev]=zlib-ng-compat-devel [libzstd-dev]=libzstd-devel [libldns-dev]=ldns-devel [nlohmann-json3-dev]=json-devel
  [libprotozero-dev]=protozero-devel [libyaml-cpp-dev]=yaml-cpp-devel [libcli11-dev]=cli11-devel [libfmt-dev]=fmt-devel
  [libre2-dev]=re2-devel [libc-ares-dev]=c-ares-devel [libmnl-dev]=libmnl-devel [libnftnl-dev]=libnftnl-devel
  [catch2]=catch-devel [bind9-dnsutils]=bind-utils [python3-dnspython]=python3-dns [python3-yaml]=python3-pyyaml
  [prometheus]=golang-github-prometheus [musl-tools]=musl-gcc [iproute2]=iproute [tinyproxy-bin]=tinyproxy
  [libcap2-bin]=libcap [clang-format]=clang-tools-extra [clang-tidy]=clang-tools-extra [shellcheck]=ShellCheck
  [mypy]=python3-mypy [libclang-rt-dev]=compiler-rt [lua5.1]=compat-lua [libnghttp2-dev]=libnghttp2-devel [knot-dnsutils]=knot-utils
  [libmpich-dev]=mpich-devel
  [redis-server]=redis [redis-sentinel]=redis [postgresql]=postgresql-server [golang-go]=golang [default-jdk-headless]=java-latest-openjdk-devel
  [libcrypt-dev]=libxcrypt-devel [zookeeper]='' [microsocks]='' [golang-github-dnstap-golang-dnstap-cli]=''
)

name_fedora_packages() {
  local package name missing=() unknown=()
  for package; do
    name=${fedora_names[$package]-$package}
    if [[ ! $name ]]; then
      unknown+=("$package")
    elif ! rpm -q --quiet --whatprovides "$name"; then
      missing+=("$name")
    fi
  done
  ((${#missing[@]} == 0)) || echo "Some packages are missing. Run: sudo dnf install ${missing[*]}" >&2
  ((${#unknown[@]} == 0)) || echo "Some tests also need the programs of these Debian packages: ${unknown[*]}" >&2
}

# need_packages PACKAGE...: installs the missing ones on Debian and Ubuntu, and names them anywhere else.
need_packages() {
  case $system in
  debian-1[23] | ubuntu-24.04) install_packages "$@" ;;
  fedora-*) name_fedora_packages "$@" ;;
  *) echo "Nothing is installed on $system. You need its equivalents of these Debian packages: $*" >&2 ;;
  esac
}

install_packages() {
  local package missing=() as_root=()
  for package; do
    dpkg-query -W -f '${Status}\n' "$package" 2>/dev/null | grep -q 'ok installed' || missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  echo "Installing: ${missing[*]}" >&2
  ((EUID == 0)) || as_root=(sudo)
  "${as_root[@]}" apt-get update -qq
  # Some of these packages are servers. RUNLEVEL=1 asks that they not be started.
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive RUNLEVEL=1 apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# need_conda NAME SPEC...: prints the folder of a cached conda-forge environment. Fails if there is no installer.
need_conda() {
  local prefix=$tool_cache/$1 installer
  shift
  if [[ $(cat "$prefix/.specs" 2>/dev/null) != "$*" ]]; then
    installer=$(command -v micromamba || command -v conda) || return 1
    echo "Installing from conda-forge: $*" >&2
    rm -rf "$prefix"
    "$installer" create -y -q -p "$prefix" --override-channels -c conda-forge "$@" >&2 || return 1
    echo "$*" >"$prefix/.specs"
  fi
  echo "$prefix"
}

have() {
  local program
  for program; do
    [[ -x ${KUBEBUILDER_ASSETS:-}/$program ]] || command -v "$program" >/dev/null || return 1
  done
}

# need_debian_root NAME ARCHITECTURE PACKAGE...: prints a cached folder in which they are unpacked, and not configured.
need_debian_root() {
  local root=$tool_cache/$1 architecture=$2 IFS=,
  shift 2
  if [[ $(cat "$root/.specs" 2>/dev/null) != "$*" ]]; then
    need_packages mmdebstrap
    rm -rf "$root"
    mkdir -p "$tool_cache"
    mmdebstrap --quiet --variant=extract --architectures="$architecture" --include="$*" bookworm "$root" >&2 || return
    echo "$*" >"$root/.specs"
  fi
  echo "$root"
}

# Sets GUEST_ROOT to the files of the node that tests/node boots.
need_guest() {
  need_packages qemu-system-x86 e2fsprogs kmod buildah
  GUEST_ROOT=$(need_debian_root guest amd64 linux-image-cloud-amd64 containerd runc containernetworking-plugins iptables \
    nftables conntrack iproute2 kmod busybox-static mount util-linux dash coreutils libc-bin)
  export GUEST_ROOT
}

# Makes etcd, kube-apiserver and their companions findable through KUBEBUILDER_ASSETS or PATH.
need_control_plane() {
  local prefix
  have etcd etcdctl kube-apiserver kube-controller-manager kubectl kubeadm helm && return
  if prefix=$(need_conda control-plane kubernetes-server=1.34.3 kubernetes-client=1.34.3 etcd kubernetes-helm); then
    # Only these, since the environment also holds a Python and an OpenSSL of its own.
    mkdir -p "$prefix/assets"
    ln -sf "$prefix"/bin/{etcd,etcdctl,kube*,helm} "$prefix/assets"
    PATH=$PATH:$prefix/assets
  fi
  have etcd kube-apiserver
}

# Sets COREDNS to the program, unless it is set.
need_coredns() {
  [[ ${COREDNS:-} ]] || COREDNS=$(need_conda coredns coredns=1.8.4)/bin/coredns || return
  export COREDNS
}

# Sets MONGOD to the program, unless it is set.
need_mongodb() {
  [[ ${MONGOD:-} ]] || MONGOD=$(need_conda mongodb mongodb=8.3.7)/bin/mongod || return
  export MONGOD
}

# build FOLDER TARGET [CMAKE_OPTION...]
build() {
  local folder=$1 target=$2 generator=()
  shift 2
  if [[ ! -e $folder/CMakeCache.txt ]] && command -v ninja >/dev/null; then generator=(-G Ninja); fi
  cmake -B "$folder" "${generator[@]}" --log-level=WARNING "$@" >&2
  cmake --build "$folder" --target "$target" --parallel "$(nproc)" >&2
}

# build_arm64 TARGET [CMAKE_OPTION...]
build_arm64() {
  local sysroot
  need_packages "${build_packages[@]}" g++-aarch64-linux-gnu qemu-user
  # The root is Debian 12 whatever the host is.
  sysroot=$(need_debian_root arm64 arm64 "${library_packages[@]/libboost-url-dev/libboost-url1.81-dev}" catch2 libc6-dev)
  build build-arm64 "$1" --toolchain cmake/Arm64.cmake -DCMAKE_SYSROOT="$sysroot" "${@:2}"
}

# run_tests FOLDER [CTEST_OPTION...]
test_launcher=()
run_tests() {
  # Most of the time goes in waiting for servers, so more tests run at once than there are cores.
  "${test_launcher[@]}" ctest --test-dir "$1" --output-on-failure --no-tests=error --parallel "$(($(nproc) + 2))" "${@:2}"
}

# The system's Python, since that is the one that the distribution's modules are installed for.
python=("$(command -v /usr/bin/python3 || echo python3)" -B)
export python
