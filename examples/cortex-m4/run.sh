#!/bin/sh
# Quantizes the example model, builds it for a Cortex-M4, and runs it on qemu's board.
# Debian's packages: cmake make gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm
set -eu
build=$(mktemp -d)
trap 'rm -r "$build"' EXIT

cmake -S "$(dirname "$0")" -B "$build" ${TENON:+-DTENON="$(realpath "$(command -v "$TENON")")"} >/dev/null
cmake --build "$build" >/dev/null

qemu-system-arm -M mps2-an386 -nographic -monitor none -serial none -nic none -icount shift=0 \
    -semihosting-config enable=on,target=native -kernel "$build/firmware"
