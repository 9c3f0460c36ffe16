#include "shredder/stores/sql/personal.h"

#include <algorithm>
#include <iterator>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "shredder/stores/store.h"

namespace keyshred::shredder::sql {
namespace {

std::string Singular(absl::string_view word) {
  if (absl::ConsumeSuffix(&word, "ies")) return std::string(word) + "y";
  if (absl::EndsWith(word, "sses")) word.remove_suffix(2);
  if (!absl::EndsWith(word, "ss")) absl::ConsumeSuffix(&word, "s");
  return std::string(word);
}

// Such as "email_verified" or "address_id".
bool IsAboutAnotherValue(const Column& column) {
  return HasWord(column.name, {"id", "verified", "confirmed", "count", "type",
                               "enabled", "is", "has", "at"}) ||
         absl::StrContains(absl::AsciiStrToLower(column.declared), "bool");
}

bool LooksPersonal(const Table& table, const Column& column) {
  if (IsAboutAnotherValue(column)) return false;
  if (HasWord(column.name, {"name"})) {
    return PersonRank(table) > 0 ||
           HasWord(column.name, {"first", "last", "middle", "full", "given",
                                 "family", "user", "author", "customer",
                                 "contact", "billing", "shipping"});
  }
  if ((PersonRank(table) > 0 ||
       HasWord(column.name, {"billing", "shipping"})) &&
      HasWord(column.name, {"company", "city", "state", "country", "title",
                            "bio", "note", "picture", "photo", "avatar"})) {
    return true;
  }
  return LooksLikeEmail(column) ||
         HasWord(column.name,
                 {"firstname", "lastname", "fullname",  "surname", "username",
                  "nickname",  "phone",    "telephone", "mobile",  "fax",
                  "address",   "street",   "zip",       "postal",  "postcode",
                  "birth",     "birthday", "birthdate", "dob",     "gender",
                  "ssn",       "passport", "iban",      "ip",      "password",
                  "latitude",  "longitude"});
}

}  // namespace

bool HasWord(absl::string_view name,
             std::initializer_list<absl::string_view> words) {
  const std::string plain = DraftName(name);
  for (const absl::string_view word :
       absl::StrSplit(plain, absl::ByAnyChar("_0123456789"))) {
    if (std::count(words.begin(), words.end(), word) > 0 ||
        std::count(words.begin(), words.end(), Singular(word)) > 0) {
      return true;
    }
  }
  return false;
}

std::string RowNoun(const Table& table) {
  return Singular(DraftName(table.name.substr(table.name.rfind('.') + 1)));
}

int PersonRank(const Table& table) {
  constexpr absl::string_view kLikeliestLast[] = {
      "staff",  "employee", "subscriber", "student", "patient", "client",
      "people", "person",   "account",    "member",  "user",    "customer"};
  const std::string noun = RowNoun(table);
  const auto* const found =
      std::find(std::begin(kLikeliestLast), std::end(kLikeliestLast),
                noun.substr(noun.rfind('_') + 1));
  return found == std::end(kLikeliestLast)
             ? 0
             : static_cast<int>(found - kLikeliestLast) + 1;
}

bool LooksLikeEmail(const Column& column) {
  return (column.type == Column::kText || column.type == Column::kAny) &&
         HasWord(column.name, {"email", "mail"}) &&
         !IsAboutAnotherValue(column);
}

Columns PersonalColumns(const Table& table) {
  Columns columns;
  for (const Column& column : table.columns) {
    if (LooksPersonal(table, column)) columns.push_back(&column);
  }
  return columns;
}

}  // namespace keyshred::shredder::sql
