# Any glibc image with Python 3.11 or later, and its venv module, will do.
ARG BASE_IMAGE=python:3.11.16-slim-bookworm

FROM ${BASE_IMAGE} AS build
WORKDIR /src
COPY . .
RUN python3 -m venv /opt/whystop \
    && PIP_CONSTRAINT=/src/constraints.txt /opt/whystop/bin/pip install --no-cache-dir --no-compile '.[grpc]' \
    && /opt/whystop/bin/pip uninstall --yes pip setuptools \
    && install -m 644 deploy/healthcheck.py /opt/whystop/
# Python ignores ordinary bytecode once its source has another time, and builders round or reset the times of files.
# Compiling the price list again at run time would double the peak of memory.
RUN /opt/whystop/bin/python -m compileall -q -f --invalidation-mode unchecked-hash /opt/whystop/lib

FROM ${BASE_IMAGE}
COPY --from=build /opt/whystop /opt/whystop
# A published port cannot reach the container's own loopback.
ENV PATH=/opt/whystop/bin:$PATH \
    WHYSTOP_LISTEN=0.0.0.0:8484 \
    WHYSTOP_ADMIN_LISTEN=0.0.0.0:9484
# Docker kills us 10 seconds after SIGTERM. By then the calls that are left must be cut, recorded and flushed.
ENV WHYSTOP_SHUTDOWN_GRACE=4
# Leaves bytecode for the standard library, which a read-only root would otherwise compile at every start.
RUN python -c 'import whystop.app, whystop.cli, whystop.telemetry.price_list, urllib.request'
# Numeric, so that Kubernetes can verify runAsNonRoot.
USER 65532:65532
EXPOSE 8484 9484
HEALTHCHECK --interval=15s --timeout=5s --start-period=15s CMD ["python", "/opt/whystop/healthcheck.py"]
# No shell in between: whystop itself gets SIGTERM, and drains.
ENTRYPOINT ["whystop"]
CMD ["serve"]
