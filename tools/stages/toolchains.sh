# shellcheck shell=bash
# The stages of tools/check that install another toolchain under build/, and build with it.
# shellcheck disable=SC2154 # tools/check and tools/common.sh set the variables

# test_only FOLDER TESTS MAKE-ARGUMENT...: build and run some test programs, and build no others.
test_only() {
    run_tests "$1" check-TESTS "TESTS=$2" check_PROGRAMS= check_LIBRARIES= "${@:3}"
}

# Print the version of a Debian package that apt would install, or nothing.
candidate_version() {
    have apt-cache || return 0
    apt-cache policy "$1" | sed -n 's/^ *Candidate: \([0-9].*\)/\1/p'
}

# Print the path of CUDA 12.0's nvcc. NVIDIA's wheels of CUDA 12 have none, so it comes from conda-forge,
# or else from a distribution that packages that very version, as Ubuntu 24.04 does.
install_cuda_12() {
    local folder=$PWD/build/cuda-12.0
    if [[ -f $folder/installed ]]; then
        echo "$folder/bin/nvcc"
    elif have micromamba || { [[ -n $(candidate_version micromamba) ]] && install_packages micromamba; }; then
        say "Installing CUDA 12.0 into $folder (about 1 GB)"
        rm -rf "$folder"
        micromamba create --quiet --yes --prefix "$folder" --override-channels --channel conda-forge \
            cuda-version=12.0 cuda-nvcc-impl cuda-cudart-static libcublas-dev >&2 || return
        touch "$folder/installed"
        echo "$folder/bin/nvcc"
    else
        [[ $(candidate_version nvidia-cuda-toolkit) == 12.0.* ]] && install_packages nvidia-cuda-toolkit &&
            echo /usr/bin/nvcc
    fi
}

# For sm_87, since Jetson Orin's own toolkit is CUDA 12. CUDA 12.0 takes no GCC after 12.
stage_cuda12() {
    local old_nvcc
    have g++-12 || install_packages g++-12 || true
    have g++-12 || skip_stage "CUDA 12.0 needs g++-12, which could not be installed"
    old_nvcc=$(install_cuda_12) ||
        skip_stage "CUDA 12.0 could not be installed: that takes micromamba, or nvidia-cuda-toolkit 12.0 from apt"
    configure_build cuda12 --with-cuda "NVCC=$old_nvcc" --with-cuda-arch=87 CXX=g++-12 --enable-werror
    run_make -C build/cuda12
    count_pass
    test_only build/cuda12 "tests/gpusim/tests/test_gpusim tests/cuda/test_cuda"
}

# The build of the pinned stage, which the bundle stage borrows. Sets $pinned_nvcc.
configure_pinned() {
    pinned_nvcc=$(install_pinned_cuda) || skip_stage "the wheels of CUDA $pinned_cuda_version could not be installed"
    install_cuobjdump "$pinned_nvcc" || skip_stage "cuobjdump could not be installed"
    configure_build pinned --with-cuda "NVCC=$pinned_nvcc" --with-cuda-arch=89,90 --enable-werror
}

# finds_beside LOADER LIBRARY: LOADER opens LIBRARY by name at run time, so it must search its own folder.
finds_beside() {
    [[ -f $2 ]] || die "${1##*/} loads ${2##*/}, which is not in ${2%/*}: add its wheel in tools/common.sh"
    # shellcheck disable=SC2016 # $ORIGIN is the dynamic loader's word
    [[ $(readelf --dynamic "$1") =~ R(UN)?PATH.*'$ORIGIN'[]:] ]] ||
        die "$1 does not search its own folder, so it would not find ${2##*/}: pin another version"
}

stage_pinned() {
    configure_pinned
    local lib=${pinned_nvcc%/bin/nvcc}/lib major=${pinned_cuda_version%.*}
    finds_beside "$lib/libcublasLt.so.$major" "$lib/libnvrtc.so.$major"
    finds_beside "$lib/libnvrtc.so.$major" "$lib/libnvrtc-builtins.so.$pinned_cuda_version"
    run_make -C build/pinned
    count_pass
    run_make -C build/pinned kernel-limits
    count_pass
    run_make -C build/pinned tests/trainer-sim tests/trainer-sass tests/sass/count-step
    # shellcheck disable=SC2016 # make expands it
    MT_THOROUGH=1 test_only build/pinned '$(sass_tests)'
}

# unpack_arm64_packages FOLDER PACKAGE...: with package lists of its own. To install them instead
# would add an architecture to this machine, and could upgrade its C library to match.
unpack_arm64_packages() (
    folder=$1
    shift
    [[ $(cat "$folder/packages" 2>/dev/null) != "$*" ]] || return 0
    say "Unpacking $* for arm64 into $folder"
    rm -rf "$folder"
    mkdir -p "$folder/apt/lists/partial" && cd "$folder/apt" || return
    apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64 -o APT::Sandbox::User="$(id -un)"
        -o Dir::State::Lists="$PWD/lists" -o Dir::State::Status=/dev/null -o Dir::Cache="$PWD")
    "${apt[@]}" update || say "Some package lists did not update; trying with the rest"
    "${apt[@]}" download "$@" || return
    for package in *.deb; do
        dpkg-deb --extract "$package" "$folder" || return
    done
    rm -rf "$folder/apt"
    echo "$*" >"$folder/packages"
)

stage_aarch64() {
    local target=aarch64-linux-gnu root=$PWD/build/arm64-libraries
    [[ $(uname -m) != aarch64 ]] || skip_stage "this machine is aarch64, so the other stages test that"
    have apt-get || skip_stage "the cross compiler and its libraries come from Debian's packages"
    install_packages "gcc-$target" libc6-dev-arm64-cross qemu-user ||
        skip_stage "the cross compiler or qemu-user could not be installed"
    unpack_arm64_packages "$root" libjansson-dev libdeflate-dev libcsv-dev check libsubunit-dev ||
        skip_stage "apt's sources have no arm64 packages; on Ubuntu, add its ports archive to them"
    local lib=$root/usr/lib/$target
    configure_build aarch64 --host="$target" --without-cuda --enable-werror PKG_CONFIG=false \
        "CPPFLAGS=-isystem $root/usr/include" "JANSSON_LIBS=$lib/libjansson.a" "DEFLATE_LIBS=$lib/libdeflate.a" \
        "CSV_LIBS=$lib/libcsv.a" \
        "CHECK_LIBS=$lib/libcheck_pic.a $lib/libsubunit.a -lm"
    run_make -C build/aarch64
    # test_selftest runs test_cpu's cases seven times over, which is too slow in an emulator.
    # shellcheck disable=SC2016 # make expands it
    test_only build/aarch64 '$(filter-out %/test_selftest,$(ops_tests))' \
        "LOG_COMPILER=qemu-aarch64 -L /usr/$target"
}
