# What builds and runs arm64 programs on x86-64.
name: berth-cross
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-aarch64=15.2
  - sysroot_linux-aarch64=2.34
  - qemu-execve-aarch64=10
