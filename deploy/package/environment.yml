# A compiler for glibc 2.28, and libraries that need no newer one.
channels:
  - conda-forge
dependencies:
  - gcc_impl_linux-64=12
  - sysroot_linux-64=2.28
  - pkg-config
  - patchelf
  - json-c
  - libevent
  - libmicrohttpd
  - libsqlite
  - openssl=3
  - pcre2
  - snappy
  - yaml
  - zlib
