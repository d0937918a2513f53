# Build from the top of the repository: docker build -f docker/Dockerfile .
ARG BASE=debian:bookworm-slim

# For arm64 it cross-compiles, so that nothing is emulated.
FROM --platform=${BUILDPLATFORM} ${BASE} AS build
ARG TARGETARCH
WORKDIR /src
ENV TOOLS=/opt/tools
COPY Makefile ./
COPY .make/need .make/image.mk .make/
COPY docker/libmicrohttpd.sh docker/sysroot.sh docker/
RUN .make/need make && make setup-static ${TARGETARCH:+ARCH=$TARGETARCH}

COPY . .
RUN make stage STAGE=/out ${TARGETARCH:+ARCH=$TARGETARCH} \
    && rm /out/preload.so \
    && install -D -m 644 -t /out/etc/ssl/certs /etc/ssl/certs/ca-certificates.crt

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
