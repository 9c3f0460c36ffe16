// The options that name one subject in a request.

#ifndef KEYSHRED_CLI_SUBJECT_FLAGS_H_
#define KEYSHRED_CLI_SUBJECT_FLAGS_H_

#include "cli/flags.h"
#include "keyshred/v1/common.pb.h"

namespace keyshred::cli {

// --subject, --kind and --tenant. The result is the first.
inline Flag& DeclareSubject(Flags& flags, v1::Subject& subject) {
  Flag& id = flags.Subject(*subject.mutable_id());
  flags.Kind(*subject.mutable_kind());
  flags.Tenant(*subject.mutable_tenant());
  return id;
}

}  // namespace keyshred::cli

#endif  // KEYSHRED_CLI_SUBJECT_FLAGS_H_
