#include "shredder/cases/scheduler.h"

#include <algorithm>
#include <set>
#include <utility>

#include "base/bytes.h"
#include "base/status.h"
#include "keystore/subjects.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/no_return.h"
#include "shredder/cases/prefetch.h"
#include "shredder/cases/progress.h"
#include "shredder/tables.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMaxAttemptsAtOnce = 10'000;
// Every other write waits for a commit, so this bounds their delay.
constexpr size_t kMaxCasesInCommit = 1000;
// How long an attempt waits for a store before it does what it can without.
constexpr absl::Duration kPatience = absl::Seconds(2);
constexpr absl::Duration kTimeSetAside = absl::Minutes(10);
// The clock can jump, and patience runs out, without a bell.
constexpr absl::Duration kLongestSleep = absl::Milliseconds(250);

}  // namespace

bool Scheduler::CollectReplies() {
  const absl::Time now = coordinator_.vault().clock().Now();
  const absl::Duration uptime = Clock::System().Uptime();
  bool any = false;
  for (auto& [store, lane] : lanes_) {
    if (!lane.done.exchange(false)) continue;
    if (lane.thread.joinable()) lane.thread.join();
    any = true;
    for (StoreErrand& errand : std::exchange(lane.errands, {})) {
      // Cases that failed together are retried together, and share calls again.
      AbsorbReplies(errand, now, Jitter(), [&](Runner& runner) {
        auto& entry = static_cast<Entry&>(runner);
        entry.news = true;
        entry.impatient = false;
        entry.last_news = uptime;
      });
    }
  }
  return any;
}

absl::StatusOr<Attempt> Scheduler::Load(keystore::Reader& reader,
                                        const CaseId& id) {
  KS_ASSIGN_OR_RETURN(stored::Case record, LoadCase(reader, id));
  KS_ASSIGN_OR_RETURN(const Catalog* catalog,
                      coordinator_.CatalogAt(reader, record.catalog_version()));
  KS_ASSIGN_OR_RETURN(CaseSecrets secrets, OpenSecrets(reader, record));
  KS_ASSIGN_OR_RETURN(stored::Subject subject,
                      keystore::LoadSubject(reader, SubjectOf(record)));
  auto plan = HasWorkLeft(record)
                  ? plans_.Get(*catalog, secrets.ids, record.scope())
                  : std::make_shared<Plan>(Plan{.catalog = catalog});
  return Attempt(std::move(plan), std::move(record), std::move(secrets),
                 std::move(subject), reader.now());
}

absl::Status Scheduler::Admit(keystore::Reader& reader,
                              std::vector<Entry*>& admitted) {
  KS_ASSIGN_OR_RETURN(paused_, AreErasuresPaused(reader));
  next_due_ = absl::InfiniteFuture();
  unloadable_ = absl::OkStatus();
  if (paused_) return absl::OkStatus();
  ++waves_;
  std::erase_if(set_aside_, [&](const auto& entry) {
    return entry.second.until <= reader.now();
  });
  std::vector<CaseId> due;
  const auto load_due = [&] {
    PrefetchCasesToRun(reader, [&] { return due; });
    for (const CaseId& id : std::exchange(due, {})) {
      const auto aside = set_aside_.find(id);
      absl::StatusOr<Attempt> attempt =
          aside == set_aside_.end() ? Load(reader, id) : aside->second.why;
      if (!attempt.ok()) {  // The others go on.
        unloadable_ = Annotate(attempt.status(), "case " + id.ToHex());
        continue;
      }
      auto entry =
          std::make_unique<Entry>(Entry{{*std::move(attempt), waves_}});
      admitted.push_back(entry.get());
      entries_[id] = std::move(entry);
    }
  };
  KS_RETURN_IF_ERROR(reader.Scan(
      table::kDueCases, "", [&](absl::string_view key, absl::string_view) {
        const CaseId id = CaseIdAtEndOf(key);
        if (entries_.size() + due.size() >= kMaxAttemptsAtOnce) load_due();
        if (entries_.size() >= kMaxAttemptsAtOnce) return false;
        if (entries_.contains(id)) return true;
        const absl::Time time = absl::FromUnixMicros(
            static_cast<int64_t>(FromBigEndian(key.substr(1, 8))));
        if (time > reader.now()) {
          next_due_ = time;
          return false;
        }
        due.push_back(id);
        return true;
      }));
  load_due();
  return absl::OkStatus();
}

std::vector<Scheduler::Entry*> Scheduler::EntriesToSave() {
  keystore::Leases& leases = coordinator_.vault().leases();
  const absl::Duration uptime = Clock::System().Uptime();
  std::map<keystore::Leases::Ticket, bool> tickets;
  std::vector<Entry*> chosen;
  for (auto& [id, entry] : entries_) {
    Attempt& attempt = entry->attempt;
    if (entry->ticket) {
      const auto [settled, unasked] = tickets.try_emplace(*entry->ticket);
      if (unasked) settled->second = leases.IsSettled(*entry->ticket);
      if (settled->second) {
        entry->ticket.reset();
        entry->news = true;
        attempt.progressed |= !attempt.record.keys().empty();
      }
    }
    if (!entry->impatient && uptime - entry->last_news > kPatience) {
      entry->impatient = entry->news = true;
    }
    if (!entry->news) continue;
    const bool waits = attempt.calls_in_flight > 0;
    entry->steps.clear();
    if (entry->stale) {
      if (!waits) chosen.push_back(entry.get());
      continue;
    }
    if (HasWorkLeft(attempt.record)) {
      entry->steps = attempt.NextSteps(entry->impatient);
    }
    if ((!waits && entry->steps.empty() && !entry->ticket) ||
        attempt.must_save || (entry->impatient && attempt.progressed) ||
        MayStart(attempt, entry->impatient) ||
        (attempt.record.started() != 0 && HasKeysToDestroy(attempt))) {
      chosen.push_back(entry.get());
    } else {
      entry->news = false;
    }
  }
  return chosen;
}

absl::Status Scheduler::Save(const std::vector<Entry*>& entries) {
  keystore::Vault& vault = coordinator_.vault();
  std::vector<ProgressWriter::Result> results;
  absl::Status status = vault.Write([&](keystore::Writer& writer) {
    KS_ASSIGN_OR_RETURN(paused_, AreErasuresPaused(writer));
    if (paused_) return absl::OkStatus();
    PrefetchCasesToRun(writer, [&] {
      std::vector<CaseId> ids;
      ids.reserve(entries.size());
      for (const Entry* entry : entries)
        ids.push_back(IdOf(entry->attempt.record));
      return ids;
    });
    ProgressWriter progress(vault, writer);
    for (Entry* entry : entries) {
      const auto result =
          progress.Save(entry->attempt, !entry->ticket, entry->impatient);
      // Storage that is out of reach is no fault of this case.
      if (absl::IsUnavailable(result.status())) return result.status();
      // Storage that is out of reach is not this case's fault.
      if (absl::IsUnavailable(result.status())) return result.status();
      if (!result.ok()) {
        set_aside_[IdOf(entry->attempt.record)] = {
            result.status(), writer.now() + kTimeSetAside};
        return result.status();
      }
      results.push_back(*result);
    }
    return absl::OkStatus();
  });
  coordinator_.changes().Ring();
  if (!status.ok()) {
    // The attempts may now believe what was never written.
    results.assign(entries.size(), ProgressWriter::Result::kStale);
    for (Entry* entry : entries) entry->attempt.record.set_revision(0);
  }
  const keystore::Leases::Ticket ticket = vault.leases().TakeTicket();
  for (size_t i = 0; i < results.size(); ++i) {
    Entry& entry = *entries[i];
    if (results[i] == ProgressWriter::Result::kEnded ||
        (!status.ok() && entry.attempt.calls_in_flight == 0)) {
      entries_.erase(IdOf(entry.attempt.record));
      continue;
    }
    if (results[i] == ProgressWriter::Result::kRevoked) entry.ticket = ticket;
    entry.stale = results[i] == ProgressWriter::Result::kStale;
    entry.news = false;
    entry.steps.clear();
    if (!entry.stale) entry.steps = entry.attempt.NextSteps(entry.impatient);
  }
  return status;
}

bool Scheduler::Dispatch(bool in_background,
                         const std::vector<Entry*>& unsaved) {
  if (close_breakers_.exchange(false)) {
    for (auto& [store, lane] : lanes_) lane.close_breakers = true;
  }
  std::set<uint64_t> waiting;
  for (const Entry* entry : unsaved) waiting.insert(entry->wave);
  std::vector<Runner*> runners;
  for (auto& [id, entry] : entries_) {
    if (entry->steps.empty() || waiting.contains(entry->wave)) continue;
    runners.push_back(entry.get());
  }
  const auto is_free = [&](const std::string& store) {
    const auto lane = lanes_.find(store);
    return lane == lanes_.end() || lane->second.errands.empty();
  };
  auto by_store =
      BeginErrands(runners, is_free, coordinator_.vault().clock().Now());
  for (auto& [store, errands] : by_store) {
    Lane& lane =
        lanes_
            .try_emplace(store, StoreCaller(coordinator_.vault(),
                                            coordinator_.gate(), &cancelled_))
            .first->second;
    if (std::exchange(lane.close_breakers, false)) lane.caller.CloseBreakers();
    lane.errands = std::move(errands);
    const auto run = [this, &lane] {
      for (StoreErrand& errand : lane.errands) lane.caller.Run(errand);
      lane.done = true;
      work_.Ring();
    };
    if (in_background) {
      lane.thread = std::thread(run);
    } else {
      run();
    }
  }
  return !by_store.empty();
}

absl::StatusOr<bool> Scheduler::TakeTurn(bool in_background) {
  keystore::Vault& vault = coordinator_.vault();
  bool active = CollectReplies();
  std::vector<Entry*> admitted;
  const absl::Status read = vault.Read(
      [&](keystore::Reader& reader) { return Admit(reader, admitted); });
  const keystore::Leases::Ticket ticket = vault.leases().TakeTicket();
  for (Entry* entry : admitted) {
    entry->last_news = Clock::System().Uptime();
    const Attempt& attempt = entry->attempt;
    if (attempt.record.started() != 0 && attempt.HadKeys()) {
      entry->ticket = ticket;
    }
  }
  KS_RETURN_IF_ERROR(read);
  if (paused_) return active;

  const std::vector<Entry*> chosen = EntriesToSave();
  // The stores work for the other waves during the commits.
  if (in_background && !chosen.empty()) Dispatch(in_background, chosen);
  // Nothing is dispatched after a failure, so no attempt gets ahead of a save.
  for (size_t first = 0; first < chosen.size(); first += kMaxCasesInCommit) {
    const absl::Span<Entry* const> some =
        absl::MakeSpan(chosen).subspan(first, kMaxCasesInCommit);
    KS_RETURN_IF_ERROR(Save({some.begin(), some.end()}));
    if (paused_) return true;
  }
  active |= !chosen.empty();
  active |= Dispatch(in_background);
  if (entries_.empty()) {
    // A file may be replaced, or a server moved, before the next case.
    for (auto& [store, lane] : lanes_) lane.caller.Disconnect();
    plans_ = {};
  }
  if (!active) KS_RETURN_IF_ERROR(unloadable_);
  return active;
}

void Scheduler::AwaitWork(uint64_t seen) {
  keystore::Vault& vault = coordinator_.vault();
  const absl::Duration sleep =
      std::min(kLongestSleep, next_due_ - vault.clock().Now());
  std::optional<keystore::Leases::Ticket> oldest;
  for (const auto& [id, entry] : entries_) {
    if (entry->ticket && (!oldest || entry->ticket < oldest)) {
      oldest = entry->ticket;
    }
  }
  if (!oldest || paused_) return work_.Await(seen, sleep);
  constexpr absl::Duration kSlice = absl::Milliseconds(2);
  for (absl::Duration slept; slept < sleep && work_.rings() == seen;
       slept += kSlice) {
    if (vault.leases().AwaitSettled(*oldest, kSlice)) return;
  }
}

void Scheduler::Join() {
  for (auto& [store, lane] : lanes_) {
    if (lane.thread.joinable()) lane.thread.join();
  }
  lanes_.clear();
  entries_.clear();
  cancelled_ = false;
}

}  // namespace keyshred::shredder
