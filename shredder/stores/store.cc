#include "shredder/stores/store.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/time/clock.h"
#include "base/status.h"
#include "keystore/names.h"

namespace keyshred::shredder {
namespace {

absl::Status CannotBeListed() {
  return absl::UnimplementedError("this kind of store cannot be listed");
}

}  // namespace

bool IsRetryable(const absl::Status& status) {
  return absl::IsUnavailable(status) || absl::IsDeadlineExceeded(status) ||
         absl::IsAborted(status) || absl::IsResourceExhausted(status) ||
         absl::IsCancelled(status);
}

absl::Status Call::Continue() const {
  if (cancelled != nullptr && cancelled->load()) {
    return absl::CancelledError("the call was cancelled");
  }
  if (deadline != absl::InfiniteFuture() && absl::Now() > deadline) {
    return absl::DeadlineExceededError("the store did not answer in time");
  }
  return may_go_on ? may_go_on() : absl::OkStatus();
}

const std::string& TenantOf(const Identifiers& ids) {
  static const auto* const kDefault = new std::string(keystore::kDefaultTenant);
  const std::set<std::string>& tenants = ValuesOf(ids, kTenantIdentity);
  return tenants.empty() ? *kDefault : *tenants.begin();
}

std::string YamlText(absl::string_view text) {
  const bool is_word = std::all_of(text.begin(), text.end(), [](char c) {
    return absl::ascii_isalnum(c) || c == '_' || c == '.';
  });
  if (is_word && !text.empty() && !absl::EqualsIgnoreCase(text, "null")) {
    return std::string(text);
  }
  return absl::StrCat("\"",
                      absl::StrReplaceAll(absl::Utf8SafeCHexEscape(text),
                                          {{"\\\\", "\\\\"}, {"\\'", "'"}}),
                      "\"");
}

std::string DraftName(absl::string_view text) {
  std::string name;
  for (size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    if (i > 0 && absl::ascii_isupper(c) && absl::ascii_islower(text[i - 1])) {
      name += '_';
    }
    name += absl::ascii_isalnum(c) ? absl::ascii_tolower(c) : '_';
  }
  constexpr size_t kRoomForSuffix = 8;
  name = name.substr(0, keystore::kMaxLabelBytes - kRoomForSuffix);
  return name == "null" ? "null_" : name;
}

void Outcome::Add(const Remainder& remainder) {
  for (Remainder& same : remains) {
    if (same.why != remainder.why || same.blocks != remainder.blocks ||
        same.anonymized != remainder.anonymized ||
        same.detail != remainder.detail ||
        same.last_end.has_value() != remainder.last_end.has_value()) {
      continue;
    }
    same.count += remainder.count;
    same.first_end = std::min(same.first_end, remainder.first_end);
    same.last_end = std::max(same.last_end, remainder.last_end);
    return;
  }
  remains.push_back(remainder);
}

absl::StatusOr<Outcomes> Store::Verify(const Call& call, const Target& target,
                                       Tasks tasks) {
  return Find(call, target, tasks);
}

absl::StatusOr<std::vector<Outcomes>> Store::EraseTogether(
    const Call& call, absl::Span<const Work> group) {
  std::vector<Outcomes> all;
  for (const Work& work : group) {
    KS_ASSIGN_OR_RETURN(all.emplace_back(),
                        Erase(call, *work.target, work.tasks));
  }
  return all;
}

absl::StatusOr<std::vector<Outcomes>> Store::Preview(
    const Call& call, absl::Span<const Work> all) {
  std::vector<Outcomes> outcomes;
  for (const Work& work : all) {
    KS_ASSIGN_OR_RETURN(outcomes.emplace_back(),
                        Find(call, *work.target, work.tasks));
  }
  return outcomes;
}

absl::StatusOr<std::vector<Precedence>> Store::Order(const Call&) {
  return std::vector<Precedence>();
}

absl::Status Store::Scan(const Call&, const Target&, SightingVisitor) {
  return CannotBeListed();
}

absl::Status Store::ScanYielding(const Call& call, const Target& target,
                                 const std::string&,
                                 const std::set<std::string>&,
                                 SightingVisitor visit) {
  return Scan(call, target, visit);
}

absl::Status Store::Read(const Call&, const Target&, const Task&, ItemVisitor) {
  return CannotBeListed();
}

absl::StatusOr<std::string> Store::Discover(const Call&, absl::string_view) {
  return CannotBeListed();
}

}  // namespace keyshred::shredder
