# Build from the top of the repository: docker build -f docker/Dockerfile .
ARG BASE=debian:bookworm-slim

FROM ${BASE} AS build
WORKDIR /src
ENV TOOLS=/opt/tools
COPY Makefile ./
COPY .make/need .make/image.mk .make/
COPY docker/libmicrohttpd.sh docker/
RUN .make/need make && make setup-static

COPY . .
RUN make static \
    && install -D build/static/rollcall /out/rollcall \
    && install -D -m 644 -t /out/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt \
    && docker/notices.sh /out/licenses "$TOOLS/libmicrohttpd"

FROM scratch
ARG VERSION
ARG REVISION
LABEL org.opencontainers.image.title="rollcall" \
      org.opencontainers.image.description="An HTTP sidecar for distributed training jobs" \
      org.opencontainers.image.version="${VERSION}" \
      org.opencontainers.image.revision="${REVISION}"
COPY --from=build /out/ /
USER 65532:65532
# The path lets `kubectl exec POD -c rollcall -- rollcall status` find the binary.
ENV PATH=/ ROLLCALL_LISTEN=:7655
EXPOSE 7655
ENTRYPOINT ["/rollcall"]
CMD ["serve"]
