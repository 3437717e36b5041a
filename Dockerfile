FROM python:3.11-slim AS build
WORKDIR /source
COPY . .
RUN pip wheel --no-deps --wheel-dir /wheels . \
    && python -m venv /opt/rankdeck \
    && /opt/rankdeck/bin/pip install --no-cache-dir /wheels/*.whl

FROM python:3.11-slim
RUN useradd --create-home --uid 10001 rankdeck
COPY --from=build /opt/rankdeck /opt/rankdeck
ENV PATH=/opt/rankdeck/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    RANKDECK_BIND=0.0.0.0:8000
USER 10001
WORKDIR /home/rankdeck
EXPOSE 8000
ENTRYPOINT ["rankdeck"]
CMD ["--help"]
