# Patroni's makers publish no image.
FROM debian:12
RUN apt-get update && \
    apt-get install -y --no-install-recommends patroni postgresql-15 python3-kubernetes curl jq && \
    rm -rf /var/lib/apt/lists/* /var/lib/postgresql/15 && \
    useradd --uid 999 --home-dir /data patroni
USER 999
