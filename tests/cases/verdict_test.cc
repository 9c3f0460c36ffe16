// What a store's replies mean for a case, without a vault or a store.

#include "shredder/cases/verdict.h"

#include <gtest/gtest.h>

#include <utility>

#include "shredder/catalog/parse.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

TEST(Verdict, OnlyAStoreThatWasReadCountsAsReRead) {
  using shredder::Evidence;
  const shredder::Catalog catalog = Must(shredder::ParseCatalog(R"(
stores: {crm: {kind: webhook, location: "https://crm.example.com/erase",
               secret_env: CRM_SECRET, owner: sales}}
targets: {contacts: {store: crm, match: {id: subject}, action: delete}})",
                                                                "/c.yaml"));
  const shredder::Identifiers ids = {{"tenant", {"default"}},
                                     {"subject", {"1"}}};
  for (const auto& [evidence, verification] :
       {std::pair{Evidence::kReread, v1::Task::ATTESTED},
        std::pair{Evidence::kReported, v1::Task::ATTESTED},
        std::pair{Evidence::kNotAsked, v1::Task::NONE}}) {
    stored::Case record;
    record.set_started(1);
    const absl::Time now = absl::UnixEpoch();
    shredder::Attempt attempt(shredder::PlanCache().Get(catalog, ids, {}),
                              record, {.ids = ids}, {}, now);
    for (const auto op : {shredder::Op::kErase, shredder::Op::kVerify}) {
      attempt.Begin({op}, now);
      attempt.Absorb({op}, {.outcome = {.evidence = evidence}}, now, 0);
    }
    shredder::Conclude(attempt, now);
    EXPECT_EQ(attempt.task(0).report().verification(), verification);
  }
}

}  // namespace
}  // namespace keyshred::test
