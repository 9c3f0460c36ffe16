keyshred_test(keystore)
# These are about the journal or LMDB's files, or bring their own storage.
keyshred_test_on_postgres(keystore
  RestoreTest.* JournalSizeTest.* NodesTest.* KeyCache.* TermWatch.*)
