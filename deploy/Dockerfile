# From the repository's root:
#   docker build --file deploy/Dockerfile --target cpu --tag lexstream:0.1.0-cpu .
#   docker build --file deploy/Dockerfile --target gpu --tag lexstream:0.1.0-gpu .

FROM mambaorg/micromamba:2.3.3-debian12-slim AS base
# hadolint ignore=DL3002
USER 0
ENV PATH=/opt/conda/bin:$PATH PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore
RUN useradd --uid 10001 --user-group --create-home --home-dir /var/lib/lexstream lexstream
WORKDIR /var/lib/lexstream

# The Compose stack's S3 server. MinIO has withdrawn its images, and this is the build that the tests use.
FROM base AS minio
RUN micromamba install --yes --name base --channel conda-forge minio-server=2025.01.20 \
    && micromamba clean --all --yes
USER 10001:10001
ENTRYPOINT ["minio"]

FROM base AS runtime
# Debian keeps only the newest revision of a package, so a pin would soon break the build.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends tesseract-ocr tesseract-ocr-deu tesseract-ocr-ell tini \
    && rm -rf /var/lib/apt/lists/*
# A container's output is a log that others read, so it gets no link that signs in.
ENV LEXSTREAM_HOME=/var/lib/lexstream LEXSTREAM_MONITORING__HOST=0.0.0.0 LEXSTREAM_HTTP__PRINT_LINK=false
EXPOSE 8470 9400
ENTRYPOINT ["tini", "--", "lexstream"]
CMD ["--help"]

FROM runtime AS gpu
# torch.compile builds its kernels' launchers with a C compiler.
# hadolint ignore=DL3008
RUN apt-get update \
    && apt-get install --yes --no-install-recommends g++ \
    && rm -rf /var/lib/apt/lists/* \
    && micromamba install --yes --name base --channel conda-forge python=3.11 pip \
    && micromamba clean --all --yes
# pip's torch brings the CUDA libraries. The driver comes from the host.
# hadolint ignore=DL3013
RUN --mount=source=constraints.txt,target=/constraints.txt \
    pip install --constraint /constraints.txt torch nvidia-ml-py
RUN --mount=target=/source pip install --constraint /source/constraints.txt /source
# GKE mounts the driver's libraries here, and tells the loader nothing.
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility LD_LIBRARY_PATH=/usr/local/nvidia/lib64
USER 10001:10001

FROM runtime AS cpu
# conda-forge's torch comes without the gigabytes of CUDA. Its version is that of constraints.txt.
RUN micromamba install --yes --name base --channel conda-forge python=3.11 pip pytorch-cpu=2.13.0 \
    && micromamba clean --all --yes
# A wheel imported before this torch would load Debian's libstdc++, which is too old for it.
ENV LD_PRELOAD=/opt/conda/lib/libstdc++.so.6
RUN --mount=target=/source pip install --constraint /source/constraints.txt /source
USER 10001:10001
