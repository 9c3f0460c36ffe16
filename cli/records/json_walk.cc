#include "cli/records/json_walk.h"

#include <cstddef>
#include <iterator>
#include <vector>

#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "cli/records/names.h"

namespace keyshred::cli::records {
namespace {

constexpr size_t kMaxJsonDepth = 200;

// Lets the walker see how far the parser has read.
struct WatchedIterator {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  const char& operator*() const { return **at; }
  WatchedIterator& operator++() {
    ++*at;
    return *this;
  }
  bool operator==(const WatchedIterator& other) const {
    return *at == *other.at;
  }

  const char** at;
};

class JsonWalker final : public nlohmann::json::json_sax_t {
 public:
  using Visit = absl::FunctionRef<absl::Status(const JsonValue&)>;

  JsonWalker(absl::string_view line, Visit visit)
      : line_(line), visit_(visit), read_(line.data()), done_(line.data()) {}

  absl::Status Run() {
    const char* end = line_.data() + line_.size();
    nlohmann::json::sax_parse(WatchedIterator{&read_}, WatchedIterator{&end},
                              this);
    return status_;
  }

  bool null() override { return Scalar(read_); }
  bool boolean(bool) override { return Scalar(read_); }
  bool number_integer(number_integer_t) override { return Number(); }
  bool number_unsigned(number_unsigned_t) override { return Number(); }
  bool number_float(number_float_t, const string_t&) override {
    return Number();
  }
  bool string(string_t& text) override { return Scalar(read_, &text); }
  bool binary(binary_t&) override { return false; }
  bool start_object(size_t) override { return Enter(); }
  bool start_array(size_t) override { return Enter(); }
  bool end_object() override { return Leave(); }
  bool end_array() override { return Leave(); }

  bool key(string_t& name) override {
    path_.resize(open_.back().path_size);
    absl::StrAppend(&path_, open_.size() > 1 ? "." : "", FoldName(name));
    done_ = read_;
    return true;
  }

  // The parser's own message would quote the line.
  bool parse_error(size_t position, const std::string&,
                   const nlohmann::json::exception&) override {
    return Fail(
        absl::StrCat("not one whole JSON object in UTF-8, at byte ", position));
  }

 private:
  struct Container {
    const char* begin;
    size_t path_size;
  };

  bool Fail(absl::string_view problem) {
    status_ = absl::InvalidArgumentError(problem);
    return false;
  }

  bool Emit(const char* begin, const char* end, const std::string* text) {
    done_ = end;
    status_ = visit_({path_,
                      {begin, static_cast<size_t>(end - begin)},
                      text,
                      *open_.back().begin == '['});
    return status_.ok();
  }

  bool Scalar(const char* end, const std::string* text = nullptr) {
    while (*done_ == ':' || *done_ == ',' || absl::ascii_isspace(*done_)) {
      ++done_;
    }
    return Emit(done_, end, text);
  }

  // The parser has read one byte past a number, unless the line ends there.
  bool Number() {
    return Scalar(absl::ascii_isdigit(read_[-1]) ? read_ : read_ - 1);
  }

  bool Enter() {
    if (open_.size() == kMaxJsonDepth) return Fail("nested over 200 deep");
    open_.push_back({read_ - 1, path_.size()});
    done_ = read_;
    return true;
  }

  bool Leave() {
    const Container closed = open_.back();
    open_.pop_back();
    path_.resize(closed.path_size);
    return open_.empty() || Emit(closed.begin, read_, nullptr);
  }

  const absl::string_view line_;
  const Visit visit_;
  const char* read_;
  const char* done_;  // The end of the last token that was reported.
  std::string path_;
  std::vector<Container> open_;
  absl::Status status_;
};

}  // namespace

absl::Status WalkJson(absl::string_view line,
                      absl::FunctionRef<absl::Status(const JsonValue&)> visit) {
  // The parser would take a NUL for the end, and leave the rest unread.
  if (!absl::StartsWith(line, "{") || absl::StrContains(line, '\0')) {
    return absl::InvalidArgumentError("not a JSON object");
  }
  return JsonWalker(line, visit).Run();
}

}  // namespace keyshred::cli::records
