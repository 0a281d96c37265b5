# Build from the repository's root: docker build --file deploy/Dockerfile --tag outvote .
FROM python:3.11.13-slim-bookworm AS build
# For example "msk" or "dask,neural". The last adds torch, which is several GB.
ARG EXTRAS=""
WORKDIR /source
COPY pyproject.toml constraints.txt README.md LICENSE ./
COPY detectors detectors
COPY training training
COPY stream_app stream_app
COPY outvote outvote
RUN python -m venv /opt/outvote \
    && /opt/outvote/bin/pip install --no-cache-dir --constraint constraints.txt ".${EXTRAS:+[$EXTRAS]}"

FROM python:3.11.13-slim-bookworm
RUN useradd --uid 10001 --create-home outvote && install --directory --owner outvote /var/cache/outvote
COPY --from=build /opt/outvote /opt/outvote
# Numba keeps its compiled kernels beside the source unless told otherwise, and this user cannot write there.
ENV PATH=/opt/outvote/bin:$PATH NUMBA_CACHE_DIR=/var/cache/outvote PYTHONUNBUFFERED=1
USER 10001
WORKDIR /home/outvote
EXPOSE 8000 8001 9201
ENTRYPOINT ["outvote"]
CMD ["serve", "--host", "0.0.0.0"]
