# What the tarball and the wheel take from conda-forge: glibc 2.28 to link against, and those libraries whose
# Debian builds need a newer one. The code is compiled against Debian 12's headers, so the versions match those.
channels: [conda-forge]
dependencies:
  - sysroot_linux-64=2.28
  - patchelf>=0.18
  - zeromq=4.3.4
  - libsodium=1.0.18
  - re2=2022.06.01
  - libpng=1.6
  - libblas=*=*netlib
  - liblapack=*=*netlib
