FROM python:3.13-slim AS build
RUN pip install --no-cache-dir uv
ENV UV_PROJECT_ENVIRONMENT=/opt/crossquote UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
WORKDIR /source
# Dependencies first, so that a change of the code does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-dev --extra redis --no-install-project
COPY . .
RUN uv sync --frozen --no-dev --extra redis --no-editable

FROM python:3.13-slim
COPY --from=build /opt/crossquote /opt/crossquote
# A new volume takes its owner and mode from the folder that it covers.
RUN useradd --create-home --uid 10001 crossquote && install -d -o crossquote -m 700 /data /data/logins
ENV PATH=/opt/crossquote/bin:$PATH CROSSQUOTE_HOME=/data
USER crossquote
WORKDIR /data
VOLUME /data
EXPOSE 8765
HEALTHCHECK --interval=10s --timeout=5s --start-period=20s \
    CMD ["python", "-c", "import http.client as h; c = h.HTTPConnection('127.0.0.1', 8765); c.request('GET', '/healthz'); assert c.getresponse().status == 200"]
ENTRYPOINT ["crossquote"]
CMD ["serve", "--http", "--host", "0.0.0.0"]
