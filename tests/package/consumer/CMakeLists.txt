# Another project, which takes keyshred from KEYSHRED_GIT, or else as installed.
cmake_minimum_required(VERSION 3.25)
project(consumer CXX)

if(KEYSHRED_GIT)
  include(FetchContent)
  FetchContent_Declare(keyshred GIT_REPOSITORY ${KEYSHRED_GIT}
                       GIT_TAG ${KEYSHRED_COMMIT})
  FetchContent_MakeAvailable(keyshred)
else()
  find_package(keyshred REQUIRED)
endif()

add_executable(erase_one erase_one.cc)
target_link_libraries(erase_one PRIVATE keyshred::client)
