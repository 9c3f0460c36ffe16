#include "shredder/restores/copy_catalog.h"

#include <algorithm>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/cases/coordinator.h"
#include "shredder/catalog/versions.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

struct CatalogEras {
  const Catalog* today = nullptr;
  // The one in force when the backup was taken, or else the first.
  const Catalog* then = nullptr;
  bool backup_predates_all = false;
};

absl::StatusOr<CatalogEras> LoadEras(Coordinator& coordinator,
                                     keystore::Reader& reader,
                                     absl::Time taken) {
  CatalogEras eras;
  KS_ASSIGN_OR_RETURN(eras.today, coordinator.LatestCatalog(reader));
  uint64_t version = eras.today->version;
  for (;; --version) {
    KS_ASSIGN_OR_RETURN(const CatalogFile file,
                        LoadCatalogFile(reader, version));
    eras.backup_predates_all = file.applied > taken;
    if (!eras.backup_predates_all || version == 1) break;
  }
  KS_ASSIGN_OR_RETURN(eras.then, coordinator.CatalogAt(reader, version));
  return eras;
}

// Reads no more than the first item.
absl::Status ProbeTarget(Store& store, const Target& target) {
  if (target.matches.empty()) return absl::OkStatus();
  bool seen = false;
  const absl::Status status = store.Scan({}, target, [&](const Sighting&) {
    seen = true;
    return absl::CancelledError();
  });
  return seen ? absl::OkStatus() : status;
}

bool IsSchemaMisfit(const absl::Status& status) {
  return absl::IsNotFound(status) || absl::IsFailedPrecondition(status);
}

// The table, index or pattern.
std::string PlaceOfTarget(const Target& target) {
  if (target.pattern) return target.pattern->text();
  const Setting* place = target.settings.Find("table");
  if (place == nullptr) place = target.settings.Find("index");
  return place == nullptr ? target.name : place->text;
}

// Fits the targets of one store.
class StoreFitter {
 public:
  StoreFitter(const CatalogEras& eras, const StoreSpec& spec,
              const SchemaChoices& choices, CopyCatalog& copy)
      : eras_(eras), spec_(spec), choices_(choices), copy_(copy) {}

  absl::Status Fit(const std::string& location) {
    KS_ASSIGN_OR_RETURN(today_, OpenStore(*eras_.today, spec_, location));
    const StoreSpec* old_spec = eras_.then->FindStore(spec_.name);
    if (old_spec != nullptr && old_spec->kind == spec_.kind) {
      KS_ASSIGN_OR_RETURN(then_, OpenStore(*eras_.then, *old_spec, location));
    }
    for (const Target* target : TargetsOf(*eras_.today, spec_)) {
      KS_RETURN_IF_ERROR(FitTarget(*target));
    }
    if (then_ != nullptr) {
      for (const Target* target : TargetsOf(*eras_.then, *old_spec)) {
        KS_RETURN_IF_ERROR(FitDroppedTarget(*target));
      }
    }
    if (fitted_ == 0 && !first_misfit_.ok()) {
      return Annotate(first_misfit_, "the copy has none of its targets");
    }
    return undecided_;
  }

 private:
  absl::Status FitTarget(const Target& target) {
    absl::Status status = ProbeTarget(*today_, target);
    if (status.ok() && !target.matches.empty()) ++fitted_;
    if (!IsSchemaMisfit(status)) return status;
    first_misfit_.Update(status);
    std::erase_if(copy_.catalog.targets,
                  [&](const Target& one) { return one.name == target.name; });
    const Target* old = eras_.then->FindTarget(target.name);
    if (then_ == nullptr || (old != nullptr && old->store != spec_.name)) {
      old = nullptr;
    }
    if (old != nullptr && ProbeTarget(*then_, *old).ok()) {
      Adopt(*old);
    } else if (absl::IsNotFound(status) &&
               (old == nullptr || eras_.backup_predates_all)) {
      copy_.absent_targets.push_back(target.name);
    } else {
      SkipOrAsk(
          target,
          absl::StrCat(
              "target '", target.name,
              "' does not fit the copy: ", status.message(),
              "; if the restore is complete and has no such data, pass "));
    }
    return absl::OkStatus();
  }

  // The copy may have a table that was dropped since. But the target may also
  // have been removed because it was wrong, so the operator decides.
  absl::Status FitDroppedTarget(const Target& old) {
    const auto is_same_place = [&](const std::string& place) {
      return absl::EqualsIgnoreCase(place, PlaceOfTarget(old));
    };
    if (eras_.today->FindTarget(old.name) != nullptr) return absl::OkStatus();
    for (const Target* target : TargetsOf(*eras_.today, spec_)) {
      if (is_same_place(PlaceOfTarget(*target))) return absl::OkStatus();
    }
    for (const auto& [table, reason] : spec_.ignore) {
      if (is_same_place(table)) return absl::OkStatus();
    }
    const absl::Status status = ProbeTarget(*then_, old);
    if (absl::IsNotFound(status)) return absl::OkStatus();
    if (!IsSchemaMisfit(status)) KS_RETURN_IF_ERROR(status);
    if (choices_.old_targets && !choices_.skip_targets.contains(old.name)) {
      Adopt(old);
    } else {
      ++fitted_;
      SkipOrAsk(old, absl::StrCat("the copy has target '", old.name,
                                  "' of catalog version ", eras_.then->version,
                                  ", which today's catalog lacks; pass "
                                  "--old-targets to erase there "
                                  "too, or "));
    }
    return absl::OkStatus();
  }

  void Adopt(const Target& old) {
    ++fitted_;
    copy_.catalog.targets.push_back(old);
    copy_.catalog.identities.insert(eras_.then->identities.begin(),
                                    eras_.then->identities.end());
  }

  void SkipOrAsk(const Target& target, const std::string& question) {
    if (choices_.skip_targets.contains(target.name)) {
      copy_.skipped_targets.push_back(target.name);
    } else {
      undecided_.Update(absl::FailedPreconditionError(
          absl::StrCat(question, "--skip-target ", target.name)));
    }
  }

  const CatalogEras& eras_;
  const StoreSpec& spec_;
  const SchemaChoices& choices_;
  CopyCatalog& copy_;
  std::unique_ptr<Store> today_;
  std::unique_ptr<Store> then_;
  int fitted_ = 0;
  absl::Status first_misfit_;
  absl::Status undecided_;
};

}  // namespace

absl::StatusOr<CopyCatalog> FitCatalogToCopy(Coordinator& coordinator,
                                             absl::Time taken,
                                             const Locations& locations,
                                             const SchemaChoices& choices) {
  CatalogEras eras;
  KS_RETURN_IF_ERROR(
      coordinator.vault().Read([&](keystore::Reader& reader) -> absl::Status {
        KS_ASSIGN_OR_RETURN(eras, LoadEras(coordinator, reader, taken));
        return absl::OkStatus();
      }));
  CopyCatalog copy{*eras.today};
  for (const auto& [name, location] : locations) {
    const StoreSpec* spec = eras.today->FindStore(name);
    if (spec == nullptr) {
      return absl::InvalidArgumentError(
          absl::StrCat("the catalog has no store '", name, "'",
                       Suggestion(name, NamesOf(eras.today->stores))));
    }
    const absl::Status status =
        StoreFitter(eras, *spec, choices, copy).Fit(location);
    KS_RETURN_IF_ERROR(Annotate(status, absl::StrCat("store '", name, "'")));
  }
  for (const std::string& name : choices.skip_targets) {
    const auto is_it = [&](const std::string& one) { return one == name; };
    if (std::none_of(copy.skipped_targets.begin(), copy.skipped_targets.end(),
                     is_it) &&
        std::none_of(copy.absent_targets.begin(), copy.absent_targets.end(),
                     is_it)) {
      return absl::InvalidArgumentError(
          absl::StrCat("cannot skip '", name,
                       "': only a target that does not fit the copy can be"));
    }
  }
  return copy;
}

}  // namespace keyshred::shredder
