#include "client/key_source.h"

#include <algorithm>
#include <numeric>

#include "absl/container/flat_hash_map.h"
#include "client/backoff.h"
#include "client/key_names.h"

namespace keyshred::client {
namespace {

constexpr size_t kKeysPerFetch = 1000;

absl::Status NoKeyInTime() {
  return Error(Reason::kUnreachable, "the vault gave no key in time");
}

// Tells the keeper how one fetch fares at the node of its lease.
class FetchWatch {
 public:
  static constexpr absl::Duration kInterval = absl::Milliseconds(500);

  explicit FetchWatch(LeaseKeeper& keeper) : keeper_(keeper) {}

  Node& Begin() {
    Node* const granter = keeper_.granter();
    if (granter != node_) {
      // If no node is quicker, the fetch must get to finish on one.
      patience_ = node_ == nullptr ? absl::Seconds(4) : 2 * patience_;
      since_ = Clock::System().Uptime();
      node_ = granter;
    }
    return *node_;
  }

  void Complain() {
    keeper_.Doubt(*node_, Clock::System().Uptime() >= since_ + patience_);
  }

  absl::Status GoOn() {
    if (keeper_.granter() != node_) {
      return absl::AbortedError("the lease has moved to another node");
    }
    Complain();
    return absl::OkStatus();
  }

 private:
  LeaseKeeper& keeper_;
  Node* node_ = nullptr;
  absl::Duration since_;
  absl::Duration patience_;
};

}  // namespace

class KeySource::Deadline {
 public:
  explicit Deadline(Patience patience)
      : end_(Clock::System().Uptime() + patience.timeout),
        retry_(patience.retry) {}

  absl::Duration left() const { return end_ - Clock::System().Uptime(); }
  bool passed() const { return left() <= absl::ZeroDuration(); }

  bool Outlasts(const absl::Status& failure) const {
    // The lease has ended, and the next one is on its way.
    if (absl::IsAborted(failure)) return true;
    return retry_ &&
           (absl::IsUnavailable(failure) || absl::IsResourceExhausted(failure));
  }

 private:
  const absl::Duration end_;
  const bool retry_;
};

absl::Status KeySource::Persist(const Deadline& deadline, Attempt attempt) {
  for (Backoff backoff(absl::Seconds(1));;) {
    const LeaseKeeper::News news = keeper_.Latest();
    const std::optional<absl::Status> result = attempt();
    if (result && result->ok()) return *result;
    absl::Status failure = result.value_or(news.failure);
    if (absl::IsAborted(failure) && !news.failure.ok()) failure = news.failure;
    if (!failure.ok() && !deadline.Outlasts(failure)) return failure;
    keeper_.AwaitNews(news, std::min(backoff.Next(), deadline.left()));
    if (deadline.passed()) {
      return failure.ok() || absl::IsAborted(failure) ? NoKeyInTime() : failure;
    }
  }
}

absl::Status KeySource::AwaitLease(Patience patience) {
  return Persist(Deadline(patience), [&]() -> std::optional<absl::Status> {
    if (!cache_.IsLive()) return std::nullopt;
    return absl::OkStatus();
  });
}

absl::StatusOr<std::vector<absl::Status>> KeySource::Fetch(
    absl::Span<const KeyQuery> queries, const Deadline& deadline) {
  if (deadline.passed()) return NoKeyInTime();
  absl::StatusOr<std::vector<absl::Status>> answers;
  FetchWatch watch(keeper_);
  KS_RETURN_IF_ERROR(Persist(deadline, [&]() -> std::optional<absl::Status> {
    const auto fetch = cache_.BeginFetch(queries);
    if (!fetch) return std::nullopt;
    v1::FetchKeysResponse reply;
    const absl::Status status = watch.Begin().CallWhile(
        "Leases/FetchKeys", fetch->request, reply, deadline.left(),
        FetchWatch::kInterval, [&] { return watch.GoOn(); });
    if (absl::IsUnavailable(status)) watch.Complain();
    KS_RETURN_IF_ERROR(status);
    answers = cache_.EndFetch(*fetch, queries, reply);
    return answers.status();
  }));
  return answers;
}

// The state of one WithEach.
class KeySource::Batch {
 public:
  Batch(KeySource& source, absl::Span<const KeyQuery> queries,
        Patience patience, BatchUser use)
      : source_(source),
        queries_(queries),
        deadline_(patience),
        use_(use),
        results_(queries.size()),
        loans_(queries.size()) {}

  std::vector<absl::Status> Run() && {
    std::vector<size_t> pending(queries_.size());
    std::iota(pending.begin(), pending.end(), 0);
    while (!pending.empty()) {
      for (const size_t index : pending) {
        if (!UseCached(index)) Want(index);
      }
      FetchWanted();
      pending = Unfinished();
    }
    return std::move(results_);
  }

 private:
  struct Loan {
    KeyId id;
    LeasedCache::Mark mark;
  };

  bool UseCached(size_t index) {
    Loan loan{.mark = source_.cache_.mark()};
    const auto result = source_.cache_.Use(
        queries_[index], [&](const KeyId& id, const crypto::Key& key) {
          loan.id = id;
          return use_(index, id, key);
        });
    if (!result) return false;
    results_[index] = *result;
    loans_[index] = loan;
    return true;
  }

  void Want(size_t index) {
    const KeyQuery& query = queries_[index];
    results_[index] = failure_;
    if (failure_.ok() && !query.id) results_[index] = CheckName(query.name);
    if (!results_[index].ok()) return;
    const auto [place, added] = places_.try_emplace(
        {query.id.value_or(KeyId()), query.name}, wanted_.size());
    if (added) wanted_.push_back(query);
    waiting_.emplace_back(index, place->second);
    // Half, so that a fetch does not push its own keys out.
    if (wanted_.size() >= std::min(kKeysPerFetch, source_.capacity_ / 2)) {
      FetchWanted();
    }
  }

  void FetchWanted() {
    if (wanted_.empty()) return;
    const auto answers = source_.Fetch(wanted_, deadline_);
    failure_ = answers.status();
    for (const auto& [index, place] : waiting_) {
      results_[index] = answers.ok() ? (*answers)[place] : failure_;
      if (results_[index].ok()) UseCached(index);
    }
    wanted_.clear();
    waiting_.clear();
    places_.clear();
  }

  // Those whose key never stayed, or was revoked after its use.
  std::vector<size_t> Unfinished() {
    std::vector<size_t> unfinished;
    for (size_t index = 0; index < results_.size(); ++index) {
      std::optional<Loan>& loan = loans_[index];
      if (!results_[index].ok() ||
          (loan && source_.cache_.IsGoodSince(loan->id, loan->mark))) {
        continue;
      }
      loan.reset();
      unfinished.push_back(index);
    }
    return unfinished;
  }

  KeySource& source_;
  const absl::Span<const KeyQuery> queries_;
  const Deadline deadline_;
  const BatchUser use_;
  std::vector<absl::Status> results_;
  std::vector<std::optional<Loan>> loans_;
  absl::Status failure_;  // Of a whole fetch. No other follows it.

  // The next fetch, with each key once, and which query waits for which.
  std::vector<KeyQuery> wanted_;
  absl::flat_hash_map<std::pair<KeyId, KeyName>, size_t> places_;
  std::vector<std::pair<size_t, size_t>> waiting_;
};

absl::Status KeySource::With(const KeyQuery& query, Patience patience,
                             KeyUser use) {
  if (auto result = cache_.Use(query, use)) return *std::move(result);
  return WithEach({&query, 1}, patience,
                  [&](size_t, const KeyId& id, const crypto::Key& key) {
                    return use(id, key);
                  })[0];
}

std::vector<absl::Status> KeySource::WithEach(
    absl::Span<const KeyQuery> queries, Patience patience, BatchUser use) {
  return Batch(*this, queries, patience, use).Run();
}

}  // namespace keyshred::client
