"""erase_one.py SUBJECT: encrypts for a subject, and then erases them, with plain gRPC.

It needs KEYSHRED_ADDRESS, KEYSHRED_CA, KEYSHRED_TOKEN, and stubs: see ../README.md.
"""

import os
import sys
from pathlib import Path

import grpc
from keyshred.v1 import case_pb2, common_pb2
from keyshred.v1 import crypto_pb2, crypto_pb2_grpc, erasure_pb2, erasure_pb2_grpc
from keyshred.wire import rpc_status_pb2


def reason_of(error):
    """Such as "ERASED" or "FROZEN". The status code alone does not tell those apart."""
    details = dict(error.trailing_metadata() or ()).get("grpc-status-details-bin", b"")
    for detail in rpc_status_pb2.RpcStatus.FromString(details).details:
        if detail.type_url.endswith("/google.rpc.ErrorInfo"):
            return rpc_status_pb2.ErrorInfo.FromString(detail.value).reason
    return None


credentials = grpc.composite_channel_credentials(
    grpc.ssl_channel_credentials(Path(os.environ["KEYSHRED_CA"]).read_bytes()),
    grpc.access_token_call_credentials(os.environ["KEYSHRED_TOKEN"]))
subject = common_pb2.Subject(id=sys.argv[1])

with grpc.secure_channel(os.environ["KEYSHRED_ADDRESS"], credentials) as channel:
    crypto = crypto_pb2_grpc.CryptoStub(channel)
    erasure = erasure_pb2_grpc.ErasureStub(channel)

    sealed = crypto.Encrypt(crypto_pb2.EncryptRequest(
        subject=subject, plaintext=b"ada@example.com", context=b"users.email"), timeout=60)
    read = crypto_pb2.DecryptRequest(ciphertext=sealed.ciphertext, context=b"users.email")
    print("before:", crypto.Decrypt(read, timeout=60).plaintext.decode())

    [case] = erasure.Erase(erasure_pb2.EraseRequest(
        requests=[erasure_pb2.ErasureRequest(subject=subject)]), timeout=60).cases
    while case.state in (case.ACCEPTED, case.RUNNING, case.WAITING_RETRY):
        [case] = erasure.GetCases(erasure_pb2.GetCasesRequest(
            cases=[case.case], wait_millis=30_000), timeout=60).cases
    if case.state != case.VERIFIED:
        sys.exit(f"the case is {case_pb2.Case.State.Name(case.state)}: {case.obstacle.detail}")

    try:
        crypto.Decrypt(read, timeout=60)
    except grpc.RpcError as error:
        if reason_of(error) != "ERASED":
            raise
        print("after: erased")
