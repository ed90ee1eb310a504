# Builds from source, with Docker or Podman, the image that ./dev package makes without either.
FROM --platform=linux/amd64 docker.io/library/debian:bookworm-slim AS build
ARG TARGETARCH
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl
WORKDIR /src
COPY . .
RUN --mount=type=cache,target=/root/.cache/berth ./dev package "${TARGETARCH:-amd64}" && mv build/image-root/* /image

FROM scratch
COPY --from=build /image /
LABEL org.opencontainers.image.title=Berth org.opencontainers.image.licenses=Apache-2.0
ENV PATH=/usr/bin
USER 65532:65532
ENTRYPOINT ["/usr/bin/berth"]
CMD ["run"]
