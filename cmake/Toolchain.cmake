# Language level, build type, and the tools that speed up a build.

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)

if(PROJECT_IS_TOP_LEVEL)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  # "Dev" is the quickest to compile: no optimizer and no debug information.
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Release, Debug or Dev" FORCE)
  endif()
  set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
  # Library headers cost more than our own code, so files share them.
  if(CMAKE_BUILD_TYPE STREQUAL "Release")
    set(CMAKE_UNITY_BUILD ON CACHE BOOL "Compile several files as one")
    set(CMAKE_UNITY_BUILD_BATCH_SIZE 20 CACHE STRING "How many")
  endif()

  if(CMAKE_BUILD_TYPE MATCHES "Rel" AND NOT KEYSHRED_SANITIZE)
    include(${CMAKE_CURRENT_LIST_DIR}/Hardening.cmake)
  endif()

  find_program(CCACHE ccache)
  if(CCACHE)
    set(CMAKE_CXX_COMPILER_LAUNCHER
        env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} CCACHE_NOHASHDIR=1 ${CCACHE})
  endif()
  find_program(MOLD mold)
  if(MOLD)
    add_link_options(-fuse-ld=mold)
  endif()
endif()

if(KEYSHRED_SANITIZE)
  add_compile_options(-fsanitize=${KEYSHRED_SANITIZE} -fno-sanitize-recover=all
                      -fno-omit-frame-pointer -g1)
  add_link_options(-fsanitize=${KEYSHRED_SANITIZE})
endif()
if(KEYSHRED_SANITIZE STREQUAL "thread")
  add_library(keyshred_unseen_locks OBJECT tests/sanitizer/unseen_locks.cc)
  link_libraries($<TARGET_OBJECTS:keyshred_unseen_locks>)
  add_link_options(-rdynamic)
endif()
