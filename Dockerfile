FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
ARG VERSION
RUN CGO_ENABLED=0 go build -trimpath -ldflags "-s -w -X main.releaseVersion=$VERSION" -o /out/guardian ./cmd/guardian && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/guardian /usr/local/bin/guardian
# A new volume takes its owner from this folder.
COPY --from=build --chown=65532:65532 /out/data /data
USER 65532:65532
ENV GUARDIAN_DATA_DIR=/data GUARDIAN_LISTEN=0.0.0.0:8787
VOLUME /data
EXPOSE 8787
HEALTHCHECK --interval=10s --timeout=6s --start-period=30s CMD ["guardian", "ready"]
ENTRYPOINT ["guardian"]
CMD ["serve"]
