# docker build -t mixtrain .        See docs/containers.md.

# The base has the settings with which NVIDIA's container runtime mounts a driver for CUDA 13. Nothing of
# its own CUDA is used: the compiler, the runtime and cuBLASLt are those that tools/install-cuda pins.
FROM nvidia/cuda:13.0.1-base-ubuntu24.04@sha256:f8ef28f579ea42a44b415d2c5d46f788e6a9b395c6c83f2929416e1fc192c143 AS base

FROM base AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        autoconf automake g++ libcsv-dev libdeflate-dev libjansson-dev make python3-venv \
    && rm -rf /var/lib/apt/lists/*
# The toolkit has a layer of its own, so that a change to the sources does not download it again.
COPY tools/common.sh tools/install-cuda /toolkit/tools/
RUN cuda=$(PIP_NO_CACHE_DIR=1 /toolkit/tools/install-cuda) && ln -s "$cuda" /cuda
COPY . /source
WORKDIR /build
# For example --build-arg CONFIGURE_FLAGS=--with-cuda-arch=90, which builds faster.
ARG CONFIGURE_FLAGS=
# cuBLASLt loads NVRTC from its own folder, and NVRTC loads its built-ins from there too.
RUN autoreconf --install /source \
    && /source/configure --prefix=/usr/local --with-cuda=/cuda $CONFIGURE_FLAGS \
    && make -j "$(nproc)" install-strip DESTDIR=/image \
    && cp /cuda/lib/libcublasLt.so.* /cuda/lib/libnvrtc.so.* /cuda/lib/libnvrtc-builtins.so.* /image/usr/local/lib/

FROM base
RUN apt-get update && apt-get install -y --no-install-recommends \
        libc6 libcsv3 libdeflate0 libgcc-s1 libjansson4 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /image/usr/local /usr/local
RUN ldconfig && install -d -o 10001 -g 10001 /work
USER 10001:10001
WORKDIR /work
# No shell in between, so that the program itself gets SIGTERM, and saves.
ENTRYPOINT ["/usr/local/bin/trainer"]
CMD ["--help"]
