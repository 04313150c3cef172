# PyTorch's Linux wheels bring the CUDA libraries, so a GPU needs only the host's driver and container toolkit.
FROM python:3.14-slim-trixie

ENV NVIDIA_DRIVER_CAPABILITIES=compute,utility \
    PYTHONUNBUFFERED=1 \
    RAY_AUTH_MODE=token \
    RAY_USAGE_STATS_ENABLED=0 \
    RAY_USAGE_STATS_REPORT_URL="" \
    MLFLOW_DISABLE_TELEMETRY=true \
    DO_NOT_TRACK=true

WORKDIR /src
COPY pyproject.toml README.md ./
COPY search_spaces search_spaces
COPY trainables trainables
COPY tuner tuner

# A new volume takes the owner of the folder that it is mounted on, so those folders are made here.
# hadolint mistakes the project's own folder for an unpinned package.
# hadolint ignore=DL3013
RUN pip install --no-cache-dir ".[cluster]" \
    && useradd --create-home --uid 1000 tuner \
    && install --directory --owner tuner --group tuner /home/tuner/runs /home/tuner/.cache

USER 1000
WORKDIR /home/tuner
CMD ["python", "-m", "tuner.node", "--head"]
