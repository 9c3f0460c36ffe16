keyshred_test(server keyshred::harness keyshred::server PkgConfig::grpc)
# This is about the journal.
keyshred_test_on_postgres(server
  Init.NeverOverwritesAVaultOrItsCustody)
