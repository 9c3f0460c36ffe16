"""erase_one.py SUBJECT VERIFIER_KEY: encrypts for a subject, and then erases them."""

import sys

import keyshred

subject, verifier_key = sys.argv[1:]

with keyshred.Client() as client, keyshred.Erasures() as erasures:
    sealed = client.encrypt(subject, b"ada@example.com", b"users.email", text=True)
    print("before:", client.decrypt(sealed, b"users.email").decode())

    case = erasures.wait(erasures.erase(subject).id)
    if case.state != "VERIFIED":
        sys.exit(f"the case is {case.state}: {case.detail}")
    try:
        client.decrypt(sealed, b"users.email")
    except keyshred.Erased:
        print("after: erased")

    receipt, salt = erasures.receipt(case.id)

keyshred.verify_receipt(receipt, verifier_key, subject, salt)
print("receipt: verified")
