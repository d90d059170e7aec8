# From the root of the repository:
#   docker build -f docker/Dockerfile -t coord:cpu .
#   docker build -f docker/Dockerfile -t coord:cuda \
#     --build-arg BASE=nvidia/cuda:12.8.1-devel-ubuntu24.04 .
# The base is Debian 12, Ubuntu 24.04, or an image made from one of them or from a later release.
ARG BASE=debian:12-slim

FROM ${BASE} AS programs
# `compiled`, or `prebuilt` for what docker/gather.sh has left in build/image. It picks no stage,
# since Podman 4.3 passes over one that only an argument's default names.
ARG PROGRAMS=compiled
RUN [ "${PROGRAMS}" = prebuilt ] && exit; \
    apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends \
      g++ cmake ninja-build pkgconf cppzmq-dev libarchive-dev libcli11-dev libexpected-dev \
      libfmt-dev libgmock-dev libgtest-dev libopenmpi-dev libpugixml-dev librapidcheck-dev \
      libre2-dev libsodium-dev libspdlog-dev libsqlite3-dev libyaml-cpp-dev libzmq3-dev \
      libzstd-dev nlohmann-json3-dev
WORKDIR /src
COPY . .
RUN [ "${PROGRAMS}" = prebuilt ] && exec cp -a build/image /image; \
    cmake -S . -B /build -G Ninja \
    && cmake --build /build --parallel "$(nproc)" --target coordinator/all agent/all examples \
    && docker/gather.sh /build /image

FROM ${BASE}
# What the example project needs, and gdb for the stacks of a test that hangs.
ARG PACKAGES="gdb git openmpi-bin python3 python3-coverage python3-mpi4py python3-numpy python3-pytest"
RUN apt-get update \
    && DEBIAN_FRONTEND=noninteractive apt-get install -y --no-install-recommends ${PACKAGES} \
    && rm -rf /var/lib/apt/lists/*
COPY --from=programs /image/coord /opt/coord
COPY --from=programs /image/workspace /workspace
ENV PATH=/opt/coord:${PATH}
# `utility` has NVIDIA's container runtime add the library by which an agent finds its GPUs.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility
WORKDIR /workspace
ENTRYPOINT ["coord"]
CMD ["--help"]
