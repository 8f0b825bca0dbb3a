FROM python:3.15-slim AS build
WORKDIR /source
ENV UV_PROJECT_ENVIRONMENT=/opt/learnfit UV_COMPILE_BYTECODE=1 UV_PYTHON_DOWNLOADS=never
RUN pip install --no-cache-dir "uv>=0.14,<0.15"
# The dependencies come first, so that a change to the source does not install them again.
COPY pyproject.toml uv.lock ./
RUN uv sync --frozen --no-default-groups --extra postgres --no-install-project
COPY . .
RUN uv sync --frozen --no-default-groups --extra postgres --no-editable

FROM python:3.15-slim
RUN useradd --create-home --uid 10001 learnfit
COPY --from=build /opt/learnfit /opt/learnfit
ENV PATH=/opt/learnfit/bin:$PATH
USER 10001
WORKDIR /home/learnfit
EXPOSE 8000
CMD ["learnfit", "serve", "--host", "0.0.0.0"]
