#include "keystore/scan.h"

#include <cstring>
#include <deque>
#include <map>
#include <set>
#include <utility>

#include "absl/container/flat_hash_map.h"
#include "absl/strings/match.h"
#include "base/status.h"
#include "keystore/epoch_keys.h"
#include "keystore/finality.h"
#include "keystore/subject_keys.h"
#include "keystore/tables.h"
#include "keystore/tree_node.h"

namespace keyshred::keystore {
namespace {

// Visits each run of `size` bytes that starts with `magic`, and counts them.
template <typename Visit>
uint64_t FindInBytes(absl::string_view bytes, absl::string_view magic,
                     size_t size, Visit visit) {
  uint64_t count = 0;
  while (const auto* const found = static_cast<const char*>(
             memmem(bytes.data(), bytes.size(), magic.data(), magic.size()))) {
    bytes.remove_prefix(found - bytes.data());
    if (bytes.size() < size) break;
    visit(bytes.substr(0, size));
    ++count;
    bytes.remove_prefix(1);
  }
  return count;
}

class CopyScanner {
 public:
  CopyScanner(const CustodyState& custody, Draft& today)
      : custody_(custody), today_(today) {}

  void AddCopy(absl::string_view bytes) {
    report_.heads_found +=
        FindInBytes(bytes, kHeadMagic, kSealedHeadSize,
                    [&](absl::string_view head) { AddHead(head, true); });
    report_.nodes_found.push_back(
        FindInBytes(bytes, kNodeMagic, kSealedNodeSize,
                    [&](absl::string_view node) { AddNode(node, true); }));
  }

  // An attacker has today's storage too. It holds no destroyed key itself, but
  // its keys would open old nodes if a write ever failed to replace them.
  absl::Status AddToday(Snapshot& snapshot) {
    return ScanTree(snapshot,
                    [&](absl::string_view key, absl::string_view value) {
                      if (key == tables::kHead) {
                        AddHead(todays_.emplace_back(value), false);
                      } else if (value.size() == kSealedNodeSize) {
                        AddNode(todays_.emplace_back(value), false);
                      }
                    });
  }

  absl::StatusOr<ScanReport> Run() && {
    for (const auto& [epoch, heads] : heads_) {
      // Every chain, not only the one that the vault would choose.
      for (const Chain& chain : custody_.chains) {
        if (chain.oldest > epoch) break;
        const absl::StatusOr<crypto::Key> key = FollowChain(chain, epoch);
        if (key.ok()) KS_RETURN_IF_ERROR(TryOnHeads(*key, heads));
      }
    }
    for (const uint64_t slot : recovered_) {
      KS_RETURN_IF_ERROR(Describe(Slot{slot}));
    }
    return std::move(report_);
  }

 private:
  struct Found {
    absl::string_view sealed;
    bool in_copy = false;
    bool opened = false;
  };

  void AddHead(absl::string_view sealed, bool in_copy) {
    const absl::StatusOr<HeadLabel> label = ParseHeadLabel(sealed);
    if (label.ok() && label->vault == custody_.vault &&
        label->epoch <= custody_.reserved) {
      heads_[label->epoch].push_back({sealed, in_copy});
    }
  }

  void AddNode(absl::string_view sealed, bool in_copy) {
    nodes_[NodeLabel::Of(sealed).key_tag].push_back({sealed, in_copy});
  }

  absl::Status TryOnHeads(const crypto::Key& key,
                          const std::vector<Found>& heads) {
    for (const Found& found : heads) {
      const absl::StatusOr<Head> head = OpenHead(found.sealed, key);
      if (!head.ok()) continue;
      if (found.in_copy) ++report_.heads_opened;
      KS_RETURN_IF_ERROR(TryOnNodes(head->root_key));
    }
    return absl::OkStatus();
  }

  absl::Status TryOnNodes(const crypto::Key& key) {
    const auto tagged = nodes_.find(NodeLabel::TagOf(key));
    if (tagged == nodes_.end()) return absl::OkStatus();
    for (Found& found : tagged->second) {
      if (found.opened) continue;
      const NodeAddress address = NodeLabel::Of(found.sealed).address;
      const auto node = TreeNode::Open(address, key, found.sealed);
      if (!node.ok()) continue;
      found.opened = true;
      if (found.in_copy) ++report_.nodes_opened;
      if (address.level > 0 || found.in_copy) {
        KS_RETURN_IF_ERROR(Follow(address, *node));
      }
    }
    return absl::OkStatus();
  }

  absl::Status Follow(const NodeAddress& address, const TreeNode& node) {
    for (size_t entry = 0; entry < kTreeWidth; ++entry) {
      const std::optional<crypto::Key> key = node.Get(entry);
      if (!key) continue;
      if (address.level > 0) {
        KS_RETURN_IF_ERROR(TryOnNodes(*key));
        continue;
      }
      const uint64_t slot = address.Child(entry).index;
      // A copy can be newer than the state that it is checked against.
      if (slot >= today_.slots()) break;
      KS_ASSIGN_OR_RETURN(const auto kept, today_.ReadSlot(Slot{slot}));
      if (!kept) recovered_.insert(slot);
    }
    return absl::OkStatus();
  }

  absl::Status Describe(Slot slot) {
    RecoveredKey& key = report_.recovered.emplace_back(RecoveredKey{slot});
    KS_ASSIGN_OR_RETURN(const auto owner, OwnerOfSlot(today_, slot));
    if (!owner) return absl::OkStatus();
    key.id = owner->id;
    KS_ASSIGN_OR_RETURN(const auto finality,
                        FinalityOf(today_, Epoch{owner->record.end_epoch()}));
    key.reported_final = finality.has_value();
    return absl::OkStatus();
  }

  const CustodyState& custody_;
  Draft& today_;
  std::deque<std::string> todays_;  // A scan's views do not last.
  std::map<Epoch, std::vector<Found>> heads_;
  absl::flat_hash_map<uint32_t, std::vector<Found>> nodes_;
  std::set<uint64_t> recovered_;
  ScanReport report_;
};

}  // namespace

absl::Status ScanTree(
    Snapshot& snapshot,
    absl::FunctionRef<void(absl::string_view key, absl::string_view value)>
        visit) {
  return snapshot.Scan("", [&](absl::string_view key, absl::string_view value) {
    const bool in_tree =
        key == tables::kHead || absl::StartsWith(key, tables::kNodes);
    if (in_tree) visit(key, value);
    return in_tree;
  });
}

absl::StatusOr<ScanReport> ScanCopies(
    absl::Span<const absl::string_view> copies, const CustodyState& custody,
    Snapshot& snapshot, Draft& today) {
  CopyScanner scanner(custody, today);
  for (const absl::string_view copy : copies) scanner.AddCopy(copy);
  KS_RETURN_IF_ERROR(scanner.AddToday(snapshot));
  return std::move(scanner).Run();
}

}  // namespace keyshred::keystore
