#include "keystore/draft.h"

#include <google/protobuf/message_lite.h>

#include <algorithm>
#include <memory>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "keystore/tables.h"

namespace keyshred::keystore {
namespace {

constexpr absl::string_view kRecordVersion = "\x01";

std::string RecordBinding(absl::string_view key) {
  return absl::StrCat("KSR", kRecordVersion, key);
}

}  // namespace

absl::Status ParseRecord(absl::string_view value, Record& record) {
  if (record.ParseFromArray(value.data(), static_cast<int>(value.size()))) {
    return absl::OkStatus();
  }
  return Error(
      Reason::kTampered,
      absl::StrCat("a stored ", record.GetTypeName(), " cannot be read"));
}

absl::StatusOr<VaultKeys> VaultKeys::Load(Snapshot& snapshot,
                                          const Head& head) {
  NodeCache cache;
  KeyTree tree(snapshot, cache, head.root_key, head.fields.slots);
  KS_ASSIGN_OR_RETURN(auto record, tree.Read(ValueOf(tables::kRecordKeySlot)));
  KS_ASSIGN_OR_RETURN(auto naming, tree.Read(ValueOf(tables::kNamingKeySlot)));
  KS_ASSIGN_OR_RETURN(auto key_id, tree.Read(ValueOf(tables::kKeyIdKeySlot)));
  if (!record || !naming || !key_id) {
    return Error(Reason::kTampered, "the vault's own keys are missing");
  }
  return VaultKeys{*std::move(record), *std::move(naming), *std::move(key_id)};
}

Draft::Draft(Snapshot& snapshot, NodeCache& cache, const Head& head,
             const VaultKeys& keys, absl::Time now)
    : snapshot_(snapshot),
      cache_(cache),
      head_(head),
      keys_(keys),
      now_(now),
      tree_(snapshot, cache, head.root_key, head.fields.slots),
      state_{head.label.epoch, head.fields.slots, head.fields.ledger_size} {}

absl::StatusOr<std::string> Draft::OpenRecord(absl::string_view key,
                                              absl::string_view sealed) const {
  if (absl::StartsWith(sealed, kRecordVersion)) {
    auto value =
        crypto::Open(keys_.record_key, sealed.substr(1), RecordBinding(key));
    if (value.ok()) return value;
  }
  return Error(Reason::kTampered,
               absl::StrCat("the record at ", absl::BytesToHexString(key),
                            " in the vault's storage is damaged"));
}

absl::StatusOr<bool> Draft::Get(absl::string_view key, Record& record) {
  record.Clear();
  if (const auto changed = records_.find(key); changed != records_.end()) {
    const std::optional<std::string>& value = changed->second;
    if (!value) return false;
    KS_RETURN_IF_ERROR(ParseRecord(*value, record));
    return true;
  }
  KS_ASSIGN_OR_RETURN(const auto sealed, snapshot_.Get(key));
  if (!sealed) return false;
  KS_ASSIGN_OR_RETURN(const std::string value, OpenRecord(key, *sealed));
  KS_RETURN_IF_ERROR(ParseRecord(value, record));
  return true;
}

absl::Status Draft::Scan(absl::string_view prefix, absl::string_view after,
                         Visitor visit) {
  const std::string first =
      after < prefix ? std::string(prefix) : std::string(after) + '\0';
  auto changed = records_.lower_bound(first);
  bool more = true;
  // Visits the draft's own records up to and including `last`, or all of them.
  const auto visit_changed =
      [&](std::optional<absl::string_view> last) -> absl::Status {
    for (; more && changed != records_.end() &&
           absl::StartsWith(changed->first, prefix) &&
           (!last || changed->first <= *last);
         ++changed) {
      const std::optional<std::string>& value = changed->second;
      if (!value) continue;
      KS_ASSIGN_OR_RETURN(more, visit(changed->first, *value));
    }
    return absl::OkStatus();
  };
  KS_RETURN_IF_ERROR(snapshot_.Scan(
      first,
      [&](absl::string_view key,
          absl::string_view sealed) -> absl::StatusOr<bool> {
        if (!absl::StartsWith(key, prefix)) return false;
        KS_RETURN_IF_ERROR(visit_changed(key));
        if (!more || records_.contains(key)) return more;
        KS_ASSIGN_OR_RETURN(const std::string value, OpenRecord(key, sealed));
        KS_ASSIGN_OR_RETURN(more, visit(key, value));
        return more;
      }));
  return visit_changed(std::nullopt);
}

void Draft::PrefetchSlots(absl::FunctionRef<std::vector<Slot>()> list) {
  snapshot_.Prefetch([&] {
    std::set<std::string> nodes;
    for (const Slot slot : list()) {
      if (ValueOf(slot) >= head_.fields.slots) continue;
      for (NodeAddress node = NodeAddress::Root(head_.fields.slots);;
           node = node.Child(node.EntryFor(ValueOf(slot)))) {
        nodes.insert(node.StorageKey());
        if (node.level == 0) break;
      }
    }
    return std::vector<std::string>(nodes.begin(), nodes.end());
  });
}

absl::StatusOr<std::optional<crypto::Key>> Draft::ReadSlot(Slot slot) {
  const auto changed = slot_changes_.find(ValueOf(slot));
  if (changed == slot_changes_.end()) return tree_.Read(ValueOf(slot));
  const std::optional<crypto::Key>& key = changed->second;
  if (!key) return std::nullopt;
  return key->Clone();
}

template <typename Map>
void Draft::Change(Map& map, const typename Map::key_type& key,
                   typename Map::mapped_type value) {
  const auto [entry, added] = map.try_emplace(key);
  if (added) {
    undo_.emplace_back([&map, at = entry] { map.erase(at); });
  } else {
    auto earlier =
        std::make_shared<typename Map::mapped_type>(std::move(entry->second));
    undo_.emplace_back(
        [at = entry, earlier] { at->second = std::move(*earlier); });
  }
  entry->second = std::move(value);
}

void Draft::Put(absl::string_view key, const Record& record) {
  Change(records_, std::string(key), record.SerializeAsString());
}

void Draft::Delete(absl::string_view key) {
  Change(records_, std::string(key), std::nullopt);
}

Slot Draft::AddSlot(crypto::Key key) {
  Change(slot_changes_, state_.slots, std::move(key));
  return Slot{state_.slots++};
}

void Draft::ClearSlot(Slot slot) {
  // A record whose slot field was never set must not cost the vault its keys.
  if (slot <= tables::kSigningKeySlot || ValueOf(slot) >= state_.slots) return;
  Change(slot_changes_, ValueOf(slot), std::nullopt);
}

void Draft::BeginEpoch(Epoch epoch, crypto::Key key) {
  state_.epoch = epoch;
  epoch_keys_.insert_or_assign(epoch, std::move(key));
}

absl::Status Draft::Try(absl::FunctionRef<absl::Status(Draft&)> body) {
  const State state = state_;
  const size_t revoked = revoked_.size();
  absl::Status status = body(*this);
  if (!status.ok()) {
    for (auto step = undo_.rbegin(); step != undo_.rend(); ++step) (*step)();
    state_ = state;
    revoked_.resize(revoked);
  }
  undo_.clear();
  return status;
}

bool Draft::HasChanges() const {
  return !records_.empty() || !slot_changes_.empty() || !revoked_.empty() ||
         state_.revokes_everything || state_.epoch != head_.label.epoch;
}

absl::StatusOr<Commit> Draft::Seal(const crypto::Key& epoch_key,
                                   bool always_marked) && {
  Batch batch = std::move(records_);
  for (auto& [key, value] : batch) {
    if (!value) continue;
    value = absl::StrCat(kRecordVersion, crypto::Seal(keys_.record_key, *value,
                                                      RecordBinding(key)));
  }
  PrefetchSlots([&] {
    std::vector<Slot> changed;
    for (const auto& [slot, key] : slot_changes_) {
      // New slots hang from the path of the last old one.
      changed.push_back(Slot{std::min(slot, head_.fields.slots - 1)});
      if (slot >= head_.fields.slots) break;
    }
    return changed;
  });
  KS_ASSIGN_OR_RETURN(crypto::Key root_key,
                      tree_.Write(slot_changes_, state_.slots, batch));
  Head head{
      .label = {.vault = head_.label.vault,
                .epoch = state_.epoch,
                .position = {head_.label.position.number + 1}},
      .fields = {.instance = head_.fields.instance,
                 .previous = head_.label.position.hash,
                 .earlier_mark = head_.Mark(),
                 .needs_mark = always_marked ||
                               state_.ledger_size != head_.fields.ledger_size,
                 .slots = state_.slots,
                 .ledger_size = state_.ledger_size},
      .root_key = std::move(root_key)};
  std::optional<crypto::Key> new_epoch_key;
  if (state_.epoch != head_.label.epoch) {
    new_epoch_key = std::move(epoch_keys_.at(state_.epoch));
  }
  std::string sealed =
      SealHead(head, new_epoch_key ? *new_epoch_key : epoch_key);
  KS_ASSIGN_OR_RETURN(head.label, ParseHeadLabel(sealed));
  batch[std::string(tables::kHead)] = std::move(sealed);
  const bool clears_slots =
      std::any_of(slot_changes_.begin(), slot_changes_.end(),
                  [](const auto& change) { return !change.second; });
  return Commit{std::move(batch),          std::move(head),
                std::move(new_epoch_key),  std::move(revoked_),
                state_.revokes_everything, clears_slots};
}

}  // namespace keyshred::keystore
