keyshred_test(client keyshred::harness)
keyshred_test_on_postgres(client)
