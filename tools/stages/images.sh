# shellcheck shell=bash
# The stages of tools/check that build the Dockerfile and train in its images. They use no daemon and no
# registry, and keep their images under build/images.

# Each command names its own store, so that the user's images stay as they are. vfs works on any file system.
buildah_here() {
    buildah --root "$PWD/build/images/store" --runroot "$PWD/build/images/run" --storage-driver vfs "$@"
}

# Make the image localhost/base from this machine's own release, unless it is there. Its compiler and its
# libm are then the host's, which checkpoints that are equal byte for byte need.
make_base_image() {
    local root=build/images/base components=main release container
    ! buildah_here inspect --type image localhost/base &>/dev/null || return 0
    # shellcheck source=/dev/null
    release=$(source /etc/os-release && echo "${UBUNTU_CODENAME:-$VERSION_CODENAME}")
    ! grep -q '^UBUNTU_CODENAME=' /etc/os-release || components=main,universe
    rm -rf --one-file-system "$root"
    say "Installing $release into $root"
    debootstrap --variant=minbase --components=$components "$release" "$root" >build/images/base.log ||
        die "debootstrap failed; build/images/base.log has its messages"
    rm -rf "$root"/var/cache/apt/* "$root"/var/lib/apt/lists/*
    # pip trusts there what it trusts here, such as a company's proxy.
    cp "${PIP_CERT:-/etc/ssl/certs/ca-certificates.crt}" "$root/etc/pip-certificates.crt"
    printf '[global]\ncert = /etc/pip-certificates.crt\n' >"$root/etc/pip.conf"
    container=$(buildah_here from scratch)
    buildah_here add --quiet "$container" "$root" /
    buildah_here commit --quiet --rm "$container" localhost/base >/dev/null
    rm -rf --one-file-system "$root"
}

# build_and_try_image TARGET OPTION...: build that stage of the Dockerfile, and test it against build/check.
build_and_try_image() {
    local target=$1 image=localhost/mixtrain-$1 log=build/images/$1.log
    shift
    have apt-get || skip_stage "this needs Debian or Ubuntu"
    ((EUID == 0)) || skip_stage "this needs root"
    unshare --mount true || skip_stage "this needs the right to make a mount namespace"
    install_packages buildah ca-certificates debootstrap procps
    mkdir -p build/images
    make_base_image
    buildah_here rmi --force "$image" &>/dev/null || true
    say "Building $image; $log has the messages"
    buildah_here bud --isolation chroot --network host --pull-never --no-cache --force-rm --tag "$image" \
        --target "$target" --build-arg "${target^^}_BASE=localhost/base" "$@" . &>"$log" ||
        { tail -n 50 "$log" && return 1; }
    buildah_here images --format '{{.Name}} {{.Size}}'
    configure_check
    run_make -C build/check trainer
    MT_IMAGE=$target run_scripts python3 tests/tools/built_image.py
}

stage_cpu_image() {
    build_and_try_image cpu
}

stage_gpu_image() {
    build_and_try_image gpu --build-arg CONFIGURE_FLAGS=--with-cuda-arch=90
}
