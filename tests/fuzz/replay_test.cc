#include <gtest/gtest.h>

#include <filesystem>
#include <iostream>
#include <string>

#include "tests/fuzz/targets/targets.h"
#include "tests/support/files.h"

namespace keyshred::fuzz {
namespace {

class CorpusTest : public testing::TestWithParam<Target> {};

TEST_P(CorpusTest, BreaksNoPromise) {
  int inputs = 0;
  for (const auto& file : std::filesystem::directory_iterator(
           test::SourcePath("tests/fuzz/corpus/") + GetParam().name)) {
    // A target aborts, so the last name printed is the input that failed.
    std::cerr << file.path().filename().string() << "\n";
    const std::string input = test::ReadFile(file.path());
    GetParam().run(input);
    for (size_t eighths = 0; eighths < 8; ++eighths) {
      GetParam().run(input.substr(0, input.size() * eighths / 8));
    }
    ++inputs;
  }
  EXPECT_GT(inputs, 0);
}

INSTANTIATE_TEST_SUITE_P(Fuzz, CorpusTest, testing::ValuesIn(kTargets),
                         [](const auto& one) { return one.param.name; });

}  // namespace
}  // namespace keyshred::fuzz
