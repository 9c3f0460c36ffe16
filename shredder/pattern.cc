#include "shredder/pattern.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/setting.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxPatternBytes = 1024;
constexpr size_t kMaxPatternVariables = 8;
// Bounds the time and memory for readings that are not plain.
constexpr int64_t kMaxReadingSteps = 100'000;
constexpr int64_t kBytesPerReadingStep = 256;

// The name in the "{name}" that `text` starts with, or nothing.
absl::string_view PlaceholderAt(absl::string_view text) {
  const size_t end = text.find('}');
  if (!absl::StartsWith(text, "{") || end == text.npos) return "";
  const absl::string_view name = text.substr(1, end - 1);
  const bool is_name = std::all_of(name.begin(), name.end(), [](char c) {
    return absl::ascii_isalnum(c) || absl::StrContains("_-. ", c);
  });
  return is_name ? name : "";
}

}  // namespace

class Pattern::Reader {
 public:
  explicit Reader(const Pattern& pattern) : pattern_(pattern) {}

  std::vector<Reading> Read(absl::string_view name) && {
    plain_pass_ = true;
    Match(0, name, true);
    plain_pass_ = false;
    if (cut_short_) Match(0, name, true);
    return std::move(readings_);
  }

 private:
  void Match(size_t index, absl::string_view rest, bool plain) {
    if (!plain_pass_ && --steps_ < 0) return;
    if (index == pattern_.parts_.size()) {
      if (rest.empty() && plain == plain_pass_) Emit(plain);
      return;
    }
    const Part& part = pattern_.parts_[index];
    if (part.kind != Part::kLiteral) return MatchVariable(index, rest, plain);
    if (absl::StartsWith(rest, part.text)) {
      Match(index + 1, rest.substr(part.text.size()), plain);
    }
  }

  void MatchVariable(size_t index, absl::string_view rest, bool plain) {
    const Part& part = pattern_.parts_[index];
    const bool captures = part.kind == Part::kPlaceholder;
    const size_t segment =
        std::min(rest.find_first_of(pattern_.separators_), rest.size());
    const bool crosses =
        part.kind == Part::kLastStar || (captures && !plain_pass_);
    cut_short_ |= captures && segment < rest.size();
    // A variable is followed by a literal or by the end.
    const absl::string_view next = index + 1 < pattern_.parts_.size()
                                       ? pattern_.parts_[index + 1].text
                                       : absl::string_view();
    for (size_t size = next.empty() ? rest.size() : rest.find(next);
         size <= (crosses ? rest.size() : segment);
         size = rest.find(next, size + 1)) {
      if (captures) captured_.emplace_back(&part, rest.substr(0, size));
      Match(index + 1, rest.substr(size),
            plain && (!captures || size <= segment));
      if (captures) captured_.pop_back();
    }
  }

  void Emit(bool plain) {
    Reading reading{.plain = plain};
    for (const auto& [part, raw] : captured_) {
      steps_ -= std::ssize(raw) / kBytesPerReadingStep;
      std::optional<std::string> value = Canonical(part->normalize, raw);
      if (!value) return;
      std::set<std::string>& values = reading.ids[part->text];
      values.insert(*std::move(value));
      if (values.size() > 1) return;  // A repeated placeholder disagrees.
    }
    readings_.push_back(std::move(reading));
  }

  const Pattern& pattern_;
  bool plain_pass_ = true;
  bool cut_short_ = false;
  int64_t steps_ = kMaxReadingSteps;
  std::vector<std::pair<const Part*, absl::string_view>> captured_;
  std::vector<Reading> readings_;
};

absl::StatusOr<Pattern> Pattern::Parse(
    absl::string_view text, const std::map<std::string, Identity>& identities) {
  if (text.size() > kMaxPatternBytes) {
    return absl::InvalidArgumentError(
        absl::StrCat("a pattern takes at most ", kMaxPatternBytes, " bytes"));
  }
  Pattern pattern;
  pattern.text_ = absl::StrCat(text, absl::EndsWith(text, "/") ? "*" : "");
  std::vector<Part>& parts = pattern.parts_;
  for (absl::string_view rest = pattern.text_; !rest.empty();) {
    if (const absl::string_view raw = PlaceholderAt(rest); !raw.empty()) {
      const std::string name(absl::StripAsciiWhitespace(raw));
      const auto identity = identities.find(name);
      if (identity == identities.end()) {
        return absl::InvalidArgumentError(
            absl::StrCat("unknown identity '", name, "'",
                         Suggestion(name, KeysOf(identities))));
      }
      parts.push_back({Part::kPlaceholder, name, identity->second.normalize});
      rest.remove_prefix(raw.size() + 2);
      continue;
    }
    const char c = rest.front();
    rest.remove_prefix(1);
    const Part::Kind kind = c == '*' ? Part::kStar : Part::kLiteral;
    if (parts.empty() || parts.back().kind != kind) parts.push_back({kind});
    if (kind == Part::kLiteral) parts.back().text += c;
    if (c == '/' || c == ':') pattern.separators_ += c;
  }
  KS_RETURN_IF_ERROR(pattern.CheckSegments());
  return pattern;
}

absl::Status Pattern::CheckSegments() {
  Part* variable = nullptr;  // In the current segment.
  size_t variables = 0;
  for (Part& part : parts_) {
    if (part.kind == Part::kLiteral) {
      if (part.text.find_first_of("/:") != part.text.npos) variable = nullptr;
    } else if (variable != nullptr) {
      return absl::InvalidArgumentError(
          "this pattern cannot tell 1 from 10, or acme from acme-test: put '/' "
          "or ':' between each placeholder or '*' and the next");
    } else {
      variable = &part;
      ++variables;
    }
  }
  if (variable != nullptr && variable->kind == Part::kStar) {
    variable->kind = Part::kLastStar;
  }
  if (variables > kMaxPatternVariables) {
    return absl::InvalidArgumentError(absl::StrCat("a pattern takes at most ",
                                                   kMaxPatternVariables,
                                                   " placeholders and stars"));
  }
  if (identities().empty()) {
    return absl::InvalidArgumentError(
        "this pattern names nobody; add a placeholder such as {subject}");
  }
  return absl::OkStatus();
}

std::vector<std::string> Pattern::identities() const {
  std::vector<std::string> names;
  for (const Part& part : parts_) {
    if (part.kind == Part::kPlaceholder &&
        std::find(names.begin(), names.end(), part.text) == names.end()) {
      names.push_back(part.text);
    }
  }
  return names;
}

std::string Pattern::Prefix() const {
  return !parts_.empty() && parts_[0].kind == Part::kLiteral ? parts_[0].text
                                                             : "";
}

std::vector<Pattern::Place> Pattern::Locate(const Identifiers& ids) const {
  for (const std::string& identity : identities()) {
    if (ValuesOf(ids, identity).empty()) return {};
  }
  std::vector<Place> places = {{"", true}};
  for (const Part& part : parts_) {
    if (part.kind == Part::kLiteral) {
      for (Place& place : places) place.text += part.text;
    } else if (part.kind == Part::kPlaceholder &&
               part.normalize == Normalize::kExact) {
      std::vector<Place> longer;
      for (const Place& place : places) {
        for (const std::string& value : ValuesOf(ids, part.text)) {
          longer.push_back({place.text + value, true});
        }
      }
      places = std::move(longer);
    } else {
      // A store may spell a normalized identifier in any way.
      for (Place& place : places) place.exact = false;
      break;
    }
  }
  return places;
}

std::vector<Pattern::Reading> Pattern::Read(absl::string_view name) const {
  return Reader(*this).Read(name);
}

}  // namespace keyshred::shredder
