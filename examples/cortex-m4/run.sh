#!/bin/sh
# Quantizes the example model, builds it for a Cortex-M4, and runs it on qemu's board.
# Debian's packages: gcc-arm-none-eabi libnewlib-arm-none-eabi qemu-system-arm
set -eu
here=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

"${TENON:-tenon}" compile "$here/../shapes.onnx" -o "$work/shapes.c" --optimize size \
    --quantize int8 --calibration "$here/../shapes.npz" --input-type int8 --output-type int8

arm-none-eabi-gcc -std=c99 -O2 -Wall -Werror -mcpu=cortex-m4 -mthumb -mfloat-abi=hard -mfpu=fpv4-sp-d16 \
    --specs=rdimon.specs -Wl,--section-start=.vectors=0,--defsym=__stack=0x20400000 \
    -I "$work" "$here/start.c" "$here/main.c" "$work/shapes.c" -lm -o "$work/shapes.elf"

qemu-system-arm -M mps2-an386 -nographic -monitor none -serial none -nic none -icount shift=0 \
    -semihosting-config enable=on,target=native -kernel "$work/shapes.elf"
