# The CMake package of graphcc. It defines:
#
#   graphcc::graphcc     the tool
#   graphcc::libgraphcc  the library, if Jansson's development files are installed
#   graphcc_add_model(<target> <model> [NAME <prefix>] [OPTIONS <option>...])
#
# graphcc_add_model compiles a model to <prefix>.c and <prefix>.h. It adds them to <target>, which
# becomes a static library unless it exists already. The prefix defaults to the model's stem.
cmake_policy(PUSH)
cmake_policy(VERSION 3.20...3.31)

if(NOT CMAKE_C_COMPILER_LOADED)
  enable_language(C)
endif()

if(NOT TARGET graphcc::graphcc)
  get_filename_component(_graphcc_prefix "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
  add_executable(graphcc::graphcc IMPORTED)
  set_target_properties(graphcc::graphcc PROPERTIES
    IMPORTED_LOCATION "${_graphcc_prefix}/bin/graphcc")

  find_library(GRAPHCC_JANSSON_LIBRARY jansson)
  if(GRAPHCC_JANSSON_LIBRARY)
    add_library(graphcc::libgraphcc STATIC IMPORTED)
    set_target_properties(graphcc::libgraphcc PROPERTIES
      IMPORTED_LOCATION "${_graphcc_prefix}/lib/libgraphcc.a"
      INTERFACE_INCLUDE_DIRECTORIES "${_graphcc_prefix}/include"
      INTERFACE_LINK_LIBRARIES "${GRAPHCC_JANSSON_LIBRARY};m;${CMAKE_DL_LIBS};-pthread")
  endif()
  unset(_graphcc_prefix)
endif()

# Makes the files that options name absolute, since CMake reads a depfile from the build folder.
function(_graphcc_resolve_files result)
  string(REGEX REPLACE "(^|;)(--ops|--const);" "\\1\\2=" joined "${ARGN}")
  set(options "")
  foreach(option IN LISTS joined)
    if(option MATCHES "^(--ops=|--const=[^=]+=)(.+)$")
      get_filename_component(path "${CMAKE_MATCH_2}" ABSOLUTE)
      set(option "${CMAKE_MATCH_1}${path}")
    endif()
    list(APPEND options "${option}")
  endforeach()
  set(${result} "${options}" PARENT_SCOPE)
endfunction()

function(graphcc_add_model target model)
  cmake_parse_arguments(PARSE_ARGV 2 arg "" NAME OPTIONS)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "graphcc_add_model: put OPTIONS before ${arg_UNPARSED_ARGUMENTS}")
  endif()
  get_filename_component(model "${model}" ABSOLUTE)
  if(NOT DEFINED arg_NAME)
    get_filename_component(arg_NAME "${model}" NAME_WLE)
  endif()
  _graphcc_resolve_files(options ${arg_OPTIONS})

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/graphcc/${target}")
  set(stem "${folder}/${arg_NAME}")
  add_custom_command(
    OUTPUT "${stem}.c" "${stem}.h"
    COMMAND "${CMAKE_COMMAND}" -E make_directory "${folder}"
    COMMAND graphcc::graphcc "${model}" ${options} -o "${stem}.c" --depfile "${stem}.d"
    DEPENDS "${model}" graphcc::graphcc
    DEPFILE "${stem}.d"
    COMMENT "Compiling the model ${arg_NAME}"
    VERBATIM)

  if(NOT TARGET ${target})
    add_library(${target} STATIC)
  endif()
  target_sources(${target} PRIVATE "${stem}.c" "${stem}.h")
  target_include_directories(${target} PUBLIC "$<BUILD_INTERFACE:${folder}>")

  # Unoptimized kernels are too slow to be of use, even in a debug build.
  set(flags -O2)
  if("-Os" IN_LIST options)
    set(flags -Os)
  endif()
  set(libraries m)
  if(options MATCHES "(^|;)--threads[=;]")
    find_package(OpenMP COMPONENTS C)
    if(OpenMP_C_FOUND)
      list(APPEND libraries OpenMP::OpenMP_C)
    endif()
  endif()
  if(CMAKE_C_COMPILER_ID MATCHES "GNU|Clang" AND NOT MSVC)
    set_source_files_properties("${stem}.c" PROPERTIES COMPILE_OPTIONS "${flags}")
    # target_link_libraries would bind the caller to one of its two signatures.
    set_property(TARGET ${target} APPEND PROPERTY LINK_LIBRARIES ${libraries})
    set_property(TARGET ${target} APPEND PROPERTY INTERFACE_LINK_LIBRARIES ${libraries})
  endif()
endfunction()

cmake_policy(POP)
