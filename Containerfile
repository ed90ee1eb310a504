# Builds from source, with Docker or Podman, the image that ./dev package makes without either.
FROM docker.io/library/debian:bookworm-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/root/.cache/berth ./dev package

FROM scratch
COPY --from=build /src/build/image-root /
LABEL org.opencontainers.image.title=Berth org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/berth"]
CMD ["run"]
