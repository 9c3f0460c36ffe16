# Messages only. The server and the client name methods by their descriptors,
# so no file but theirs pays for gRPC's headers.

# Adds to `protos` those that `file` includes or imports, directly or not.
function(keyshred_add_protos_of file)
  set(pattern "^(#include|import) \"(keyshred/[a-z0-9_/]+)\\.(pb\\.h|proto)\"")
  file(STRINGS ${file} lines REGEX ${pattern})
  foreach(line ${lines})
    string(REGEX REPLACE "${pattern}.*" "\\2.proto" proto "${line}")
    if(NOT proto IN_LIST protos)
      list(APPEND protos ${proto})
      keyshred_add_protos_of(${proto})
    endif()
  endforeach()
  return(PROPAGATE protos)
endfunction()

set(protos "")
set(sources "")
if(KEYSHRED_SERVER)
  file(GLOB_RECURSE protos CONFIGURE_DEPENDS
       RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} *.proto)
else()
  file(GLOB_RECURSE users ../client/*.cc ../client/*.h)
  foreach(user ${users})
    keyshred_add_protos_of(${user})
  endforeach()
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${users})
endif()

foreach(proto ${protos})
  string(REGEX REPLACE "\\.proto$" "" stem ${CMAKE_CURRENT_BINARY_DIR}/${proto})
  add_custom_command(OUTPUT ${stem}.pb.cc ${stem}.pb.h
    COMMAND protobuf::protoc -I${CMAKE_CURRENT_SOURCE_DIR}
            --cpp_out=${CMAKE_CURRENT_BINARY_DIR} ${proto}
    DEPENDS ${proto})
  list(APPEND sources ${stem}.pb.cc)
endforeach()

add_custom_target(keyshred_proto_sources DEPENDS ${sources})

add_library(keyshred_proto STATIC ${sources})
add_dependencies(keyshred_proto keyshred_proto_sources)
add_library(keyshred::proto ALIAS keyshred_proto)
# Generated files repeat their file-local names.
set_target_properties(keyshred_proto PROPERTIES UNITY_BUILD OFF
                                                EXPORT_NAME proto)
target_include_directories(keyshred_proto SYSTEM PUBLIC
                           $<BUILD_INTERFACE:${CMAKE_CURRENT_BINARY_DIR}>)
target_link_libraries(keyshred_proto PUBLIC protobuf::libprotobuf)
