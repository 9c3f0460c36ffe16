keyshred_sources(sources ${CMAKE_CURRENT_SOURCE_DIR})
list(APPEND sources ../adapters/servers.cc ../adapters/http_peer.cc)
keyshred_test_of(tenants "${sources}" keyshred::harness keyshred::shredder)
# This one passes, but takes over a minute.
keyshred_test_on_postgres(tenants Cohort.TwoHundredTenants*)
