cmake_minimum_required(VERSION 3.25)
project(keyshred VERSION 0.1.0 LANGUAGES C CXX)

include(CMakeDependentOption)
option(KEYSHRED_SERVER "Build the program, not only the client libraries"
       ${PROJECT_IS_TOP_LEVEL})
option(KEYSHRED_INSTALL "Add install rules" ${PROJECT_IS_TOP_LEVEL})
cmake_dependent_option(KEYSHRED_TESTS "Build the tests"
                       ${PROJECT_IS_TOP_LEVEL} KEYSHRED_SERVER OFF)
cmake_dependent_option(KEYSHRED_BENCHMARKS "Build the benchmarks"
                       ${PROJECT_IS_TOP_LEVEL} KEYSHRED_SERVER OFF)
option(KEYSHRED_WERROR "Treat compiler warnings as errors" OFF)
set(KEYSHRED_SANITIZE "" CACHE STRING "Sanitizers, as for -fsanitize=")

include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
find_package(nlohmann_json CONFIG REQUIRED)
include(cmake/Targets.cmake)

foreach(folder base proto crypto client)
  add_subdirectory(${folder})
endforeach()
if(KEYSHRED_SERVER)
  foreach(folder keystore shredder server cli)
    add_subdirectory(${folder})
  endforeach()
endif()
if(KEYSHRED_INSTALL)
  add_subdirectory(packaging)
endif()

if(KEYSHRED_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(KEYSHRED_BENCHMARKS)
  add_subdirectory(bench)
endif()
