#include "tests/manual/page.h"

#include <filesystem>

#include "absl/strings/ascii.h"
#include "absl/strings/match.h"
#include "absl/strings/str_split.h"
#include "absl/strings/strip.h"
#include "tests/support/files.h"

namespace keyshred::test {
namespace {

// As GitHub makes it.
std::string AnchorOf(absl::string_view heading) {
  std::string anchor;
  for (const char c : heading.substr(heading.find(' ') + 1)) {
    if (c == ' ') anchor += '-';
    if (absl::ascii_isalnum(c) || c == '-' || c == '_') {
      anchor += absl::ascii_tolower(c);
    }
  }
  return anchor;
}

void AddSpansAndLinks(absl::string_view prose, Page& page) {
  std::string outside;
  bool is_code = true;
  for (const absl::string_view piece : absl::StrSplit(prose, '`')) {
    is_code = !is_code;
    (is_code ? page.code.emplace_back() : outside)
        .append(piece.data(), piece.size());
  }
  for (size_t at = 0; (at = outside.find("](", at)) != std::string::npos;) {
    at += 2;
    page.links.push_back(outside.substr(at, outside.find(')', at) - at));
  }
}

}  // namespace

Page Page::Parse(absl::string_view markdown) {
  Page page;
  std::string prose;
  bool fenced = false;
  for (absl::string_view line : absl::StrSplit(markdown, '\n')) {
    if (absl::ConsumePrefix(&line, "```")) {
      fenced = !fenced;
      if (!fenced) continue;
      page.blocks.push_back(
          {page.anchors.empty() ? "" : page.anchors.back(), std::string(line)});
    } else if (fenced || absl::StartsWith(line, "    ")) {
      if (fenced) page.blocks.back().lines.emplace_back(line);
      page.code.emplace_back(line);
    } else {
      if (absl::StartsWith(line, "#")) page.anchors.push_back(AnchorOf(line));
      prose.append(line.data(), line.size()) += ' ';
    }
  }
  AddSpansAndLinks(prose, page);
  return page;
}

std::vector<std::string> PagePaths() {
  namespace fs = std::filesystem;
  std::vector<std::string> paths;
  for (fs::recursive_directory_iterator at(SourcePath("")), end; at != end;
       ++at) {
    const std::string name = at->path().filename();
    if (name.starts_with('.') || name.starts_with("build")) {
      at.disable_recursion_pending();
    } else if (name.ends_with(".md")) {
      paths.push_back(at->path().lexically_relative(SourcePath("")));
    }
  }
  return paths;
}

}  // namespace keyshred::test
