// Sending e-mail, on libcurl.

#ifndef KEYSHRED_SHREDDER_STORES_NET_MAIL_H_
#define KEYSHRED_SHREDDER_STORES_NET_MAIL_H_

#include <set>
#include <string>

#include "shredder/stores/registry.h"

namespace keyshred::shredder {

// Whether it is one plain e-mail address, which cannot add to a mail's headers.
bool IsMailAddress(absl::string_view text);

// Sends plain text through the SMTP server at the context's location, from the
// address in its key "from". OK once the server has taken it for all of `to`.
// `subject` goes into a header as it is, so it must not hold users' text.
absl::Status SendMail(const StoreContext& context,
                      const std::set<std::string>& to,
                      const std::string& subject, const std::string& text);

}  // namespace keyshred::shredder

#endif  // KEYSHRED_SHREDDER_STORES_NET_MAIL_H_
