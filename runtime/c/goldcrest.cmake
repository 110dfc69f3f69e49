# goldcrest_add_library(<name> BOARD <board> [MODEL <file.tflite>] [SOFT_FLOAT])
#
# Adds a library to link against, which `cargo xtask c` keeps up to date. See docs/c.md.

set(GOLDCREST_XTASK cargo xtask CACHE STRING "The command that runs goldcrest's xtask")

function(goldcrest_add_library name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "SOFT_FLOAT" "BOARD;MODEL" "")
  if(NOT arg_BOARD OR arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "usage: goldcrest_add_library(<name> BOARD <board> [MODEL <file>] [SOFT_FLOAT])")
  endif()

  set(out "${CMAKE_CURRENT_BINARY_DIR}/${name}")
  set(options --board "${arg_BOARD}" --out "${out}")
  set(products "${out}/libgoldcrest.a" "${out}/goldcrest.h")
  if(arg_MODEL)
    get_filename_component(model "${arg_MODEL}" ABSOLUTE)
    list(APPEND options --model "${model}")
    list(APPEND products "${out}/goldcrest_model.h")
  endif()
  if(arg_SOFT_FLOAT)
    list(APPEND options --soft-float)
  endif()

  add_custom_target(${name}_build
    COMMAND ${GOLDCREST_XTASK} c ${options}
    BYPRODUCTS ${products}
    WORKING_DIRECTORY "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../.."
    USES_TERMINAL VERBATIM)

  file(MAKE_DIRECTORY "${out}")
  add_library(${name} STATIC IMPORTED GLOBAL)
  add_dependencies(${name} ${name}_build)
  set_target_properties(${name} PROPERTIES
    IMPORTED_LOCATION "${out}/libgoldcrest.a"
    INTERFACE_INCLUDE_DIRECTORIES "${out}"
    # The library is one object file, so this is what leaves out the functions that are not called.
    # The second option stops GNU ld warning that only some objects describe their stack.
    INTERFACE_LINK_OPTIONS "LINKER:--gc-sections,-z,noexecstack")
endfunction()
