# find_package(keyshred [COMPONENTS c client]) defines keyshred::c, the shared C
# library, and keyshred::client, the static C++ one. Only the second needs the
# development files of gRPC and Abseil.

if(NOT keyshred_FIND_COMPONENTS)
  set(keyshred_FIND_COMPONENTS c client)
endif()
if("client" IN_LIST keyshred_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/Dependencies.cmake)
endif()
foreach(keyshred_part IN LISTS keyshred_FIND_COMPONENTS)
  include(${CMAKE_CURRENT_LIST_DIR}/${keyshred_part}-targets.cmake OPTIONAL
          RESULT_VARIABLE keyshred_${keyshred_part}_FOUND)
  if(NOT keyshred_${keyshred_part}_FOUND AND keyshred_FIND_REQUIRED_${keyshred_part})
    set(keyshred_FOUND FALSE)
    set(keyshred_NOT_FOUND_MESSAGE
        "keyshred has the components c and client, but no ${keyshred_part}")
  endif()
endforeach()
