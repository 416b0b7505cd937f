cmake_minimum_required(VERSION 3.20)
set(CMAKE_TOOLCHAIN_FILE "${CMAKE_CURRENT_SOURCE_DIR}/toolchain.cmake")
project(firmware C)
include(../../cmake/Tenon.cmake)

tenon_add_model(shapes ../shapes.onnx
  --quantize int8 --calibration ../shapes.npz --input-type int8 --output-type int8
  --inputs-in-arena --ram-budget 8KiB)
target_compile_definitions(shapes PUBLIC SHAPES_AFTER_LAYER=after_layer)

add_executable(firmware start.c main.c)
target_compile_options(firmware PRIVATE -O2 -Wall -Werror)
target_link_libraries(firmware shapes)
target_link_options(firmware PRIVATE
  --specs=rdimon.specs LINKER:--section-start=.vectors=0 LINKER:--defsym=__stack=0x20400000)
