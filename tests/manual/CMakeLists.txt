keyshred_test(manual keyshred::harness)
