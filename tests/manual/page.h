// The parts of a Markdown page that tests check.

#ifndef KEYSHRED_TESTS_MANUAL_PAGE_H_
#define KEYSHRED_TESTS_MANUAL_PAGE_H_

#include <string>
#include <vector>

#include "absl/strings/string_view.h"

namespace keyshred::test {

struct Page {
  struct Block {
    std::string section;  // The anchor of the heading above it.
    std::string language;
    std::vector<std::string> lines;
  };

  static Page Parse(absl::string_view markdown);

  std::vector<std::string> anchors;
  std::vector<std::string> links;
  std::vector<Block> blocks;  // Fenced.
  // Each inline span and each line of a block, fenced or indented.
  std::vector<std::string> code;
};

// The paths in the checkout of all pages.
std::vector<std::string> PagePaths();

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_MANUAL_PAGE_H_
