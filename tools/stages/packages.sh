# shellcheck shell=bash
# The stages of tools/check that try what users are given: the bundle, the tarball and a clone.
# shellcheck disable=SC2154 # tools/check and tools/common.sh set the variables

stage_bundle() {
    configure_pinned
    rm -rf build/bundle build/pinned/mixtrain-*-bundle.tar.gz
    run_make -C build/pinned bundle
    mkdir -p build/bundle/unpacked
    tar -xzf build/pinned/mixtrain-*-bundle.tar.gz -C build/bundle/unpacked --strip-components=1
    cd build/bundle || return
    # This machine has the libraries too, so a trainer that starts proves nothing.
    [[ $(ldd unpacked/trainer | grep -c '=> .*/unpacked/lib/') == 5 ]] ||
        die "the bundled trainer does not take Jansson, libdeflate, libcsv, libpng and libjpeg from its own lib/"
    grep -qF "built with CUDA $pinned_cuda_version," unpacked/README.md ||
        die "the bundle's README.md does not say that it was built with the pinned CUDA $pinned_cuda_version"
    [[ $(ldd unpacked/tests/sass/count-step | grep -c '=> .*/unpacked/.*lib/') -ge 2 ]] ||
        die "the bundled count-step does not take Jansson and libdeflate from the bundle's lib/"
    unpacked/tools/gpu-cost --counter unpacked/tests/sass/count-step --card h100 --batch_size 1 \
        --config unpacked/models/scene_encoder/small.json | grep Modelled
    unpacked/tools/gpu-report --device cpu
}

stage_distcheck() {
    configure_build dist "${one_arch[@]}"
    run_make -C build/dist distcheck DISTCHECK_CONFIGURE_FLAGS="--quiet ${one_arch[*]}"
}

# Build in $1/source as a user would, install, remove the sources, and train from another folder.
install_and_train() {
    local prefix=$1/prefix
    cd "$1/source" || return
    ./configure --quiet --prefix="$prefix" "${one_arch[@]}"
    run_make install >/dev/null
    mkdir ../elsewhere
    cd ../elsewhere || return
    rm -rf ../source
    "$prefix/bin/trainer" --config "$prefix/share/mixtrain/models/scene_encoder/demo.json" --save_dir run
    test -s run/latest.safetensors
}

stage_tarball() {
    configure_build dist "${one_arch[@]}"
    rm -rf build/tarball build/dist/mixtrain-*.tar.gz
    run_make -C build/dist dist
    mkdir -p build/tarball/source
    tar -xzf build/dist/mixtrain-*.tar.gz -C build/tarball/source --strip-components=1
    local file
    while read -r file; do
        [[ -e build/tarball/source/$file ]] || die "the tarball lacks $file: add it to EXTRA_DIST in Makefile.am"
    done < <([[ ! -e .git ]] || git ls-files -- ':!.git*')
    install_and_train "$PWD/build/tarball"
}

stage_clone() {
    have git || install_packages git
    rm -rf build/clone
    git clone --quiet . build/clone/source
    autoreconf --install build/clone/source
    install_and_train "$PWD/build/clone"
}
