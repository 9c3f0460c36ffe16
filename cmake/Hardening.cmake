# Flags that make a memory fault in a release build harder to exploit.

include(CheckPIESupported)
check_pie_supported(LANGUAGES CXX)

add_compile_options(
  "SHELL:-U_FORTIFY_SOURCE -D_FORTIFY_SOURCE=3" -D_GLIBCXX_ASSERTIONS
  -fstack-protector-strong -fstack-clash-protection)
if(CMAKE_SYSTEM_PROCESSOR STREQUAL "x86_64")
  add_compile_options(-fcf-protection)
elseif(CMAKE_SYSTEM_PROCESSOR STREQUAL "aarch64")
  add_compile_options(-mbranch-protection=standard)
endif()
add_link_options(LINKER:-z,relro,-z,now,-z,noexecstack LINKER:--as-needed)

# For targets built with -O0, about which glibc would warn.
set(KEYSHRED_UNFORTIFY -U_FORTIFY_SOURCE)
