keyshred_test(vault keyshred::harness)
# These are about the journal or LMDB's files, or bring their own database.
keyshred_test_on_postgres(vault
  DatabaseTest.*
  *.RestoreBringsBackADeletedDataDirectory *.AScan*
  *.AGapSaysWhichErasuresItCouldNotRepeat)
