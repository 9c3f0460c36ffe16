pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)
keyshred_test(cases keyshred::harness keyshred::shredder PkgConfig::sqlite)
# These look into the journal.
keyshred_test_on_postgres(cases
  *.OneCustomerGoesAndLeavesNoTrace
  *.NoStoreReachesTheVaultsOwnFilesOrVariables)
