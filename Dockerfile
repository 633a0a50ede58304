FROM debian:12 AS build
WORKDIR /src
COPY . .
RUN bash -c 'source tools/prerequisites.sh && \
    need_packages "${build_packages[@]}" ca-certificates libcap2-bin && \
    build build rollcall -DROLLCALL_STATIC=ON' && \
    strip build/rollcall && \
    setcap cap_net_bind_service=+ep build/rollcall

# Laid out as CoreDNS's image is, so that its Deployment needs no other change.
FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build /src/build/rollcall /coredns
ENV SSL_CERT_FILE=/etc/ssl/certs/ca-certificates.crt
USER 65532:65532
WORKDIR /
EXPOSE 53 53/udp
ENTRYPOINT ["/coredns"]
