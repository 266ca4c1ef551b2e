cmake_minimum_required(VERSION 3.20)
project(picket VERSION 0.2.0 LANGUAGES C)

set(CMAKE_C_STANDARD 17)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

option(PICKET_WERROR "Treat warnings as errors" OFF)
option(PICKET_SANITIZE "Build with ASan and UBSan" OFF)
option(PICKET_TESTS "Build the unit tests and the simulation" OFF)
option(PICKET_FUZZ "Build the libFuzzer targets (needs clang)" OFF)

include(GNUInstallDirs)
find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

add_compile_definitions(_GNU_SOURCE PICKET_VERSION="${PROJECT_VERSION}")
add_link_options(LINKER:--as-needed)
include_directories(${PROJECT_SOURCE_DIR})
if(PICKET_SANITIZE OR PICKET_FUZZ)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer)
  add_link_options(-fsanitize=address,undefined)
endif()
if(PICKET_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

# The programs are optimised across files. The objects also hold plain code, so that the many test
# programs link quickly.
if(CMAKE_BUILD_TYPE STREQUAL Release AND CMAKE_C_COMPILER_ID STREQUAL GNU)
  set(whole_program -flto=auto -ffat-lto-objects -fno-plt)
  add_link_options($<$<NOT:$<BOOL:$<TARGET_PROPERTY:PICKET_PROGRAM>>>:-fno-lto>)
endif()

function(picket_warnings target)
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wconversion -Wshadow
    $<$<BOOL:${PICKET_WERROR}>:-Werror>)
endfunction()

# Makes a library of every C file in and below the current folder, apart from main.c.
# The arguments after the name are the pkg-config modules that it uses.
function(picket_library name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.c)
  list(FILTER sources EXCLUDE REGEX "/main\\.c$")
  add_library(${name} STATIC ${sources})
  picket_warnings(${name})
  target_compile_options(${name} PRIVATE ${whole_program})
  pkg_check_modules(${name}_deps REQUIRED IMPORTED_TARGET GLOBAL ${ARGN})
  target_link_libraries(${name} PUBLIC PkgConfig::${name}_deps)
endfunction()

function(picket_program name library)
  add_executable(${name} main.c)
  picket_warnings(${name})
  set_target_properties(${name} PROPERTIES PICKET_PROGRAM ON)
  target_link_options(${name} PRIVATE ${whole_program})
  target_link_libraries(${name} PRIVATE ${library})
  install(TARGETS ${name})
endfunction()

add_subdirectory(common)
add_subdirectory(proto)
add_subdirectory(coordinator)
add_subdirectory(worker)
add_subdirectory(deploy)
if(PICKET_TESTS OR PICKET_FUZZ)
  enable_testing()
  add_subdirectory(tests)
endif()
