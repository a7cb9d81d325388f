# From the project's root:
#   docker build -f docker/Dockerfile --target cpu -t coilsight:0.1.0-cpu .
#   docker build -f docker/Dockerfile --target gpu -t coilsight:0.1.0-gpu .
# BASE is any Debian or Ubuntu image with Python 3.11 or 3.12 and its venv module. CUDA's libraries come as wheels.
ARG BASE=python:3.11-slim-bookworm

FROM ${BASE} AS build
RUN python3 -m venv /opt/coilsight
COPY . /src

FROM build AS build-cpu
RUN /opt/coilsight/bin/pip install --no-cache-dir -c /src/constraints.txt "/src[cpu]"

FROM build AS build-gpu
RUN /opt/coilsight/bin/pip install --no-cache-dir -c /src/constraints.txt "/src[gpu]"

FROM ${BASE} AS runtime
RUN useradd --uid 10001 --create-home coilsight && install -d -o coilsight /recipes /data /cache
COPY docker/healthcheck.py /opt/healthcheck.py
ENV PATH=/opt/coilsight/bin:$PATH \
    COILSIGHT_HOST=0.0.0.0 \
    COILSIGHT_RECIPES=/recipes \
    COILSIGHT_DATABASE=sqlite:////data/coilsight.db \
    COILSIGHT_CACHE=/cache
WORKDIR /data
EXPOSE 8000 50051
HEALTHCHECK --interval=10s --start-period=20m CMD ["python", "/opt/healthcheck.py"]
ENTRYPOINT ["coilsight"]
CMD ["serve"]

FROM runtime AS gpu
# torch.compile builds its kernels' launchers with a C compiler.
RUN apt-get update && apt-get install -y --no-install-recommends g++ python3-dev && rm -r /var/lib/apt/lists
COPY --from=build-gpu /opt/coilsight /opt/coilsight
ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility TORCHINDUCTOR_CACHE_DIR=/cache/inductor TRITON_CACHE_DIR=/cache/triton
USER 10001

FROM runtime AS cpu
COPY --from=build-cpu /opt/coilsight /opt/coilsight
USER 10001
