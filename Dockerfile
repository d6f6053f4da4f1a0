# docker build -t jobmeter:0.1.0 .
FROM debian:12-slim AS build
COPY . /src
RUN /src/deploy/kubernetes/build-image /opt/jobmeter

FROM debian:12-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates libevent-core-2.1-7 \
    libevent-extra-2.1-7 libevent-openssl-2.1-7 libmicrohttpd12 libpcre2-8-0 libsnappy1v5 libkissfft-float131 libsqlite3-0 \
    libssl3 libyaml-0-2 && rm -rf /var/lib/apt/lists/*
COPY --from=build /opt/jobmeter /opt/jobmeter
ENV PATH=/opt/jobmeter/bin:$PATH
USER 65532
EXPOSE 1337
ENTRYPOINT ["jobmeter"]
CMD ["--help"]
