#!/bin/sh
# erase_one.sh SUBJECT: encrypts for a subject, and then erases them, with
# grpcurl and jq. It needs KEYSHRED_ADDRESS, KEYSHRED_CA and KEYSHRED_TOKEN, and
# no .proto file, since the server describes itself.
set -eu

# call METHOD [JQ ARGUMENTS] FILTER sends what jq builds. Bytes are in base64.
call() {
  method=$1
  shift
  # shellcheck disable=SC2016  # grpcurl expands the token, so `ps` never shows it.
  jq -n "$@" | grpcurl -cacert "$KEYSHRED_CA" -max-time 60 -d @ \
    -expand-headers -H 'authorization: Bearer ${KEYSHRED_TOKEN}' \
    "$KEYSHRED_ADDRESS" "keyshred.v1.$method"
}

sealed=$(call Crypto/Encrypt --arg id "$1" \
  '{subject: {id: $id}, plaintext: ("ada@example.com" | @base64)}')
opened=$(call Crypto/Decrypt --argjson sealed "$sealed" '$sealed')
printf %s "$opened" | jq -r '"before: " + (.plaintext | @base64d)'

reply=$(call Erasure/Erase --arg id "$1" '{requests: [{subject: {id: $id}}]}')
while :; do
  state=$(printf %s "$reply" | jq -r '.cases[0].state')
  case $state in
    VERIFIED) break ;;
    ACCEPTED | RUNNING | WAITING_RETRY) ;;
    *) echo "the case is $state" >&2; exit 1 ;;
  esac
  reply=$(call Erasure/GetCases --argjson reply "$reply" \
    '{cases: [$reply.cases[0].case], wait_millis: 30000}')
done

call Crypto/Decrypt --argjson sealed "$sealed" '$sealed' 2>&1 | grep -q ERASED
echo "after: erased"
