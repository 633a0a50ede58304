FROM debian:12 AS build
WORKDIR /src
COPY . .
RUN bash -c 'source tools/prerequisites.sh && \
    need_packages "${build_packages[@]}" "${image_packages[@]}" && \
    build build rollcall -DROLLCALL_STATIC=ON' && \
    tools/image-root build/rollcall /image

# tools/image builds this stage alone, from a program that was built outside.
FROM scratch
COPY --from=build /image/ /
ENV PATH=/usr/local/bin SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 65532:65532
WORKDIR /
EXPOSE 53 53/udp
ENTRYPOINT ["/coredns"]
