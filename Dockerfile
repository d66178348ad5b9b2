# docker build -t mixtrain .                    for a GPU; it also trains on the CPU
# docker build -t mixtrain-cpu --target cpu .   for the CPU alone, and much smaller
# See docs/containers.md.

# Any recent Debian or Ubuntu can be a base. They name libjpeg-turbo's package differently, hence the pattern below.
ARG CPU_BASE=debian:12-slim
# This one has the settings with which NVIDIA's container runtime mounts a driver for CUDA 13. Nothing of
# its own CUDA is used: the compiler, the runtime and cuBLASLt are those that tools/install-cuda pins.
ARG GPU_BASE=nvidia/cuda:13.0.1-base-ubuntu24.04@sha256:f8ef28f579ea42a44b415d2c5d46f788e6a9b395c6c83f2929416e1fc192c143

FROM $CPU_BASE AS cpu-build
RUN apt-get update && apt-get install -y --no-install-recommends \
        autoconf automake gcc libc6-dev libcsv-dev libdeflate-dev libjansson-dev libjpeg-dev libpng-dev make \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
WORKDIR /build
ARG CONFIGURE_FLAGS=
RUN autoreconf --install /source \
    && /source/configure --prefix=/usr/local --without-cuda CFLAGS=-O2 $CONFIGURE_FLAGS \
    && make -j "$(nproc)" install-strip DESTDIR=/image \
    && rm /image/usr/local/lib/libmixtrain.a /image/usr/local/lib/pkgconfig/mixtrain-static.pc

FROM $CPU_BASE AS cpu
RUN apt-get update && apt-get install -y --no-install-recommends \
        libc6 libcsv3 libdeflate0 libjansson4 libpng16-16 zlib1g '^libjpeg(62-turbo|-turbo8)$' \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
COPY --from=cpu-build /image/usr/local /usr/local
RUN ldconfig && install -d -o 10001 -g 10001 /work
USER 10001:10001
WORKDIR /work
# No shell in between, so that the program itself gets SIGTERM, and saves.
ENTRYPOINT ["/usr/local/bin/trainer"]
CMD ["--help"]

FROM $GPU_BASE AS gpu-build
RUN apt-get update && apt-get install -y --no-install-recommends \
        autoconf automake g++ libcsv-dev libdeflate-dev libjansson-dev libjpeg-dev libpng-dev make python3-venv \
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
    && /source/configure --prefix=/usr/local --with-cuda=/cuda CFLAGS=-O2 $CONFIGURE_FLAGS \
    && make -j "$(nproc)" install-strip DESTDIR=/image \
    && rm /image/usr/local/lib/libmixtrain.a /image/usr/local/lib/pkgconfig/mixtrain-static.pc \
    && cp /cuda/lib/libcublasLt.so.* /cuda/lib/libnvrtc.so.* /cuda/lib/libnvrtc-builtins.so.* /image/usr/local/lib/

FROM $GPU_BASE AS gpu
RUN apt-get update && apt-get install -y --no-install-recommends \
        libc6 libcsv3 libdeflate0 libgcc-s1 libjansson4 libpng16-16 zlib1g '^libjpeg(62-turbo|-turbo8)$' \
    && rm -rf /var/lib/apt/lists/* /var/cache/apt/*
COPY --from=gpu-build /image/usr/local /usr/local
RUN ldconfig && install -d -o 10001 -g 10001 /work
USER 10001:10001
WORKDIR /work
ENTRYPOINT ["/usr/local/bin/trainer"]
CMD ["--help"]
