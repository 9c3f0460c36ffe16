keyshred_test(limits keyshred::harness keyshred::shredder)
