# shellcheck shell=bash
# What the shell scripts of tools/ share. The functions expect to run in the project's top folder.

build_packages=(gcc libc6-dev make libjansson-dev libdeflate-dev libcsv-dev libpng-dev libjpeg-dev)
venv=build/venv
# The pinned toolkit: NVIDIA's own wheels, in the versions of its cuda-toolkit 13.4.3. Before it, nvcc 12.8
# to 13.2 can miscompile nested divergence, 13.0's headers clash with glibc 2.42, and cuBLAS 12.6.3 to 13.7
# can drop the end of k in a split-K GEMM. cuBLASLt loads NVRTC from its own folder.
pinned_cuda_version=13.4
pinned_cuda_wheels=(
    nvidia-cuda-nvcc==13.4.92 nvidia-cuda-crt==13.4.92 nvidia-nvvm==13.4.92 nvidia-cuda-runtime==13.4.92
    nvidia-cuda-cccl==13.3.4.3.1 nvidia-cublas==13.8.0.4 nvidia-cuda-nvrtc==13.4.92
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

# Print the path of the machine's own nvcc, looking where configure does.
find_nvcc() {
    local candidate
    for candidate in "${NVCC:-}" "${CUDA_HOME:+$CUDA_HOME/bin/nvcc}" "${CUDA_PATH:+$CUDA_PATH/bin/nvcc}" \
        nvcc /usr/local/cuda/bin/nvcc /opt/cuda/bin/nvcc; do
        command -v "$candidate" && return
    done
    return 1
}

# install_wheels_into FOLDER WHAT WHEEL...: unless the folder already has just these.
install_wheels_into() {
    local folder=$1 what=$2
    shift 2
    # The list is written last, so an install that was cut short starts again.
    [[ $(cat "$folder/wheels" 2>/dev/null) != "$*" ]] || return 0
    say "Installing $what into $folder"
    rm -rf "$folder"
    install_wheels --target "$folder" --no-deps --only-binary :all: "$@" && echo "$*" >"$folder/wheels"
}

# Install the pinned toolkit unless it is there already, and print the path of its nvcc.
install_pinned_cuda() {
    local folder=$PWD/build/cuda-$pinned_cuda_version
    install_wheels_into "$folder" "CUDA $pinned_cuda_version (about 1.2 GB)" "${pinned_cuda_wheels[@]}" || return
    echo "$folder/nvidia/cu${pinned_cuda_version%.*}/bin/nvcc"
}

# install_cuobjdump NVCC: unless that toolkit or PATH has one, put it where configure looks.
install_cuobjdump() {
    local folder=$PWD/build/cuobjdump wheels=(nvidia-cuda-cuobjdump==13.4.92 nvidia-cuda-nvdisasm==13.4.92)
    [[ -x $(dirname "$(readlink -f "$1")")/cuobjdump ]] || have cuobjdump ||
        install_wheels_into "$folder" "cuobjdump (about 30 MB)" "${wheels[@]}"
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
# If configure fails, an earlier build there is kept.
configure_build() {
    local folder=build/$1
    shift
    local command=("../../$source_folder/configure" "$@")
    if [[ -f $folder/Makefile && $(cat "$folder/configured-with" 2>/dev/null) == "${command[*]}" ]]; then
        return 0
    fi
    rm -rf "$folder.before"
    [[ ! -d $folder ]] || mv "$folder" "$folder.before"
    mkdir -p "$folder"
    if ! (cd "$folder" && "${command[@]}" >configure.out); then
        mv "$folder/config.log" "$folder-config.log"
        rm -rf "$folder"
        [[ ! -d $folder.before ]] || mv "$folder.before" "$folder"
        say "configure failed; $folder-config.log has the details"
        return 1
    fi
    rm -rf "$folder.before"
    sed -n '/^  mixtrain /,$p' "$folder/configure.out" >&2
    echo "${command[*]}" >"$folder/configured-with"
}
