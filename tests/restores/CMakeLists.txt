pkg_check_modules(sqlite REQUIRED IMPORTED_TARGET sqlite3)

keyshred_test(restores keyshred::harness keyshred::shredder PkgConfig::sqlite)
# These put back the vault's files.
keyshred_test_on_postgres(restores
  *.AnEarlierCheckpointRevealsARollbackOfTheWholeMachine
  *.AManifestRepeatsALostHistorysErasuresInARestoredVault)
