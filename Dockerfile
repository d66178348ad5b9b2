# docker build -t mixtrain .        See docs/containers.md.

FROM nvidia/cuda:13.0.1-devel-ubuntu24.04@sha256:7d2f6a8c2071d911524f95061a0db363e24d27aa51ec831fcccf9e76eb72bc92 AS build
RUN apt-get update && apt-get install -y --no-install-recommends \
        autoconf automake libdeflate-dev libjansson-dev \
    && rm -rf /var/lib/apt/lists/*
COPY . /source
WORKDIR /build
# For example --build-arg CONFIGURE_FLAGS=--with-cuda-arch=90, which builds faster.
ARG CONFIGURE_FLAGS=
RUN autoreconf --install /source \
    && /source/configure --prefix=/usr/local --with-cuda=/usr/local/cuda $CONFIGURE_FLAGS \
    && make -j "$(nproc)" install-strip DESTDIR=/image \
    && cp -L /usr/local/cuda/lib64/libcublasLt.so.13 /image/usr/local/lib/

# The base image has the settings with which NVIDIA's container runtime mounts the driver.
FROM nvidia/cuda:13.0.1-base-ubuntu24.04@sha256:f8ef28f579ea42a44b415d2c5d46f788e6a9b395c6c83f2929416e1fc192c143
RUN apt-get update && apt-get install -y --no-install-recommends \
        libc6 libdeflate0 libjansson4 \
    && rm -rf /var/lib/apt/lists/*
COPY --from=build /image/usr/local /usr/local
RUN ldconfig && install -d -o 10001 -g 10001 /work
USER 10001:10001
WORKDIR /work
# No shell in between, so that the program itself gets SIGTERM, and saves.
ENTRYPOINT ["/usr/local/bin/trainer"]
CMD ["--help"]
