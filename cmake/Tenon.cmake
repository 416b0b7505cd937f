# Compiles a model to C as a part of a CMake build. Copy this file into your project, and include it.
#
#   tenon_add_model(NAME MODEL [OPTION...])
#
# adds the static library NAME, which holds NAME.c and gives its users NAME.h. The options are those of
# `tenon compile`, and relative paths start in the current source folder. The C is written again when the options
# change, or tenon, or any file that tenon read. Set TENON if the program is not on the path.

cmake_minimum_required(VERSION 3.20)

# The build runs this file as a script: cmake -DSOURCE=NAME.c -P Tenon.cmake -- COMMAND...
if(CMAKE_SCRIPT_MODE_FILE STREQUAL CMAKE_CURRENT_LIST_FILE)
  math(EXPR last "${CMAKE_ARGC} - 1")
  foreach(position RANGE 5 ${last})
    list(APPEND command "${CMAKE_ARGV${position}}")
  endforeach()
  execute_process(COMMAND ${command} --json -o "${SOURCE}" OUTPUT_VARIABLE report RESULT_VARIABLE status)
  if(status)
    message(FATAL_ERROR "tenon did not write ${SOURCE}")
  endif()

  string(JSON count LENGTH "${report}" files_read)
  math(EXPR last "${count} - 1")
  string(REGEX REPLACE "[ #]" "\\\\\\0" rule "${SOURCE}:")
  foreach(position RANGE ${last})
    string(JSON path GET "${report}" files_read ${position})
    get_filename_component(path "${path}" ABSOLUTE)
    string(REGEX REPLACE "[ #]" "\\\\\\0" path "${path}")
    string(APPEND rule " ${path}")
  endforeach()
  file(WRITE "${SOURCE}.d" "${rule}\n")
  return()
endif()

function(tenon_add_model name model)
  find_program(TENON tenon REQUIRED NO_CMAKE_FIND_ROOT_PATH)
  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${name}_generated")
  set(source "${folder}/${name}.c")
  file(MAKE_DIRECTORY "${folder}")
  add_custom_command(
    OUTPUT "${source}" "${folder}/${name}.h"
    COMMAND "${CMAKE_COMMAND}" "-DSOURCE=${source}" -P "${CMAKE_CURRENT_FUNCTION_LIST_FILE}" --
            "${TENON}" compile "${model}" ${ARGN}
    DEPENDS "${TENON}"
    DEPFILE "${source}.d"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Compiling ${model} to C"
    VERBATIM)
  add_library(${name} STATIC "${source}" "${folder}/${name}.h")
  target_include_directories(${name} PUBLIC "${folder}")
  if(NOT MSVC)
    # The kernels count on inlining, even in a debug build.
    target_compile_options(${name} PRIVATE -O2)
    target_link_libraries(${name} PUBLIC m)
  endif()
endfunction()
