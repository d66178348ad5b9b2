# shellcheck shell=bash
# What tools/quickstart and tools/check share. The functions expect to run in the project's top folder.

build_packages=(gcc libc6-dev make libjansson-dev libdeflate-dev)
venv=build/venv
# NVIDIA's own wheels of CUDA 13.0. The compiler's parts must all have one version.
cuda_wheels=(
    nvidia-cuda-nvcc==13.0.88 nvidia-cuda-crt==13.0.88 nvidia-nvvm==13.0.88
    nvidia-cuda-runtime==13.0.96 nvidia-cuda-cccl==13.0.85 nvidia-cublas==13.1.0.3
)

say() {
    printf '==> %s\n' "$*" >&2
}

die() {
    printf '%s: %s\n' "${0##*/}" "$*" >&2
    exit 1
}

have() {
    command -v "$1" >/dev/null
}

# Print the comment at the top of a script.
show_help() {
    sed -n '2,/^[^#]/s/^# \?//p' "$1"
}

# JOBS, or else the processors that this process may use, within its container's quota.
job_count() {
    local count quota period
    count=$(nproc)
    if read -r quota period 2>/dev/null </sys/fs/cgroup/cpu.max && [[ $quota != max ]]; then
        quota=$(((quota + period - 1) / period))
        count=$((quota < count ? quota : count))
    fi
    echo "${JOBS:-$count}"
}

# Does not echo commands; V=0 among the arguments adds a line for each file.
run_make() {
    make --silent -j "$(job_count)" V=1 "$@"
}

apt_get() {
    local sudo=()
    ((EUID == 0)) || sudo=(sudo)
    "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >&2
}

# Install those of the named Debian packages that are missing.
install_packages() {
    if ! have apt-get; then
        say "This is not Debian or Ubuntu, so these are taken to be installed: $*"
        return 0
    fi
    local package missing=()
    for package; do
        [[ $(dpkg-query -W -f '${db:Status-Status} ' "$package" 2>/dev/null) =~ (^| )installed ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    if ((EUID != 0)) && ! have sudo; then
        say "There is no sudo here. As root, run: apt-get install ${missing[*]}"
        return 1
    fi
    say "Installing ${missing[*]}"
    apt_get update || say "Some package lists did not update; trying with the rest"
    apt_get install -y --no-install-recommends "${missing[@]}"
}

# A release tarball comes with configure; a git checkout needs Autotools to make and renew it.
install_build_packages() {
    if [[ -e .git || ! -x configure ]]; then
        set -- "$@" autoconf automake
    fi
    install_packages "${build_packages[@]}" "$@"
}

install_wheels() {
    if ! "$venv/bin/python" -m pip --version &>/dev/null; then
        python3 -c 'import ensurepip' 2>/dev/null || install_packages python3 python3-venv || return
        python3 -m venv --clear "$venv" || return
    fi
    "$venv/bin/python" -m pip install --quiet --disable-pip-version-check "$@" >&2
}

# Print the path of nvcc, looking where configure does and then among the wheels.
find_nvcc() {
    local candidate
    for candidate in "${NVCC:-}" "${CUDA_HOME:+$CUDA_HOME/bin/nvcc}" "${CUDA_PATH:+$CUDA_PATH/bin/nvcc}" \
        nvcc /usr/local/cuda/bin/nvcc /opt/cuda/bin/nvcc; do
        command -v "$candidate" && return
    done
    wheel_nvcc
}

wheel_nvcc() {
    local found=("$PWD/$venv"/lib/python3*/site-packages/nvidia/cu13/bin/nvcc)
    [[ -x ${found[0]} ]] && echo "${found[0]}"
}

# Install the toolkit from wheels, and print the path of its nvcc.
fetch_nvcc() {
    say "Found no nvcc: installing CUDA 13.0 into $venv (about 1 GB)"
    install_wheels "${cuda_wheels[@]}" && wheel_nvcc
}

# Set $source_folder to the sources, relative to the top folder. Automake cannot build elsewhere
# from a folder that is itself configured, so such a folder is copied, with its files' times.
prepare_sources() {
    mkdir -p build
    [[ -x configure && -f Makefile.in ]] || autoreconf --install
    source_folder=.
    if [[ -f config.status ]]; then
        source_folder=build/source
        make --silent distdir distdir="$source_folder"
    fi
}

# configure_build NAME OPTION...: configure build/NAME, unless it already has just these options.
configure_build() {
    local folder=build/$1
    shift
    local command=("../../$source_folder/configure" "$@")
    if [[ -f $folder/Makefile && $(cat "$folder/configured-with" 2>/dev/null) == "${command[*]}" ]]; then
        return 0
    fi
    rm -rf "$folder"
    mkdir -p "$folder"
    if ! (cd "$folder" && "${command[@]}" >configure.out); then
        say "configure failed; $folder/config.log has the details"
        return 1
    fi
    sed -n '/^  mixtrain /,$p' "$folder/configure.out" >&2
    echo "${command[*]}" >"$folder/configured-with"
}
