# One image for the web server, the workers and the scheduler. See docs/scaling.md.
FROM python:3.11-slim-bookworm AS build
# `cpu` leaves out several gigabytes of CUDA libraries. For a GPU, name a build of the pinned torch:
# cu130, or cu126 for a driver older than 580.
ARG TORCH_BACKEND=cpu
RUN pip install --no-cache-dir uv && uv venv /opt/knowgate
COPY . /source
RUN uv pip install --python /opt/knowgate --no-cache --compile-bytecode \
    --torch-backend "$TORCH_BACKEND" --constraint /source/requirements.txt "/source[servers]"

FROM python:3.11-slim-bookworm
RUN apt-get update \
    && apt-get install -y --no-install-recommends git tesseract-ocr tesseract-ocr-chi-sim \
    && rm -rf /var/lib/apt/lists/*
RUN useradd --uid 10001 --create-home knowgate && install -d -o knowgate -m 700 /data
COPY --from=build /opt/knowgate /opt/knowgate
ENV PATH=/opt/knowgate/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    KNOWGATE_HOME=/data \
    KNOWGATE_MODEL_DIR=/data/models \
    HF_HOME=/data/huggingface \
    HF_HUB_DISABLE_TELEMETRY=1
USER 10001
WORKDIR /home/knowgate
VOLUME /data
EXPOSE 8000
CMD ["knowgate", "serve", "--host", "0.0.0.0"]
