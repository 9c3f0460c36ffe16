// What every adapter must do, against its real store.

#include <atomic>

#include "absl/time/clock.h"
#include "tests/adapters/one_target.h"
#include "tests/adapters/specimen.h"

namespace keyshred::shredder {
namespace {

class EveryStore : public ::testing::TestWithParam<SpecimenKind> {
 protected:
  void SetUp() override {
    specimen_ = GetParam().make();
    if (specimen_ == nullptr) {
      GTEST_SKIP() << "its server is not installed; see scripts/test --all";
    }
  }

  OneTarget& Open(const std::string& identity = kSubjectIdentity) {
    return OpenAt(specimen_->StoreKeys(), identity);
  }

  OneTarget& OpenAt(const std::string& store, const std::string& identity) {
    target_ =
        std::make_unique<OneTarget>(store, specimen_->TargetKeys(identity));
    target_->call().is_known = [this](auto, auto, absl::string_view subject) {
      return owners_.contains(std::string(subject));
    };
    return *target_;
  }

  void Put(const std::string& owner, int count = 1) {
    if (specimen_->Put(owner, count)) owners_.insert(owner);
  }

  // Those who still have their first item.
  std::set<std::string> Left() {
    std::set<std::string> left = owners_;
    std::erase_if(left, [&](auto& owner) { return !specimen_->Has(owner, 0); });
    return left;
  }

  std::unique_ptr<Specimen> specimen_;
  std::unique_ptr<OneTarget> target_;
  std::set<std::string> owners_;
};

class EveryErasingStore : public EveryStore {};
class EveryListedStore : public EveryStore {};

TEST(Conformance, CoversEveryKindOfStore) {
  const std::vector<SpecimenKind> specimens =
      SpecimenKinds(SpecimenKind::kAsks);
  for (const StoreKind& kind : StoreKinds()) {
    EXPECT_THAT(NamesOf(specimens), Contains(kind.name));
  }
}

TEST_P(EveryStore, FindingAndVerifyingChangeNothing) {
  Put("ann");
  OneTarget& target = Open();
  EXPECT_OK(target.Find("ann").status);
  EXPECT_THAT(target.Verify("ann"), HasDue(1));
  EXPECT_THAT(Left(), ElementsAre("ann"));
}

TEST_P(EveryStore, SaysWhetherItReadOrWasTold) {
  Put("ann");
  OneTarget& target = Open();
  Task task = target.TaskOf("ann");
  task.state = target.Erase(task).state;
  const Outcome outcome = target.Verify(task);
  EXPECT_EQ(outcome.evidence, GetParam().reach == SpecimenKind::kLists
                                  ? Evidence::kReread
                                  : Evidence::kReported);
  EXPECT_EQ(outcome.clean(), Left().empty());
  EXPECT_THAT(outcome.waiting, Not(HasSubstr("ann")));
}

TEST_P(EveryErasingStore, Erasing1Spares10) {
  for (const char* owner : {"1", "10", "01", "21", "1 ", "1abc", "acme", "Acme",
                            "acme-test", "acme/eu", "acme:eu"}) {
    Put(owner);
  }
  OneTarget& target = Open();
  EXPECT_THAT(target.Erase("1"), Deleted(1));
  EXPECT_THAT(target.Erase("acme"), Deleted(1));
  EXPECT_THAT(Left(),
              UnorderedElementsAre("10", "01", "21", "1 ", "1abc", "Acme",
                                   "acme-test", "acme/eu", "acme:eu"));
}

TEST_P(EveryErasingStore, AnIdentifierIsDataNeverSyntax) {
  const std::vector<std::string> odd = {"*",
                                        "a*",
                                        "%",
                                        "_",
                                        "a?n",
                                        "[a]nn",
                                        "a.n",
                                        "'",
                                        "\"",
                                        "\\",
                                        "x' OR '1'='1",
                                        "../ann",
                                        "..",
                                        "/",
                                        "x/y",
                                        "x:y",
                                        "x\ny",
                                        "x\r\ny",
                                        "x y+z",
                                        "%61nn",
                                        "<x>&amp;",
                                        "{subject}",
                                        "x,ann",
                                        "-1",
                                        "\x01",
                                        "Nguyễn",
                                        std::string(300, 'x')};
  Put("ann");
  Put("z");
  for (const std::string& owner : odd) Put(owner);
  OneTarget& target = Open();
  for (const std::string& owner : odd) {
    EXPECT_THAT(target.Erase(owner), Deleted(owners_.count(owner))) << owner;
  }
  EXPECT_THAT(Left(), ElementsAre("ann", "z"));
}

TEST_P(EveryErasingStore, TakesEverySpellingOfAnAddressButNoOtherName) {
  for (const char* owner :
       {"ann@example.com", "Ann@Example.com ", " ANN@EXAMPLE.COM",
        "joann@example.com", "ann@example.com.au", "ann@exampleXcom",
        "Nguyễn@example.com", "nguye\u0302\u0303n@example.com",
        "nguyen@example.com"}) {
    Put(owner);
  }
  OneTarget& target = Open("email");
  EXPECT_THAT(target.Erase(target.TaskOf(
                  "5", {{"email", {"ann@example.com", "nguyễn@example.com"}}})),
              IsClean());
  EXPECT_THAT(Left(),
              UnorderedElementsAre("joann@example.com", "ann@example.com.au",
                                   "ann@exampleXcom", "nguyen@example.com"));
}

TEST_P(EveryErasingStore, ErasesNothingWithoutAnIdentifier) {
  Put("ann@example.com");
  EXPECT_THAT(Open("email").Erase("5"), Deleted(0));
  EXPECT_THAT(Left(), ElementsAre("ann@example.com"));
}

TEST_P(EveryErasingStore, KeepsWhatIsUnderAnIdentifierThatOthersShare) {
  Put("family@example.com");
  OneTarget& target = Open("email");
  Task task = target.TaskOf("5", {{"email", {"family@example.com"}}});
  task.shared = {{"email", {"family@example.com"}}};
  const Outcome outcome = target.Erase(task);
  ASSERT_EQ(outcome.remains.size(), 1);
  EXPECT_TRUE(outcome.remains[0].blocks);
  EXPECT_THAT(Left(), ElementsAre("family@example.com"));
}

TEST_P(EveryErasingStore, LeavesAnotherTenantsStoreAlone) {
  Put("ann");
  OneTarget& target = Open();
  EXPECT_THAT(target.Erase(target.TaskOf("ann", {{"tenant", {"other"}}})),
              Deleted(0));
  EXPECT_THAT(Left(), ElementsAre("ann"));
}

TEST_P(EveryErasingStore, AnswersEachTaskOfABatchAndMayBeRepeated) {
  for (const char* owner : {"ann", "bob", "cy"}) Put(owner);
  OneTarget& target = Open();
  const std::vector<Task> tasks = {target.TaskOf("cy"), target.TaskOf("nobody"),
                                   target.TaskOf("ann")};
  const auto erase = [&] {
    return Must(target.store().Erase(target.call(), target.target(), tasks));
  };
  EXPECT_THAT(erase(), ElementsAre(Deleted(1), Deleted(0), Deleted(1)));
  EXPECT_THAT(erase(), ElementsAre(Deleted(0), Deleted(0), Deleted(0)));
  EXPECT_THAT(Left(), ElementsAre("bob"));
}

TEST_P(EveryErasingStore, StopsWhenTheCallIsCancelledOrLate) {
  Put("ann");
  OneTarget& target = Open();
  std::atomic<bool> cancelled = true;
  target.call().cancelled = &cancelled;
  EXPECT_THAT(target.Erase("ann"), Failed(Code::kCancelled, ""));
  cancelled = false;
  target.call().deadline = absl::Now() - absl::Seconds(1);
  EXPECT_THAT(target.Erase("ann"), Failed(Code::kDeadlineExceeded, ""));
  EXPECT_THAT(Left(), ElementsAre("ann"));
  target.call().deadline = absl::InfiniteFuture();
  EXPECT_THAT(target.Erase("ann"), Deleted(1));
}

TEST_P(EveryErasingStore, StopsWhenTheWriterMayNotGoOn) {
  Put("ann");
  OneTarget& target = Open();
  target.call().may_go_on = [] { return absl::UnavailableError("lapsed"); };
  EXPECT_THAT(target.Erase("ann"), Failed(Code::kUnavailable, "lapsed"));
  EXPECT_THAT(Left(), ElementsAre("ann"));
  target.call().may_go_on = absl::OkStatus;
  EXPECT_THAT(target.Erase("ann"), Deleted(1));
}

TEST_P(EveryListedStore, ErasesMoreThanOnePageWithoutSkipping) {
  constexpr int kItems = 1100;
  Put("ann", kItems);
  Put("bob", 3);
  OneTarget& target = Open();
  EXPECT_THAT(target.Erase("ann"), Deleted(kItems));
  EXPECT_THAT(target.Verify("ann"), IsClean());
  for (const int item : {0, 999, 1000, kItems - 1}) {
    EXPECT_FALSE(specimen_->Has("ann", item));
  }
  EXPECT_THAT(target.Find("bob"), HasDue(3));
}

TEST_P(EveryListedStore, ChangesNothingForASubjectOverTheCap) {
  Put("ann", 3);
  Put("bob", 2);
  OneTarget& target = Open();
  std::vector<Task> tasks = {target.TaskOf("ann"), target.TaskOf("bob")};
  for (Task& task : tasks) task.max_items = 2;
  EXPECT_THAT(Must(target.store().Erase(target.call(), target.target(), tasks)),
              ElementsAre(Failed(Code::kOutOfRange, "3 items"), Deleted(2)));
  EXPECT_THAT(target.Find("ann"), HasDue(3));
}

TEST_P(EveryListedStore, VerifyingSeesDataThatCameBack) {
  Put("ann");
  OneTarget& target = Open();
  EXPECT_THAT(target.Erase("ann"), Deleted(1));
  EXPECT_THAT(target.Verify("ann"), IsClean());
  Put("ann", 2);
  EXPECT_THAT(target.Verify("ann"), HasDue(2));
}

TEST_P(EveryListedStore, WhatIsMissingIsAnErrorNeverNothingFound) {
  OneTarget& target = OpenAt(specimen_->MissingStoreKeys(), kSubjectIdentity);
  for (const Outcome& outcome : {target.Find("annika"), target.Erase("annika"),
                                 target.Verify("annika")}) {
    EXPECT_THAT(outcome, Failed(Code::kNotFound, ""));
    EXPECT_THAT(outcome.status.ToString(), Not(HasSubstr("annika")));
  }
  EXPECT_THAT(target.Scan(), FailsWith(Code::kNotFound, ""));
  EXPECT_THAT(target.Check(), Not(IsEmpty()));
}

TEST_P(EveryListedStore, AScanShowsEveryIdentifierInCanonicalForm) {
  Put("Ann@Example.com", 2);
  Put("bob@example.com");
  EXPECT_THAT(Must(Open("email").Scan("email")),
              ElementsAre("ann@example.com", "bob@example.com"));
}

TEST_P(EveryListedStore, ReadsTheSubjectsItemsAlone) {
  Put("ann", 2);
  Put("anna");
  EXPECT_THAT(Open().Read("ann"),
              ElementsAre(Not(HasSubstr("anna")), Not(HasSubstr("anna"))));
}

TEST_P(EveryListedStore, DraftsACatalogThatParsesAndNamesNoSubject) {
  Put("annika");
  OneTarget& target = Open();
  const std::string draft = Must(target.store().Discover(target.call(), ""));
  EXPECT_THAT(draft, AllOf(HasSubstr("store: s"), Not(HasSubstr("annika"))));
  EXPECT_OK(Setting::FromYaml(draft, "draft"));
}

INSTANTIATE_TEST_SUITE_P(
    Conformance, EveryStore,
    ::testing::ValuesIn(SpecimenKinds(SpecimenKind::kAsks)), NameOfSpecimen);
INSTANTIATE_TEST_SUITE_P(
    Conformance, EveryErasingStore,
    ::testing::ValuesIn(SpecimenKinds(SpecimenKind::kErases)), NameOfSpecimen);
INSTANTIATE_TEST_SUITE_P(
    Conformance, EveryListedStore,
    ::testing::ValuesIn(SpecimenKinds(SpecimenKind::kLists)), NameOfSpecimen);

}  // namespace
}  // namespace keyshred::shredder
