// What every Storage must do. A back end instantiates StorageContract with a
// function that opens it.

#ifndef KEYSHRED_TESTS_STORAGE_STORAGE_CONTRACT_H_
#define KEYSHRED_TESTS_STORAGE_STORAGE_CONTRACT_H_

#include <gtest/gtest.h>

#include <functional>
#include <memory>

#include "keystore/storage/storage.h"
#include "tests/support/files.h"

namespace keyshred::test {

// Opens empty storage, or the same again if given the same folder. Null if its
// server is not installed.
using OpenStorage =
    std::function<std::unique_ptr<keystore::Storage>(const TempDir&)>;

class StorageContract : public testing::TestWithParam<OpenStorage> {
 protected:
  void SetUp() override {
    if (storage_ == nullptr) GTEST_SKIP() << "see scripts/test --all";
  }

  void Reopen() {
    storage_.reset();
    storage_ = GetParam()(dir_);
  }

  TempDir dir_;
  std::unique_ptr<keystore::Storage> storage_ = GetParam()(dir_);
};

}  // namespace keyshred::test

#endif  // KEYSHRED_TESTS_STORAGE_STORAGE_CONTRACT_H_
