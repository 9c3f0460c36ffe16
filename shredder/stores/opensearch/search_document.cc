#include "shredder/stores/opensearch/search_document.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "absl/strings/str_cat.h"
#include "absl/strings/strip.h"
#include "shredder/stores/opensearch/search_query.h"
#include "shredder/stores/tally.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMostRowsInDocument = 1'000'000;

std::string ScalarText(const Json& value) {
  if (value.is_string()) return value.get<std::string>();
  // Some languages write every number as 5.0.
  if (value.is_number_float()) {
    const auto number = value.get<double>();
    if (std::abs(number) < 0x1p53 && number == std::trunc(number)) {
      return absl::StrCat(static_cast<int64_t>(number));
    }
  }
  return JsonText(value);
}

// Adds the values at a dotted path, which may pass through arrays and through
// keys with dots in them. Returns whether the path is there, if only as null.
bool CollectValues(const Json& node, absl::string_view path,
                   std::set<std::string>& values) {
  bool present = false;
  if (node.is_array()) {
    for (const Json& one : node) present |= CollectValues(one, path, values);
  } else if (node.is_object()) {
    for (const auto& [key, child] : node.items()) {
      absl::string_view rest = path;
      if (!path.empty() && absl::ConsumePrefix(&rest, key) &&
          (rest.empty() || absl::ConsumePrefix(&rest, "."))) {
        present |= CollectValues(child, rest, values);
      }
    }
  } else if (path.empty()) {
    if (!node.is_null()) values.insert(ScalarText(node));
    present = true;
  }
  return present;
}

}  // namespace

absl::StatusOr<SearchDocument> SearchDocument::Of(const Catalog& catalog,
                                                  const Target& target,
                                                  const Json& hit) {
  SearchDocument document(catalog, target);
  document.id_ = TextAt(hit, {"_id"});
  document.values_[kDocumentIdField] = {document.id_};
  const Json& indexed = At(hit, {"matched_queries"});
  for (const std::string& field : FieldsInSource(target)) {
    std::set<std::string> values;
    if (!CollectValues(At(hit, {"_source"}), field, values) &&
        (!hit.contains("_source") ||
         std::find(indexed.begin(), indexed.end(), field) != indexed.end())) {
      return absl::FailedPreconditionError(absl::StrCat(
          "'", field,
          "' is indexed, but has no value in _source to confirm a match with; "
          "name the field as documents spell it"));
    }
    if (values.empty()) continue;
    document.rows_ *= values.size();
    if (document.rows_ > kMostRowsInDocument) {
      return absl::OutOfRangeError(
          "a document holds more than a million combinations of identifiers");
    }
    document.values_[field].assign(values.begin(), values.end());
  }
  return document;
}

void SearchDocument::ForEachRow(
    absl::FunctionRef<void(FieldReader)> visit) const {
  for (size_t row = 0; row < rows_; ++row) {
    visit([&](const std::string& wanted) -> std::optional<absl::string_view> {
      size_t digits = row;
      for (const auto& [field, values] : values_) {
        if (field == wanted) return values[digits % values.size()];
        digits /= values.size();
      }
      return std::nullopt;
    });
  }
}

Sighting SearchDocument::AllIdentifiers() const {
  Sighting sighting;
  ForEachRow([&](FieldReader fields) {
    SightFields(catalog_, target_, fields, sighting);
  });
  return sighting;
}

std::vector<Claim> SearchDocument::ClaimsIn(const Claims& claims,
                                            Tasks tasks) const {
  if (target_.pattern) return claims.OfName(*target_.pattern, id_);
  std::vector<Claim> all;
  ForEachRow([&](FieldReader fields) {
    for (const Claim& claim : claims.OfFields(fields)) {
      const auto same = std::find_if(all.begin(), all.end(), [&](auto& other) {
        return other.task == claim.task;
      });
      if (same == all.end()) {
        all.push_back(claim);
      } else if (same->kind != claim.kind) {
        same->kind = Claim::kShared;
      }
    }
  });
  if (rows_ == 1 || all.empty()) return all;
  for (const auto& [identity, values] : AllIdentifiers().matched) {
    for (Claim& claim : all) {
      const auto& own = ValuesOf(*tasks[claim.task].ids, identity);
      if (claim.kind == Claim::kOwn && values.size() > 1 &&
          !std::includes(own.begin(), own.end(), values.begin(),
                         values.end())) {
        claim.kind = Claim::kShared;
      }
    }
  }
  return all;
}

absl::Status SearchDocument::Sight(SightingVisitor visit) const {
  return target_.pattern ? SightName(*target_.pattern, id_, visit)
                         : visit(AllIdentifiers());
}

Identifiers SearchDocument::Yields() const {
  return target_.yields.empty() ? Identifiers() : AllIdentifiers().yielded;
}

}  // namespace keyshred::shredder
