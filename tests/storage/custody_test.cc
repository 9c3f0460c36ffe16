#include <thread>

#include "tests/storage/custody_states.h"
#include "tests/support/files.h"
#include "tests/support/sim_disk.h"

namespace keyshred::test {
namespace {

using ::absl::StatusCode;
using ::testing::HasSubstr;

constexpr size_t kBlock = 4096;
const char* const kPrimary = "/primary/custody";
const char* const kMirror = "/mirror/custody";

class CustodyTest : public testing::Test {
 protected:
  std::unique_ptr<keystore::Custody> At(std::vector<std::string> locations,
                                        absl::string_view key = "unseal") {
    return Must(CustodyAt(disk_, std::move(locations), key));
  }

  void Create() { Must(custody_->Create(StateNumber(1), MarkNumber(1))); }

  std::string Bytes(const std::string& path) {
    return disk_.Copy(FolderOf(path)).at(path);
  }
  void Put(const std::string& path, const std::string& bytes) {
    disk_.Replace(FolderOf(path), {{path, bytes}});
  }
  void DamageSlot(const std::string& path, size_t slot) {
    std::string bytes = Bytes(path);
    bytes[(1 + slot) * kBlock + 30] ^= 1;
    Put(path, bytes);
  }

  SimDisk disk_{1};
  std::unique_ptr<keystore::Custody> custody_ = At({kPrimary, kMirror});
};

TEST_F(CustodyTest, KeepsTheLargestStateSealed) {
  EXPECT_THAT(custody_->Load(), FailsWith(StatusCode::kNotFound, kPrimary));
  keystore::CustodyState state = StateNumber(1);
  while (state.chains.size() < keystore::CustodyState::kMaxChains) {
    state.chains.push_back({Epoch{state.chains.size()}, crypto::Key::Random()});
  }
  ASSERT_OK(custody_->Create(state, MarkNumber(7)));
  disk_.LosePower();

  const auto loaded = Must(At({kPrimary})->Load());
  EXPECT_EQ(loaded.vault, state.vault);
  EXPECT_EQ(loaded.owner, state.owner);
  ASSERT_EQ(loaded.chains.size(), state.chains.size());
  for (size_t i = 0; i < state.chains.size(); ++i) {
    const std::string key(state.chains[i].key.Reveal());
    EXPECT_EQ(loaded.chains[i].oldest, state.chains[i].oldest);
    EXPECT_EQ(loaded.chains[i].key.Reveal(), key);
    EXPECT_EQ(Bytes(kPrimary).find(key), std::string::npos);
  }
  EXPECT_EQ(Must(At({kMirror})->LoadMark()), MarkNumber(7));
  EXPECT_EQ(custody_->Kind(), "file");

  state.chains.push_back({Epoch{99}, crypto::Key::Random()});
  EXPECT_FALSE(custody_->Store(state, kOldOwner).ok());
}

std::unique_ptr<keystore::Custody> SharedCustodyAt(FileSystem& files,
                                                   const std::string& path) {
  return Must(keystore::OpenCustody(
      files, {{path}, {.passes = 1, .kibibytes = 8}, /*shared=*/true},
      crypto::Secret::CopyOf("unseal")));
}

TEST_F(CustodyTest, SharedCustodyIsMarkedWithoutALockButStillFenced) {
  const TempDir dir;
  FileSystem& files = FileSystem::System();
  const auto first = SharedCustodyAt(files, dir / "custody");
  ASSERT_OK(first->Create(StateNumber(1), MarkNumber(1)));
  ASSERT_OK(first->BeginRun(kOldOwner));
  {
    const auto file =
        Must(files.Open(dir / "custody", FileSystem::Mode::kWrite));
    ASSERT_TRUE(Must(file->TryLock()));
    EXPECT_OK(first->StoreMark(MarkNumber(2), kOldOwner));
  }
  const auto second = SharedCustodyAt(files, dir / "custody");
  ASSERT_OK(second->BeginRun(kOldOwner));
  EXPECT_THAT(first->StoreMark(MarkNumber(3), kOldOwner),
              FailsWith(StatusCode::kAborted, "another server"));
  EXPECT_EQ(Must(second->LoadMark()), MarkNumber(2));
}

TEST_F(CustodyTest, TheWriterMendsAStateThatAFormerOnePutBack) {
  const auto writer = SharedCustodyAt(disk_, kPrimary);
  ASSERT_OK(writer->Create(StateNumber(1), MarkNumber(1)));
  const std::string stale = Bytes(kPrimary);
  ASSERT_OK(writer->Store(StateNumber(2), kOldOwner));
  Put(kPrimary, stale);
  EXPECT_THAT(writer->Problems(), testing::ElementsAre(HasSubstr("is behind")));
  ASSERT_OK(writer->StoreMark(MarkNumber(2), kOldOwner));
  EXPECT_EQ(Must(NumberIn(*At({kPrimary}))), 2);
}

TEST_F(CustodyTest, AWrongUnsealKeyIsDeniedAndChangesNothing) {
  Create();
  const std::string before = Bytes(kPrimary);
  const auto wrong = At({kPrimary}, "wrong");
  EXPECT_THAT(wrong->Load(),
              FailsWith(StatusCode::kPermissionDenied, "wrong unseal key"));
  EXPECT_FALSE(wrong->Store(StateNumber(2), kOldOwner).ok());
  EXPECT_FALSE(wrong->StoreMark(MarkNumber(2), kOldOwner).ok());
  EXPECT_EQ(Bytes(kPrimary), before);
}

TEST_F(CustodyTest, ARestoreCannotBringBackWhatWasForgottenMeanwhile) {
  Create();
  keystore::CustodyState claim = Must(custody_->Load());
  ASSERT_OK(At({kPrimary, kMirror})->Store(StateNumber(2), kOldOwner));
  claim.owner = kNewOwner;
  claim.reserved = Epoch{3};
  const auto stale = FailsWith(StatusCode::kAborted, "meanwhile");
  EXPECT_THAT(custody_->Store(claim, kOldOwner), stale);
  EXPECT_THAT(custody_->Store(StateNumber(2, kNewOwner), kOldOwner), stale);
  EXPECT_EQ(Must(NumberIn(*custody_)), 2);
}

TEST_F(CustodyTest, CreatingNeverOverwritesAnything) {
  Create();
  const std::string sound = Bytes(kMirror);
  DamageSlot(kMirror, 0);
  DamageSlot(kMirror, 1);
  for (const std::string& in_the_way :
       {sound, Bytes(kMirror), std::string("notes\n"), std::string(99, '\0')}) {
    Put(kMirror, in_the_way);
    EXPECT_THAT(
        At({"/new/custody", kMirror})->Create(StateNumber(2), MarkNumber(2)),
        FailsWith(StatusCode::kAlreadyExists, kMirror));
    EXPECT_EQ(Bytes(kMirror), in_the_way);
    EXPECT_FALSE(disk_.List("/new").ok());
  }
}

TEST_F(CustodyTest, ACreationThatWasInterruptedIsWholeOrCanBeRepeated) {
  for (uint64_t round = 0; round < 200; ++round) {
    disk_.Replace("/primary", {});
    disk_.HaltAfter(round % 16);
    At({kPrimary})->Create(StateNumber(1), MarkNumber(1)).IgnoreError();
    disk_.LosePower();
    custody_ = At({kPrimary});
    if (absl::IsNotFound(custody_->Load().status())) Create();
    ASSERT_EQ(Must(NumberIn(*custody_)), 1);
    ASSERT_EQ(Must(custody_->LoadMark()), MarkNumber(1));
  }
}

TEST_F(CustodyTest, SurvivesOneDamagedSlotAndReportsTwo) {
  custody_ = At({kPrimary});
  Create();
  ASSERT_OK(custody_->Store(StateNumber(2), kOldOwner));
  for (const size_t slot : {0, 1}) {
    DamageSlot(kPrimary, slot);
    EXPECT_EQ(Must(NumberIn(*custody_)), 2);
    EXPECT_EQ(custody_->Problems().size(), 1);
    EXPECT_OK(custody_->Purge(kOldOwner));
  }
  DamageSlot(kPrimary, 2);
  DamageSlot(kPrimary, 3);
  EXPECT_THAT(custody_->LoadMark(), HasReason(Reason::kTampered));
  DamageSlot(kPrimary, 0);
  DamageSlot(kPrimary, 1);
  EXPECT_THAT(custody_->Load(), HasReason(Reason::kTampered));
}

TEST_F(CustodyTest, ANewOwnerFencesTheOldOne) {
  Create();
  ASSERT_OK(At({kPrimary})->Store(StateNumber(2, kNewOwner), kOldOwner));
  const auto fenced = FailsWith(StatusCode::kAborted, "another instance");
  EXPECT_THAT(custody_->CheckOwner(kOldOwner), fenced);
  EXPECT_THAT(custody_->Store(StateNumber(3), kOldOwner), fenced);
  EXPECT_THAT(custody_->StoreMark(MarkNumber(3), kOldOwner), fenced);
  EXPECT_THAT(custody_->Purge(kOldOwner), fenced);
  EXPECT_THAT(custody_->ChangeUnsealKey(crypto::Secret(8), kOldOwner), fenced);
  EXPECT_OK(custody_->CheckOwner(kNewOwner));
}

TEST_F(CustodyTest, TakingOverAMirrorThatWasBehindFencesTheOldOwnerToo) {
  Create();
  disk_.Disconnect("/mirror");
  for (const uint64_t number : {2, 3, 4}) {
    ASSERT_OK(custody_->Store(StateNumber(number), kOldOwner));
  }
  disk_.Disconnect(std::nullopt);
  ASSERT_OK(At({kMirror})->Store(StateNumber(9, kNewOwner), kOldOwner));
  EXPECT_THAT(custody_->StoreMark(MarkNumber(2), kOldOwner),
              FailsWith(StatusCode::kAborted, "another instance"));
  EXPECT_EQ(Must(NumberIn(*At({kMirror}))), 9);
}

TEST_F(CustodyTest, AMirrorOutOfReachHoldsUpPurgeAloneAndThenCatchesUp) {
  Create();
  const std::string old_slot = Bytes(kMirror).substr(kBlock, kBlock);
  disk_.Disconnect("/mirror");
  EXPECT_OK(custody_->Store(StateNumber(2), kOldOwner));
  EXPECT_OK(custody_->StoreMark(MarkNumber(2), kOldOwner));
  EXPECT_THAT(custody_->Purge(kOldOwner),
              FailsWith(StatusCode::kFailedPrecondition, kMirror));
  EXPECT_THAT(custody_->Problems(), testing::ElementsAre(HasSubstr(kMirror)));

  disk_.Disconnect(std::nullopt);
  EXPECT_OK(custody_->Purge(kOldOwner));
  EXPECT_TRUE(custody_->Problems().empty());
  EXPECT_EQ(disk_.Platter(kMirror).find(old_slot), std::string::npos);
  EXPECT_EQ(Must(NumberIn(*At({kMirror}))), 2);
  EXPECT_EQ(Must(At({kMirror})->LoadMark()), MarkNumber(2));
}

TEST_F(CustodyTest, AMissingCopyIsFilledOnlyOnceAnEmptyFileIsThere) {
  Create();
  for (const char* const lost : {kMirror, kPrimary}) {
    ASSERT_OK(disk_.Remove(lost));
    EXPECT_THAT(custody_->Purge(kOldOwner),
                FailsWith(StatusCode::kFailedPrecondition, "an empty file"));
    Put(lost, "");
    EXPECT_OK(custody_->Purge(kOldOwner));
    EXPECT_EQ(Must(NumberIn(*At({lost}))), 1);
  }
}

TEST_F(CustodyTest, AMirrorOutranksAPrimaryThatWasRolledBack) {
  Create();
  const std::string old = Bytes(kPrimary);
  ASSERT_OK(custody_->Store(StateNumber(2), kOldOwner));
  ASSERT_OK(custody_->StoreMark(MarkNumber(2), kOldOwner));
  Put(kPrimary, old);
  EXPECT_EQ(Must(NumberIn(*custody_)), 2);
  EXPECT_EQ(Must(custody_->LoadMark()), MarkNumber(2));
}

TEST_F(CustodyTest, LeavesAloneAMirrorThatIsSomethingElse) {
  keystore::CustodyState other = StateNumber(5);
  other.vault = IdOfLetter<VaultId>('w');
  ASSERT_OK(At({kMirror})->Create(other, MarkNumber(5)));
  ASSERT_OK(At({kPrimary})->Create(StateNumber(1), MarkNumber(1)));
  for (const std::string& foreign : {Bytes(kMirror), std::string("notes")}) {
    Put(kMirror, foreign);
    EXPECT_OK(custody_->Store(StateNumber(2), kOldOwner));
    EXPECT_EQ(Must(custody_->LoadMark()), MarkNumber(1));
    EXPECT_FALSE(custody_->Purge(kOldOwner).ok());
    EXPECT_EQ(Bytes(kMirror), foreign);
  }
}

TEST_F(CustodyTest, ANewUnsealKeyAlsoReachesAMirrorThatMissedIt) {
  Create();
  disk_.Disconnect("/mirror");
  ASSERT_OK(
      custody_->ChangeUnsealKey(crypto::Secret::CopyOf("new"), kOldOwner));
  EXPECT_EQ(Must(NumberIn(*custody_)), 1);
  disk_.Disconnect(std::nullopt);
  ASSERT_OK(At({kPrimary, kMirror}, "new")->Purge(kOldOwner));
  for (const char* const path : {kPrimary, kMirror}) {
    EXPECT_EQ(Must(NumberIn(*At({path}, "new"))), 1);
    EXPECT_TRUE(absl::IsPermissionDenied(At({path})->Load().status()));
  }
}

TEST_F(CustodyTest, OneOfTheTwoKeysOpensItAfterAnInterruptedChange) {
  Create();
  std::string key = "unseal";
  for (uint64_t round = 0; round < 100; ++round) {
    const std::string next = std::to_string(round);
    disk_.HaltAfter(round % 20);
    const absl::Status changed =
        At({kPrimary, kMirror}, key)
            ->ChangeUnsealKey(crypto::Secret::CopyOf(next), kOldOwner);
    disk_.LosePower();
    if (changed.ok() || !At({kPrimary, kMirror}, key)->Load().ok()) key = next;
    ASSERT_OK(At({kPrimary, kMirror}, key)->Load());
  }
}

TEST_F(CustodyTest, KeepsEveryAcknowledgedWriteThroughFaultsAndPowerLoss) {
  Create();
  Dice dice(3);
  uint64_t next = 2;
  uint64_t state = 1;
  uint64_t mark = 1;
  for (int round = 0; round < 600; ++round) {
    disk_.FailAfter(dice.Below(30), dice.Below(4));
    disk_.HaltAfter(dice.Below(50));
    for (int i = 0; i < 8 && !disk_.halted(); ++i, ++next) {
      if (dice.OneIn(2)) {
        if (custody_->StoreMark(MarkNumber(next), kOldOwner).ok()) mark = next;
      } else if (custody_->Store(StateNumber(next), kOldOwner).ok()) {
        state = next;
        if (!custody_->Purge(kOldOwner).ok()) continue;
        const std::string slot = Bytes(kPrimary).substr(kBlock, kBlock);
        for (const char* const path : {kPrimary, kMirror}) {
          ASSERT_EQ(disk_.Platter(path).substr(kBlock, 2 * kBlock),
                    slot + slot);
        }
      }
    }
    dice.OneIn(2) ? disk_.LosePower() : disk_.Restart();
    custody_ = At({kPrimary});
    ASSERT_GE(Must(NumberIn(*custody_)), state) << "round " << round;
    ASSERT_GE(Must(custody_->LoadMark()).number, mark) << "round " << round;
    custody_ = At({kPrimary, kMirror});
  }
}

TEST_F(CustodyTest, RefusesNoLocationAndOneGivenTwice) {
  EXPECT_FALSE(CustodyAt(disk_, {}).ok());
  EXPECT_THAT(CustodyAt(disk_, {kPrimary, kPrimary}),
              FailsWith(StatusCode::kInvalidArgument, "twice"));
}

TEST(CustodyOnDisk, OfTwoThatTakeOverAtOnceExactlyOneSucceeds) {
  const TempDir dir;
  const auto open = [&] {
    return Must(CustodyAt(FileSystem::System(), {dir / "custody"}));
  };
  ASSERT_OK(open()->Create(StateNumber(1), MarkNumber(1)));
  const auto rival = IdOfLetter<InstanceId>('r');
  absl::Status rivals;
  std::thread thread(
      [&] { rivals = open()->Store(StateNumber(2, rival), kOldOwner); });
  const absl::Status ours = open()->Store(StateNumber(3, kNewOwner), kOldOwner);
  thread.join();
  EXPECT_NE(ours.ok(), rivals.ok());
  EXPECT_OK(open()->CheckOwner(ours.ok() ? kNewOwner : rival));
}

TEST(CustodyOnDisk, AFolderInItsPlaceIsAnErrorThatNamesIt) {
  const TempDir dir;
  const auto custody = Must(CustodyAt(FileSystem::System(), {dir.path()}));
  EXPECT_THAT(custody->Create(StateNumber(1), MarkNumber(1)),
              FailsWith(StatusCode::kFailedPrecondition, dir.path()));
}

}  // namespace
}  // namespace keyshred::test
