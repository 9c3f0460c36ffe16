#include "tests/cluster/workload.h"

#include <algorithm>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_split.h"
#include "absl/time/clock.h"
#include "base/clock.h"
#include "crypto/merkle.h"
#include "keyshred/v1/erasure.pb.h"
#include "keyshred/v1/evidence.pb.h"
#include "tests/support/matchers.h"

namespace keyshred::test {
namespace {

constexpr int kCustomers = 20'000;
constexpr int kRegulars = 8;
// How many subjects wait for their erasure, while caches take in their keys.
constexpr size_t kDoomedAhead = 6;
constexpr absl::Duration kRacePeriod = absl::Milliseconds(250);
constexpr absl::Duration kBusyPeriod = absl::Milliseconds(100);
constexpr absl::Duration kErasePeriod = absl::Milliseconds(500);
// Short, so that a client of one failed node keeps trying what it has cached.
constexpr absl::Duration kOneNodeTimeout = absl::Milliseconds(700);
constexpr absl::Duration kLongestRecovery = absl::Minutes(3);

absl::Duration UptimeNow() { return Clock::System().Uptime(); }

// The longest time, after `fault`, within which no call of `caller` both began
// and succeeded. One that began earlier may have been committed earlier.
absl::Duration LongestGap(const History& history, const std::string& caller,
                          absl::Duration fault) {
  absl::Duration longest;
  absl::Duration since = fault;
  for (const History::Use& use : history.uses) {
    if (use.caller == caller && use.status.ok() && use.begin > fault) {
      longest = std::max(longest, use.end - std::exchange(since, use.begin));
    }
  }
  return longest;
}

bool SucceededAfter(const History& history, const std::string& caller,
                    absl::Duration time) {
  return std::any_of(
      history.uses.rbegin(), history.uses.rend(), [&](const History::Use& use) {
        return use.begin > time && use.status.ok() && use.caller == caller;
      });
}

}  // namespace

Routines::~Routines() {
  stopped_.Notify();
  for (std::thread& thread : threads_) thread.join();
}

void Routines::Every(absl::Duration period, std::function<void()> step) {
  threads_.emplace_back([this, period, step = std::move(step)] {
    while (!stopped_.WaitForNotificationWithTimeout(period -
                                                    UptimeNow() % period)) {
      step();
    }
  });
}

Workload::Workload(TestCluster& cluster, absl::Duration timeout)
    : cluster_(cluster),
      timeout_(timeout),
      anywhere_(recorder_, "calls", cluster.AtAll(), timeout) {
  for (int node = 0; node < cluster.size(); ++node) {
    detours_.push_back(Must(client::Connection::Create(cluster.AtAll(node))));
  }
  store_.Run(absl::StrCat(
      "CREATE TABLE customer (id int PRIMARY KEY); INSERT INTO customer SELECT "
      "generate_series(1, ",
      kCustomers, ");"));
  cluster.ApplyCatalog("postgres", store_.location());
  for (int i = 0; i < kRegulars; ++i) {
    const SealedName made =
        anywhere_.Encrypt(absl::StrCat("regular-", i)).value();
    regulars_.push_back(survivors_[made.key] = made);
  }
  Routines& routines = routines_.emplace();
  const Client library = Must(Client::Create({cluster.AtAll(), timeout}));
  KeepWarm(routines, "warm", Must(Client::Create({cluster.AtAll(), timeout})));
  std::vector<Caller> racers = {anywhere_, {recorder_, "library", library}};
  for (int node = 0; node < cluster.size(); ++node) {
    const Endpoint one = cluster.At(node);
    const Caller calls(recorder_, absl::StrCat("calls to node ", node), one,
                       kOneNodeTimeout);
    const Caller cache(recorder_, absl::StrCat("library at node ", node),
                       Must(Client::Create({one, kOneNodeTimeout})));
    racers.push_back(calls);
    for (const Caller& witness : {calls, cache}) {
      routines.Every(kErasePeriod,
                     [this, witness] { witness.Decrypt(Doomed()); });
      // Alone, since a batch fails or waits for any key that is not cached.
      routines.Every(kBusyPeriod,
                     [this, witness] { witness.Decrypt(LastErased()); });
    }
    const std::shared_ptr connection = Must(client::Connection::Create(one));
    routines.Every(kErasePeriod,
                   [this, connection] { TakeCheckpoint(*connection); });
  }
  for (size_t i = 0; i < racers.size(); ++i) {
    routines.Every(kRacePeriod, [this, racers, i] {
      Race(racers[i], racers[(i + 1) % racers.size()]);
    });
  }
  routines.Every(kBusyPeriod, [this] { Doom(); });
  routines.Every(kErasePeriod, [this] { EraseNext(); });
  routines.Every(kBusyPeriod, [this] { FollowCases(); });
}

// All racers make the same new subject's key. Another client reads at once.
void Workload::Race(const Caller& caller, const Caller& reader) {
  const auto made =
      caller.Encrypt(absl::StrCat("raced-", UptimeNow() / kRacePeriod));
  if (!made) return;
  reader.Decrypt({*made});
  const std::lock_guard lock(mutex_);
  survivors_.emplace(made->key, *made);
}

void Workload::KeepWarm(Routines& routines, const std::string& name,
                        Client client) {
  const Caller warm(recorder_, name, std::move(client), /*warm=*/true);
  const auto step = [this, warm] {
    warm.Encrypt(regulars_.front().subject);
    warm.Decrypt(regulars_);
  };
  step();
  routines.Every(kBusyPeriod, step);
}

Workload::Outage Workload::Withstand(int victim,
                                     const std::function<void()>& fault) {
  victim_ = victim;
  const ClientOptions options{cluster_.AtAll(), timeout_};
  const std::vector<Caller> writers = {
      {recorder_, "writing calls", options.endpoint, timeout_},
      {recorder_, "writing library",
       ClientLeasingAt(cluster_[victim], options)}};
  Routines routines;
  KeepWarm(routines, "warm at the victim",
           ClientLeasingAt(cluster_[victim], options));
  for (const Caller& writer : writers) {
    routines.Every(kBusyPeriod, [this, writer] {
      const auto made = writer.Encrypt(absl::StrCat("new-", ++new_subjects_));
      const std::lock_guard lock(mutex_);
      if (made) survivors_.emplace(made->key, *made);
    });
  }
  const auto await_progress = [&] {
    const absl::Duration since = UptimeNow();
    std::unique_lock lock(mutex_);
    // The next one may be on its way already.
    const size_t later_case = accepted_ + 1;
    lock.unlock();
    const auto progressed = [&] {
      absl::SleepFor(kBusyPeriod);
      const std::lock_guard hold(mutex_);
      return erased_.contains(later_case) &&
             recorder_.With([&](const History& history) {
               return SucceededAfter(history, "writing calls", since) &&
                      SucceededAfter(history, "writing library", since) &&
                      SucceededAfter(history, "warm at the victim", since);
             });
    };
    EXPECT_TRUE(Eventually(progressed, kLongestRecovery));
  };
  await_progress();
  const absl::Duration begin = UptimeNow();
  fault();
  await_progress();
  return recorder_.With([&](const History& history) {
    Outage outage{LongestGap(history, "writing calls", begin),
                  LongestGap(history, "writing library", begin)};
    outage.of_erasures = UptimeNow() - begin;
    for (const History::Use& use : history.uses) {
      if (!use.warm || use.end < begin) continue;
      outage.of_warm_client =
          std::max(outage.of_warm_client, use.end - use.begin);
    }
    return outage;
  });
}

void Workload::Doom() {
  std::unique_lock lock(mutex_);
  if (doomed_.size() >= accepted_ + kDoomedAhead) return;
  const std::string subject = absl::StrCat(doomed_.size() + 1);
  lock.unlock();
  const auto made = anywhere_.Encrypt(subject);
  lock.lock();
  if (made) doomed_.push_back(*made);
}

void Workload::EraseNext() {
  std::unique_lock lock(mutex_);
  if (accepted_ == doomed_.size()) return;
  const std::string subject = doomed_[accepted_].subject;
  lock.unlock();
  recorder_.With(
      [&](History& history) { history.asked.emplace(subject, UptimeNow()); });
  v1::EraseRequest request;
  request.add_requests()->mutable_subject()->set_id(subject);
  const auto list =
      admin().Call<v1::CaseList>("Erasure/Erase", request, timeout_);
  EXPECT_TRUE(list.ok() || absl::IsUnavailable(list.status())) << list.status();
  if (!list.ok()) return;
  Record(subject, list->cases(0));
  lock.lock();
  open_cases_[list->cases(0).case_()] = accepted_++;
}

void Workload::FollowCases() {
  v1::GetCasesRequest request;
  std::unique_lock lock(mutex_);
  for (const auto& [id, place] : open_cases_) request.add_cases(id);
  lock.unlock();
  if (request.cases().empty()) return;
  const auto list =
      admin().Call<v1::CaseList>("Erasure/GetCases", request, timeout_);
  EXPECT_TRUE(list.ok() || absl::IsUnavailable(list.status())) << list.status();
  if (!list.ok()) return;
  lock.lock();
  for (const v1::Case& view : list->cases()) {
    const size_t place = open_cases_.at(view.case_());
    Record(doomed_[place].subject, view);
    if (view.state() != v1::Case::VERIFIED) continue;
    erased_.insert(place);
    open_cases_.erase(view.case_());
  }
}

void Workload::Record(const std::string& subject, const v1::Case& view) {
  History::Report report{subject, view.case_(), UptimeNow()};
  for (const v1::DestroyedKey& key : view.destroyed_keys()) {
    report.destroyed_keys.push_back(key.id());
  }
  recorder_.With([&](History& history) { history.reports.push_back(report); });
}

std::vector<SealedName> Workload::Doomed() {
  const std::lock_guard lock(mutex_);
  std::vector<SealedName> items;
  for (size_t place = 0; place < doomed_.size(); ++place) {
    if (!erased_.contains(place)) items.push_back(doomed_[place]);
  }
  return items;
}

std::vector<SealedName> Workload::LastErased() {
  const std::lock_guard lock(mutex_);
  if (erased_.empty()) return {};
  return {doomed_[*erased_.rbegin()]};
}

void Workload::TakeCheckpoint(client::Connection& connection) {
  const auto reply = connection.Call<v1::GetCheckpointResponse>(
      "Evidence/GetCheckpoint", v1::GetCheckpointRequest(), timeout_);
  if (!reply.ok()) return;
  const crypto::Checkpoint checkpoint = Must(
      crypto::OpenCheckpoint(reply->checkpoint(), cluster_[0].verifier_key()));
  recorder_.With(
      [&](History& history) { history.checkpoints.push_back(checkpoint); });
}

History Workload::Finish() {
  routines_.reset();
  Eventually(
      [&] {
        FollowCases();
        return open_cases_.empty();
      },
      kLongestRecovery);
  const std::set<std::string> readable = ReadKeysBack();
  History history = recorder_.With([](History& all) { return std::move(all); });
  history.readable_keys = readable;
  ReadCases(history);
  ReadLedger(history);
  history.subjects_with_rows =
      absl::StrSplit(store_.Run("SELECT id FROM customer;"), '\n');
  EXPECT_GE(history.subjects_with_rows.size(),
            kCustomers - history.asked.size());
  return history;
}

std::set<std::string> Workload::ReadKeysBack() {
  std::vector<SealedName> all = doomed_;
  for (const auto& [key, item] : survivors_) all.push_back(item);
  std::map<std::string, int> reads;
  for (int node = 0; node < cluster_.size(); ++node) {
    const Caller last(recorder_, absl::StrCat("the last call to node ", node),
                      cluster_.At(node), kLongestRecovery);
    for (auto next = all.begin(); next != all.end();) {
      const auto first = std::exchange(
          next, next + std::min<ptrdiff_t>(1000, all.end() - next));
      for (const std::string& key : last.Decrypt({first, next})) ++reads[key];
    }
  }
  std::set<std::string> readable;
  for (const auto& [key, count] : reads) {
    if (count == cluster_.size()) readable.insert(key);
  }
  return readable;
}

void Workload::ReadCases(History& history) {
  v1::ListCasesRequest request;
  do {
    const auto page = Must(admin().Call<v1::CaseList>(
        "Erasure/ListCases", request, kLongestRecovery));
    for (const v1::Case& view : page.cases()) {
      if (view.state() != v1::Case::VERIFIED) continue;
      history.verified_cases.insert(view.case_());
    }
    request.set_page_token(page.next_page_token());
  } while (!request.page_token().empty());
}

void Workload::ReadLedger(History& history) {
  const std::vector<nlohmann::json> lines =
      cluster_[0].Run({"audit", "export"}).JsonLines();
  const std::string note = lines.at(0).at("checkpoint");
  history.checkpoints.push_back(
      Must(crypto::OpenCheckpoint(note, cluster_[0].verifier_key())));
  history.ledger_origin = history.checkpoints.back().origin;
  for (size_t i = 1; i < lines.size(); ++i) {
    std::string leaf;
    EXPECT_TRUE(
        absl::Base64Unescape(lines[i].at("leaf").get<std::string>(), &leaf));
    history.ledger_leaves.push_back(crypto::LeafHash(leaf));
  }
}

}  // namespace keyshred::test
