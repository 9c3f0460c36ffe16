// Builds a Setting from yaml-cpp's events, where its size can be bounded.

#include <yaml-cpp/eventhandler.h>
#include <yaml-cpp/exceptions.h>
#include <yaml-cpp/parser.h>

#include <map>
#include <optional>
#include <set>
#include <sstream>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "shredder/identity.h"
#include "shredder/setting.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxYamlDepth = 16;
// With aliases expanded, and anchored values counted once more.
constexpr size_t kMaxYamlWeight = 16 * kMaxCatalogBytes;
constexpr size_t kYamlNodeWeight = 128;

size_t WeightOf(const Setting& setting) {
  size_t weight = kYamlNodeWeight + setting.key.size() + setting.text.size();
  for (const Setting& item : setting.items) weight += WeightOf(item);
  return weight;
}

class SettingBuilder final : public YAML::EventHandler {
 public:
  explicit SettingBuilder(absl::string_view file) : file_(file) {
    root_.where = Where({});
  }

  Setting TakeRoot() { return std::move(root_); }
  const YAML::Mark& document() const { return document_; }

  // A caller that names no file puts the name before the message itself.
  std::string Where(const YAML::Mark& mark) const {
    return absl::StrCat(file_, file_.empty() ? "line " : ":", mark.line + 1);
  }

  void OnDocumentStart(const YAML::Mark& mark) override { document_ = mark; }
  void OnDocumentEnd() override {}
  void OnNull(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    Add(mark, anchor, Node(mark, Setting::kNull, ""));
  }
  void OnScalar(const YAML::Mark& mark, const std::string&,
                YAML::anchor_t anchor, const std::string& value) override {
    if (!IsUtf8(value) || value.find('\0') != value.npos) {
      Fail(mark, "this is not text; save it as UTF-8");
    }
    Add(mark, anchor, Node(mark, Setting::kText, value));
  }
  void OnAlias(const YAML::Mark& mark, YAML::anchor_t anchor) override {
    const auto found = anchors_.find(anchor);
    if (found == anchors_.end()) Fail(mark, "an alias refers to itself");
    Spend(mark, WeightOf(found->second));
    Add(mark, YAML::NullAnchor, found->second);
  }
  void OnSequenceStart(const YAML::Mark& mark, const std::string&,
                       YAML::anchor_t anchor,
                       YAML::EmitterStyle::value) override {
    Open(mark, anchor, Setting::kList);
  }
  void OnMapStart(const YAML::Mark& mark, const std::string&,
                  YAML::anchor_t anchor, YAML::EmitterStyle::value) override {
    Open(mark, anchor, Setting::kMap);
  }
  void OnSequenceEnd() override { Close(); }
  void OnMapEnd() override { Close(); }

 private:
  struct Level {
    YAML::Mark mark;
    YAML::anchor_t anchor;
    Setting setting;
    std::optional<Setting> key;  // It waits for its value.
    std::set<std::string> keys;
  };

  // An exception is the only way to stop the parser. FromYaml catches it.
  [[noreturn]] static void Fail(const YAML::Mark& mark,
                                const std::string& message) {
    throw YAML::ParserException(mark, message);
  }

  void Spend(const YAML::Mark& mark, size_t weight) {
    weight_ += weight;
    if (weight_ > kMaxYamlWeight) {
      Fail(mark, "too many values, once aliases are expanded");
    }
  }

  Setting Node(const YAML::Mark& mark, Setting::Type type,
               const std::string& text) {
    Spend(mark, kYamlNodeWeight + text.size());
    return {.type = type, .where = Where(mark), .text = text};
  }

  void Open(const YAML::Mark& mark, YAML::anchor_t anchor, Setting::Type type) {
    if (open_.size() >= kMaxYamlDepth) {
      Fail(mark, absl::StrCat("nested more than ", kMaxYamlDepth, " deep"));
    }
    open_.push_back({mark, anchor, Node(mark, type, "")});
  }

  void Close() {
    Level level = std::move(open_.back());
    open_.pop_back();
    Add(level.mark, level.anchor, std::move(level.setting));
  }

  void Add(const YAML::Mark& mark, YAML::anchor_t anchor, Setting setting) {
    if (anchor != YAML::NullAnchor) {
      Spend(mark, WeightOf(setting));
      anchors_[anchor] = setting;
    }
    if (open_.empty()) return AddRoot(mark, std::move(setting));
    Level& level = open_.back();
    if (level.setting.type == Setting::kMap && !level.key) {
      if (setting.type != Setting::kText) Fail(mark, "a key must be text");
      if (!level.keys.insert(setting.text).second) {
        Fail(mark, absl::StrCat("'", setting.text, "' appears twice"));
      }
      level.key = std::move(setting);
      return;
    }
    if (level.key) {
      setting.key = std::move(level.key->text);
      setting.where = std::move(level.key->where);
      level.key.reset();
    }
    level.setting.items.push_back(std::move(setting));
  }

  void AddRoot(const YAML::Mark& mark, Setting setting) {
    if (setting.type == Setting::kNull) return;
    if (root_.type != Setting::kNull) Fail(mark, "a second document starts");
    root_ = std::move(setting);
  }

  const absl::string_view file_;
  YAML::Mark document_;
  Setting root_;
  std::vector<Level> open_;
  std::map<YAML::anchor_t, Setting> anchors_;
  size_t weight_ = 0;
};

// The parser's words seldom name a character that an editor does not show.
std::string SyntaxHint(absl::string_view yaml, const YAML::Mark& mark) {
  int number = 0;
  for (absl::string_view line : absl::StrSplit(yaml, '\n')) {
    const int distance = mark.line - number++;
    if (distance != 0 && distance != 1) continue;
    absl::ConsumeSuffix(&line, "\r");
    for (const auto& [sign, cause] :
         {std::pair{"\t", "a tab; use spaces"},
          {"\xC2\xA0", "a no-break space; use a plain one"},
          {"\r", "CR as a line end; use LF or CRLF"},
          {"```", "a Markdown fence; remove it"}}) {
      if (absl::StrContains(line, sign)) {
        return absl::StrCat("; line ", number, " has ", cause);
      }
    }
  }
  return "";
}

}  // namespace

absl::StatusOr<Setting> Setting::FromYaml(absl::string_view yaml,
                                          absl::string_view file) {
  constexpr int kMaxEmptyDocuments = 8;
  SettingBuilder builder(file);
  if (yaml.size() > kMaxCatalogBytes) {
    return absl::InvalidArgumentError(absl::StrCat(
        builder.Where({}), ": larger than ", kMaxCatalogBytes, " bytes"));
  }
  try {
    std::istringstream stream{std::string(yaml)};
    YAML::Parser parser(stream);
    // The parser never gets past a stray comma.
    for (int documents = 0; parser.HandleNextDocument(builder); ++documents) {
      if (documents > kMaxEmptyDocuments) {
        return absl::InvalidArgumentError(
            absl::StrCat(builder.Where(builder.document()),
                         ": a stray ',' or '---' is outside any value"));
      }
    }
  } catch (const YAML::Exception& error) {
    return absl::InvalidArgumentError(
        absl::StrCat(builder.Where(error.mark), ": ", error.msg,
                     SyntaxHint(yaml, error.mark)));
  }
  return builder.TakeRoot();
}

}  // namespace keyshred::shredder
