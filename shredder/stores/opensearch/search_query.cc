#include "shredder/stores/opensearch/search_query.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_cat.h"
#include "shredder/stores/tally.h"

namespace keyshred::shredder {
namespace {

// Below the servers' default limits of 65,536 terms, 1,024 clauses and 1,000
// characters in an expression. A larger batch reads the index whole.
constexpr size_t kMostQueryTerms = 60'000;
constexpr size_t kMostQueryExpressions = 400;
constexpr size_t kMostExpressionCharacters = 64;
// With less, the spaces around an address could hide it.
constexpr int64_t kLeastIgnoreAboveForSpellings = 256;

// The field by which a match is searched, and the tasks' values for it.
struct Lead {
  std::string field;
  Normalize normalize = Normalize::kExact;
  std::set<std::string> values;
};

Lead LeadOf(const Catalog& catalog, const Match& match, Tasks tasks) {
  const Binding& binding = *std::find_if(
      match.begin(), match.end(),
      [](const Binding& one) { return one.identity != kTenantIdentity; });
  Lead lead{
      binding.fields[0],
      catalog.identities.at(IdentityParts(binding.identity)[0]).normalize};
  for (const Task& task : tasks) {
    for (const std::string& value : ValuesOf(*task.ids, binding.identity)) {
      const absl::string_view first = ValueParts(value)[0];
      // No document holds anything else.
      if (IsUtf8(first)) lead.values.emplace(first);
    }
  }
  return lead;
}

// A Lucene regular expression for at least every spelling of a canonical value.
std::string SpellingsOf(Normalize normalize, absl::string_view value) {
  const absl::string_view filler =
      normalize == Normalize::kPhone ? "[^0-9]*" : "[^!-~]*";
  std::string expression(filler);
  for (size_t i = 0; i < value.size(); ++i) {
    const char c = value[i];
    if (i == kMostExpressionCharacters || !absl::ascii_isgraph(c) || c == ';' ||
        c == '`') {  // NFC makes these two of Greek characters.
      return expression + ".*";
    }
    if (absl::ascii_isalpha(c)) {
      // U+0130 and the Kelvin sign lower to ASCII letters.
      absl::StrAppend(&expression, "[", std::string{c, absl::ascii_toupper(c)},
                      c == 'i' ? "\u0130" : "", c == 'k' ? "\u212A" : "", "]");
    } else {
      if (!absl::ascii_isdigit(c)) expression += '\\';
      expression += c;
    }
    if (normalize == Normalize::kPhone || i + 1 == value.size()) {
      absl::StrAppend(&expression, filler);
    }
  }
  return expression;
}

Json AnyOf(Json clauses) {
  if (clauses.empty()) return {{"match_none", Json::object()}};
  return {
      {"bool", {{"should", std::move(clauses)}, {"minimum_should_match", 1}}}};
}

Json NoneOf(Json clause) {
  return {{"bool", {{"must_not", std::move(clause)}}}};
}

Json HasField(const std::string& field) {
  return {{"exists", {{"field", field}}}};
}

// Null if the keyword field could hide one of the values.
Json KeywordClause(const Lead& lead, const std::string& field,
                   const Json& mapping) {
  const bool exact = lead.normalize == Normalize::kExact;
  if (const int64_t limit = NumberAt(mapping, {"ignore_above"}); limit > 0) {
    if (!exact && limit < kLeastIgnoreAboveForSpellings) return nullptr;
    for (const std::string& value : lead.values) {
      if (std::cmp_greater(value.size() * (exact ? 1 : 2), limit))
        return nullptr;
    }
  }
  if (exact) return {{"terms", {{field, lead.values}}}};
  // A normalizer may change a value in any way.
  if (mapping.contains("normalizer") ||
      lead.values.size() > kMostQueryExpressions) {
    return nullptr;
  }
  Json clauses = Json::array();
  for (const std::string& value : lead.values) {
    clauses.push_back(
        {{"regexp",
          {{field, {{"value", SpellingsOf(lead.normalize, value)}}}}}});
  }
  return AnyOf(std::move(clauses));
}

// Null if a value is no number of the field's type, and would fail the query.
template <typename Number>
Json NumberClause(const Lead& lead, const std::string& field) {
  if (lead.normalize != Normalize::kExact) return nullptr;
  std::set<Number> numbers;
  for (const std::string& value : lead.values) {
    Number number = 0;
    if (!absl::SimpleAtoi(value, &number)) return nullptr;
    numbers.insert(number);
  }
  return {{"terms", {{field, numbers}}}};
}

// For one index. Null if it must be read whole. A text field is never searched:
// `term` would find nobody there, and `match` depends on its analyzers.
Json ClauseFor(const Lead& lead, const Json& field, bool trust_mapping) {
  if (lead.values.size() > kMostQueryTerms) return nullptr;
  std::map<std::string, Json> forms = {{lead.field, field}};
  for (const auto& [name, subfield] : At(field, {"fields"}).items()) {
    forms[absl::StrCat(lead.field, ".", name)] = subfield;
  }
  for (const auto& [name, mapping] : forms) {
    if (At(mapping, {"index"}) == false) continue;
    const std::string type = TextAt(mapping, {"type"});
    Json clause = type == "keyword"   ? KeywordClause(lead, name, mapping)
                  : type == "long"    ? NumberClause<int64_t>(lead, name)
                  : type == "integer" ? NumberClause<int32_t>(lead, name)
                                      : Json();
    if (clause.is_null()) continue;
    // A value is in _source alone if it is too long or malformed, is nested,
    // or was written before the field was mapped.
    return trust_mapping ? clause
                         : AnyOf(Json::array({clause, NoneOf(HasField(name))}));
  }
  return nullptr;
}

Json EveryDocument() { return {{"match_all", Json::object()}}; }

Json MatchClause(const Lead& lead, const SearchCluster::Mappings& mappings,
                 bool trust_mapping) {
  if (lead.values.empty()) return AnyOf(Json::array());
  if (lead.field == kDocumentIdField) {
    return lead.normalize == Normalize::kExact &&
                   lead.values.size() <= kMostQueryTerms
               ? Json{{"ids", {{"values", lead.values}}}}
               : EveryDocument();
  }
  // Indexes that agree on the mapping share a clause.
  std::map<std::string, std::vector<std::string>> indexes_by_mapping;
  for (const auto& [index, fields] : mappings) {
    if (!fields.contains(lead.field)) continue;
    indexes_by_mapping[JsonText(fields.at(lead.field))].push_back(index);
  }
  Json clauses = Json::array();
  std::vector<std::string> searched;
  for (const auto& [mapping, indexes] : indexes_by_mapping) {
    Json clause = ClauseFor(lead, ParseJsonOrNull(mapping), trust_mapping);
    if (clause.is_null()) continue;
    searched.insert(searched.end(), indexes.begin(), indexes.end());
    const Json there = {{"terms", {{"_index", indexes}}}};
    clauses.push_back({{"bool", {{"filter", Json::array({there, clause})}}}});
  }
  if (searched.empty()) return EveryDocument();
  clauses.push_back(NoneOf({{"terms", {{"_index", searched}}}}));
  return AnyOf(std::move(clauses));
}

Json IdClause(const Pattern& pattern, Tasks tasks) {
  Lead lead{kDocumentIdField};
  for (const Pattern::Place& place : PlacesOf(pattern, tasks)) {
    if (!place.exact) return EveryDocument();  // Ids have no prefix search.
    if (IsUtf8(place.text)) lead.values.insert(place.text);
  }
  return MatchClause(lead, {}, false);
}

}  // namespace

std::vector<std::string> FieldsInSource(const Target& target) {
  if (target.pattern) return {};
  std::vector<std::string> fields = IdentifyingFields(target);
  std::erase(fields, kDocumentIdField);
  return fields;
}

Json SearchFor(const Catalog& catalog, const Target& target,
               const SearchCluster::Mappings& mappings,
               std::optional<Tasks> tasks, bool trust_mapping) {
  Json proposals = Json::array();
  if (!tasks) {
    proposals.push_back(EveryDocument());
  } else if (target.pattern) {
    proposals.push_back(IdClause(*target.pattern, *tasks));
  } else {
    for (const Match& match : target.matches) {
      proposals.push_back(
          MatchClause(LeadOf(catalog, match, *tasks), mappings, trust_mapping));
    }
  }
  const std::vector<std::string> fields = FieldsInSource(target);
  Json indexed = Json::array();
  for (const std::string& field : fields) {
    indexed.push_back(HasField(field));
    indexed.back()["exists"]["_name"] = field;
  }
  return {{"query",
           {{"bool",
             {{"filter", AnyOf(std::move(proposals))}, {"should", indexed}}}}},
          {"_source", fields.empty() ? Json(false) : Json(fields)}};
}

std::vector<std::string> UnsearchableFields(
    const Catalog& catalog, const Target& target,
    const SearchCluster::Mappings& mappings) {
  if (target.pattern) {
    Identifiers sample;
    for (const std::string& identity : target.pattern->identities()) {
      sample[identity] = {"1"};
    }
    if (target.pattern->Locate(sample)[0].exact) return {};
    return {kDocumentIdField};
  }
  std::vector<std::string> unsearchable;
  for (const Match& match : target.matches) {
    const Lead lead = LeadOf(catalog, match, {});
    if (lead.field == kDocumentIdField
            ? lead.normalize != Normalize::kExact
            : std::any_of(
                  mappings.begin(), mappings.end(), [&](const auto& one) {
                    return !one.second.contains(lead.field) ||
                           ClauseFor(lead, one.second.at(lead.field), false)
                               .is_null();
                  })) {
      unsearchable.push_back(lead.field);
    }
  }
  return unsearchable;
}

}  // namespace keyshred::shredder
