#include "keystore/cluster/read_group.h"

#include "keystore/key_prefetch.h"
#include "keystore/vault.h"

namespace keyshred::keystore {

absl::Status ReadGroup::Read(Vault& vault, const KeyRequest& request,
                             Body body) {
  Wanted own{request, body};
  return queue_.Run(own, [&](const std::vector<Wanted*>& group) {
    std::vector<KeyName> names;
    std::vector<KeyId> ids;
    for (const Wanted* one : group) {
      const KeyRequest& keys = one->request;
      names.insert(names.end(), keys.current.begin(), keys.current.end());
      ids.insert(ids.end(), keys.by_id.begin(), keys.by_id.end());
    }
    return vault.Read([&](Reader& reader) {
      PrefetchKeys(reader, {names, ids});
      for (const Wanted* one : group) one->body(reader);
      return absl::OkStatus();
    });
  });
}

}  // namespace keyshred::keystore
