#include "shredder/stores/s3/s3_search.h"

#include <algorithm>
#include <set>
#include <utility>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxS3KeyBytes = 1024;

// MinIO refuses a prefix with an empty, "." or ".." segment, and one that is
// longer than a file name. Returns how much of `text` comes before that.
size_t ListableLength(const std::string& text) {
  constexpr size_t kMaxSegmentBytes = 255;
  for (size_t start = 0; start < text.size();) {
    const size_t end = std::min(text.find_first_of("/\\", start), text.size());
    if (text.find_first_not_of(". \t\n\v\f\r", start) >= end ||
        end - start > kMaxSegmentBytes) {
      return start;
    }
    start = end + 1;
  }
  return text.size();
}

// Sorted, and none is inside another.
std::vector<Pattern::Place> ListablePlaces(const Pattern& pattern,
                                           Tasks tasks) {
  std::set<std::pair<std::string, bool>> all;
  for (const Pattern::Place& place : PlacesOf(pattern, tasks)) {
    // No key is that long, or anything but UTF-8.
    if (place.text.size() > kMaxS3KeyBytes || !IsUtf8(place.text)) continue;
    const size_t length = ListableLength(place.text);
    all.emplace(place.text.substr(0, length),
                place.exact && length == place.text.size());
  }
  std::vector<Pattern::Place> places;
  for (const auto& [text, exact] : all) {
    if (places.empty() || places.back().exact ||
        !absl::StartsWith(text, places.back().text)) {
      places.push_back({text, exact});
    }
  }
  return places;
}

bool IsLocked(const S3Protection& protection) {
  return protection.legal_hold || protection.locked_until;
}

Remainder LockRemainder(const S3Protection& protection) {
  // A hold has no date at which the erasure could go on by itself.
  if (protection.legal_hold) {
    return {.why = Remainder::kLocked,
            .count = 1,
            .blocks = true,
            .detail = "under an S3 legal hold"};
  }
  return {.why = Remainder::kLocked,
          .count = 1,
          .detail = "under an S3 object lock",
          .first_end = protection.locked_until,
          .last_end = protection.locked_until};
}

}  // namespace

S3Search::S3Search(const Call& call, const Catalog& catalog,
                   const Target& target, Tasks tasks, S3Bucket& bucket,
                   bool protectable)
    : call_(call),
      pattern_(*target.pattern),
      tasks_(tasks),
      claims_(call, catalog, target, tasks),
      bucket_(bucket),
      protectable_(protectable) {}

// Deleting the marker above a version that stays would bring the object back.
// So a marker shares its key's protection, and is held until all of the key's
// versions were seen.
absl::Status S3Search::Protect(const std::string& next_key,
                               std::vector<Hit>& hits) {
  std::vector<S3Entry> versions;
  for (const Hit& hit : hits) {
    if (hit.entry.kind == S3Entry::kVersion) versions.push_back(hit.entry);
  }
  KS_ASSIGN_OR_RETURN(const auto protections,
                      bucket_.Protections(call_, versions));
  auto protection = protections.begin();
  std::vector<Hit> markers = std::exchange(held_markers_, {});
  for (Hit& hit : std::exchange(hits, {})) {
    if (hit.entry.kind == S3Entry::kDeleteMarker) {
      markers.push_back(std::move(hit));
      continue;
    }
    if (hit.entry.kind == S3Entry::kVersion) {
      hit.protection = *protection++;
      S3Protection& all = protected_keys_[hit.entry.key];
      all.locked_until =
          std::max(all.locked_until, hit.protection.locked_until);
      all.legal_hold |= hit.protection.legal_hold;
      all.replicating |= hit.protection.replicating;
    }
    hits.push_back(std::move(hit));
  }
  for (Hit& marker : markers) {
    marker.protection = protected_keys_[marker.entry.key];
    (marker.entry.key == next_key ? held_markers_ : hits)
        .push_back(std::move(marker));
  }
  std::erase_if(protected_keys_,
                [&](const auto& key) { return key.first != next_key; });
  return absl::OkStatus();
}

absl::Status S3Search::Walk(HitVisitor visit) {
  const auto visit_page = [&](S3Page& page) {
    std::vector<Hit> hits;
    for (S3Entry& entry : page.entries) {
      std::vector<Claim> claims = claims_.OfName(pattern_, entry.key);
      if (!claims.empty())
        hits.push_back({std::move(entry), std::move(claims)});
    }
    if (protectable_) KS_RETURN_IF_ERROR(Protect(page.next_key, hits));
    return visit(hits);
  };
  // Uploads first: one that completes meanwhile is then listed as a version.
  KS_RETURN_IF_ERROR(bucket_.ListUploads(
      call_,
      [&](const std::string& key) {
        return !claims_.OfName(pattern_, key).empty();
      },
      visit_page));
  return bucket_.ListVersions(call_, ListablePlaces(pattern_, tasks_),
                              visit_page);
}

absl::Status S3Search::Count(Outcomes& outcomes) {
  return Walk([&](std::vector<Hit>& hits) {
    for (const Hit& hit : hits) {
      for (const Claim& claim : hit.claims) {
        Outcome& outcome = outcomes[claim.task];
        if (!claims_.Count(claim, outcomes)) continue;
        if (IsLocked(hit.protection)) {
          --outcome.due;
          outcome.Add(LockRemainder(hit.protection));
        } else if (hit.protection.replicating) {
          outcome.waiting =
              "a replica bucket has not yet received all of the subject's "
              "objects, and could get one after its own re-read";
        }
      }
    }
    return absl::OkStatus();
  });
}

absl::Status S3Search::Remove(Outcomes& outcomes) {
  // A refused key must not keep the subject's others.
  const Outcomes before = outcomes;
  return Walk([&](std::vector<Hit>& hits) -> absl::Status {
    std::vector<S3Entry> entries;
    std::vector<Owners> owners;
    for (Hit& hit : hits) {
      Owners its = OwnersAmong(hit.claims, before);
      if (its.empty() || IsLocked(hit.protection) ||
          hit.protection.replicating) {
        continue;
      }
      entries.push_back(std::move(hit.entry));
      owners.push_back(std::move(its));
    }
    KS_ASSIGN_OR_RETURN(const auto statuses, bucket_.Delete(call_, entries));
    for (size_t i = 0; i < entries.size(); ++i) {
      NoteDeletion(owners[i], statuses[i], outcomes);
    }
    return absl::OkStatus();
  });
}

absl::Status S3Search::Read(ItemVisitor visit) {
  const Outcomes outcomes(tasks_.size());
  return Walk([&](std::vector<Hit>& hits) {
    for (const Hit& hit : hits) {
      const S3Entry& entry = hit.entry;
      if (entry.kind != S3Entry::kVersion ||
          OwnersAmong(hit.claims, outcomes).empty()) {
        continue;
      }
      KS_RETURN_IF_ERROR(
          visit({.name = entry.latest ? entry.key
                                      : absl::StrCat(entry.key, "@", entry.id),
                 .content = bucket_.Content(call_, entry)}));
    }
    return absl::OkStatus();
  });
}

}  // namespace keyshred::shredder
