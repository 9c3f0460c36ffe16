#include "server/paging.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "base/status.h"
#include "crypto/aead.h"
#include "crypto/hash.h"

namespace keyshred::server {
namespace {

constexpr int32_t kDefaultPageSize = 100;
constexpr int32_t kMaxPageSize = 1000;
// Bounds one call's work when a filter leaves most records out.
constexpr size_t kMaxRecordsScannedForPage = 50'000;

crypto::Key PageTokenKey(const Call& call) {
  return crypto::DeriveKey(call.backend().vault.naming_key(),
                           "keyshred page token 1");
}

}  // namespace

absl::StatusOr<Page> ParsePage(const Call& call, absl::string_view list,
                               int32_t page_size,
                               absl::string_view page_token) {
  if (page_size < 0) {
    return absl::InvalidArgumentError("page_size must not be negative");
  }
  Page page;
  page.size =
      page_size == 0 ? kDefaultPageSize : std::min(page_size, kMaxPageSize);
  if (page_token.empty()) return page;
  std::string sealed;
  absl::WebSafeBase64Unescape(page_token, &sealed);
  auto after = crypto::Open(PageTokenKey(call), sealed, list);
  if (!after.ok()) {
    return absl::InvalidArgumentError("page_token is not from this list");
  }
  page.after = *std::move(after);
  return page;
}

std::string NextPageToken(const Call& call, absl::string_view list,
                          absl::string_view after) {
  if (after.empty()) return "";
  return absl::WebSafeBase64Escape(
      crypto::Seal(PageTokenKey(call), after, list));
}

absl::StatusOr<std::string> ScanPage(const Call& call, keystore::Reader& reader,
                                     absl::string_view prefix,
                                     int32_t page_size,
                                     absl::string_view page_token,
                                     keystore::Visitor add) {
  KS_ASSIGN_OR_RETURN(const Page page,
                      ParsePage(call, prefix, page_size, page_token));
  size_t added = 0;
  size_t scanned = 0;
  std::string last;
  bool more = false;
  KS_RETURN_IF_ERROR(reader.Scan(
      prefix, page.after,
      [&](absl::string_view key,
          absl::string_view value) -> absl::StatusOr<bool> {
        more = added == page.size || scanned++ == kMaxRecordsScannedForPage;
        if (more) return false;
        KS_ASSIGN_OR_RETURN(const bool taken, add(key, value));
        added += taken ? 1 : 0;
        last.assign(key.data(), key.size());
        return true;
      }));
  return NextPageToken(call, prefix, more ? last : "");
}

}  // namespace keyshred::server
