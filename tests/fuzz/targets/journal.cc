// Each part is a letter, a byte for a commit's number, and a body. It adds to a
// journal's folder, with checksums that hold:
//   s  a snapshot that holds the body as a value
//   f  a new segment
//   c  a commit that writes the body as a value
//   r  a commit with the body as its entries
//   h  a commit from another history
//   e  edits to the last file
//   g  the same as s, in a new generation
// Any other letter appends the body as it is.

#include "keystore/storage/journal.h"

#include "absl/strings/str_cat.h"
#include "base/byte_cursor.h"
#include "base/files.h"
#include "keystore/storage/checksum.h"
#include "keystore/storage/journal_files.h"
#include "tests/fuzz/targets/targets.h"
#include "tests/fuzz/targets/tools.h"
#include "tests/support/sim_storage.h"

namespace keyshred::fuzz {
namespace {

using keystore::JournalFileName;
using keystore::Position;
using Contents = test::SimStorage::Contents;

constexpr const char* kJournalFolder = "/journal";

Position PositionAt(uint64_t number, absl::string_view history = "") {
  return {number, crypto::Sha256({history, BigEndian(number)})};
}

std::string SnapshotFile(test::SimDisk& disk, const Position& position,
                         absl::string_view value) {
  std::string file = keystore::WithChecksum(absl::StrCat(
      "KSS\x01", BigEndian(position.number), position.hash.bytes()));
  test::SimStorage storage(disk, {{"!", std::string(value)}});
  Sure(keystore::WriteDump(*Sure(storage.Read()), SinkToString(file)));
  return file;
}

void LayOutJournal(absl::string_view input, test::SimDisk& disk) {
  test::SimDisk::Files files;
  JournalFileName name{.generation = 1, .number = 1};
  for (const absl::string_view part : PartsOf(input)) {
    ByteCursor cursor(part);
    const absl::string_view kind = cursor.Take(1);
    // Near zero or near the largest.
    const uint64_t number = (cursor.Number(1) ^ 0x80) - 0x80;
    const absl::string_view body = cursor.rest();
    const Position at = PositionAt(number);
    const Position before = PositionAt(number - 1, kind == "h" ? kind : "");
    if (kind == "s" || kind == "g") {
      name = {name.generation + (kind == "g"), number,
              JournalFileName::Kind::kSnapshot};
    } else if (kind == "f") {
      name = {name.generation, number};
    }
    std::string& file = files[name.PathIn(kJournalFolder)];
    if (kind == "s" || kind == "g") {
      file = SnapshotFile(disk, at, body);
    } else if (kind == "c" || kind == "h") {
      file += EncodeJournalRecord(
          before, at, {{"!", std::string(body)}, {BigEndian(number), ""}});
    } else if (kind == "r") {
      file += keystore::WithChecksum(
          absl::StrCat("KSJ\x01", BigEndian(number), at.hash.bytes(),
                       before.hash.bytes(), BigEndian(body.size()), body));
    } else if (kind == "e") {
      file = Edited(std::move(file), body);
    } else {
      absl::StrAppend(&file, body);
    }
  }
  disk.Replace(kJournalFolder, files);
}

absl::Status ReplayInto(keystore::Journal& journal, Contents& contents) {
  return journal.ReplayAll([&](const keystore::Batch& batch) {
    test::ApplyBatch(batch, contents);
    return absl::OkStatus();
  });
}

void CheckReopensAs(test::SimDisk& disk, const Position& end,
                    const Contents& contents) {
  const auto journal =
      Sure(keystore::Journal::Open(disk, kJournalFolder, {.read_only = true}));
  Contents again;
  Sure(ReplayInto(*journal, again));
  FUZZ_CHECK(journal->End() == end && again == contents);
  FUZZ_CHECK(Sure(journal->ReadBack("!")) == contents.at("!"));
}

}  // namespace

void FuzzJournal(absl::string_view input) {
  test::SimDisk disk(1);
  LayOutJournal(input, disk);
  const auto opened = keystore::Journal::Open(disk, kJournalFolder);
  if (!opened.ok()) return;
  keystore::Journal& journal = **opened;
  const Position end = journal.End().value_or(Position());
  journal.ReadBack("!").IgnoreError();
  journal
      .ReplayAfter(PositionAt(end.number - 2),
                   [](const keystore::Batch&) { return absl::OkStatus(); })
      .IgnoreError();
  Contents contents;
  // No vault makes 2^64 commits.
  if (!ReplayInto(journal, contents).ok() || end.number >= UINT64_MAX - 1) {
    return;
  }

  // A journal that reads from end to end keeps what is added to it.
  const Position next = PositionAt(end.number + 1, "added");
  Sure(journal.Append(next, {{"!", "added"}}));
  contents["!"] = "added";
  CheckReopensAs(disk, next, contents);
  test::SimStorage storage(disk, contents);
  Sure(journal.TakeSnapshot(*Sure(storage.Read()), next));
  CheckReopensAs(disk, next, contents);
}

}  // namespace keyshred::fuzz
