cmake_minimum_required(VERSION 3.25)
project(shop CXX)

if(NOT TARGET keyshred::client)
  find_package(keyshred REQUIRED)
endif()
find_package(SQLite3 REQUIRED)

add_executable(shop shop.cc)
target_link_libraries(shop PRIVATE keyshred::client SQLite::SQLite3)
