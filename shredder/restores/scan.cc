#include "shredder/restores/scan.h"

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "base/time_text.h"
#include "shredder/cases/coordinator.h"
#include "shredder/cases/erasure_log.h"
#include "shredder/cases/obstacles.h"
#include "shredder/cases/records.h"
#include "shredder/cases/replay.h"
#include "shredder/restores/found_links.h"
#include "shredder/restores/matcher.h"
#include "shredder/restores/scan_report.h"
#include "shredder/stores/registry.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kSubjectsPerReplay = 5000;
constexpr uint64_t kItemsPerNote = 1'000'000;
// Erasures that arrive during a restore's scan get a scan of their own.
constexpr int kMaxScanRounds = 3;

class ErasedScan {
 public:
  ErasedScan(Coordinator& coordinator, const Catalog& catalog,
             const ScanPlan& plan)
      : coordinator_(coordinator),
        catalog_(catalog),
        plan_(plan),
        call_{.now = coordinator.vault().clock().Now(),
              .cancelled = plan.watcher.cancelled} {}

  absl::StatusOr<v1::ScanReport> Run() {
    report_.set_dry_run(plan_.dry_run);
    report_.set_catalog_version(catalog_.version);
    if (plan_.taken) SetTime(*plan_.taken, report_.mutable_taken_at());
    const int rounds = plan_.taken && !plan_.dry_run ? kMaxScanRounds : 1;
    uint64_t first_line = 0;
    for (int round = 0; round < rounds; ++round) {
      KS_ASSIGN_OR_RETURN(const bool has_news, LoadErased(first_line));
      if (!has_news) break;
      KS_RETURN_IF_ERROR(RunRound(first_line));
      first_line = erased_.log_lines + 1;
    }
    for (const StoreSpec& spec : catalog_.stores) {
      if (stores_.contains(spec.name)) continue;
      report_.add_stores_not_checked(spec.name);
    }
    ConcludeScan(report_);
    return std::move(report_);
  }

 private:
  absl::StatusOr<bool> LoadErased(uint64_t first_line) {
    bool has_news = false;
    KS_RETURN_IF_ERROR(coordinator_.vault().Read(
        [&](keystore::Reader& reader) -> absl::Status {
          KS_ASSIGN_OR_RETURN(const uint64_t size, ErasureLogSize(reader));
          has_news = size >= first_line;
          if (!has_news) return absl::OkStatus();
          KS_ASSIGN_OR_RETURN(
              erased_, ErasedSet::Load(reader, plan_.taken, plan_.more_lines));
          return LoadFoundLinks(reader, plan_.name, erased_);
        }));
    report_.set_log_lines(erased_.log_lines);
    report_.set_erasures(erased_.subjects.size());
    report_.set_readmitted(erased_.readmitted);
    return has_news;
  }

  absl::Status RunRound(uint64_t first_line) {
    Matcher matcher(catalog_, erased_, first_line);
    stores_.clear();
    for (const auto& [name, location] : plan_.locations) {
      KS_RETURN_IF_ERROR(
          ReadStore(*catalog_.FindStore(name), location, matcher));
    }
    KS_RETURN_IF_ERROR(SpareOthers(matcher));
    KS_RETURN_IF_ERROR(coordinator_.vault().Read([&](keystore::Reader& reader) {
      return Screen(reader, matcher.traces());
    }));
    // For what hangs on the links that were screened out.
    if (std::exchange(lost_links_, false)) {
      KS_RETURN_IF_ERROR(SpareOthers(matcher));
    }
    report_.set_subjects_found(report_.subjects_found() +
                               matcher.traces().size());
    return EraseTraces(matcher.traces());
  }

  absl::Status SpareOthers(Matcher& matcher) {
    const auto find = [&](const std::string& name) -> absl::StatusOr<Store*> {
      const auto store = stores_.find(name);
      return store == stores_.end() ? nullptr : store->second.get();
    };
    KS_ASSIGN_OR_RETURN(const uint64_t spared,
                        matcher.SpareOthers(call_, find));
    report_.set_identifiers_spared(report_.identifiers_spared() + spared);
    return absl::OkStatus();
  }

  absl::Status ReadStore(const StoreSpec& spec, const std::string& location,
                         Matcher& matcher) {
    auto store = OpenStore(catalog_, spec, location);
    absl::Status status = store.status();
    const std::vector<const Target*> targets = TargetsOf(catalog_, spec);
    for (const Target* target : targets) {
      if (status.ok()) status = ReadTarget(**store, *target, matcher);
    }
    if (status.ok()) stores_.emplace(spec.name, *std::move(store));
    if (!status.ok() && (plan_.taken || absl::IsCancelled(status))) {
      return Annotate(status, absl::StrCat("store '", spec.name, "'"));
    }
    if (absl::IsUnimplemented(status)) return absl::OkStatus();
    for (const Target* target : targets) {
      v1::Task& row = RowOfTarget(catalog_, *target, report_);
      if (!status.ok()) BlockTarget(ObstacleOfFailure(status), row);
    }
    return absl::OkStatus();
  }

  absl::Status ReadTarget(Store& store, const Target& target,
                          Matcher& matcher) {
    if (target.matches.empty()) return absl::OkStatus();
    uint64_t count = 0;
    const auto note = [&] {
      plan_.watcher.note(absl::StrCat(target.name, ": read ", count));
    };
    KS_RETURN_IF_ERROR(store.Scan(call_, target, [&](const Sighting& item) {
      matcher.Add(target, item);
      if (++count % kItemsPerNote == 0) note();
      return absl::OkStatus();
    }));
    report_.set_scanned(report_.scanned() + count);
    return absl::OkStatus();
  }

  // A target that says who has `identity` now, and that the scan cannot see.
  const Target* UnseenSource(const std::string& identity) const {
    for (const Target& target : catalog_.targets) {
      for (const Binding& yield : target.yields) {
        if (yield.identity == identity &&
            (!stores_.contains(target.store) ||
             target.encrypted.contains(yield.fields.front()))) {
          return &target;
        }
      }
    }
    return nullptr;
  }

  // In data from after an erasure, a linked identifier may have a new holder.
  void DropReusedLinks(Trace& trace) {
    const uint64_t reused = TakeOut(trace.ownerless, trace.ids);
    report_.set_identifiers_spared(report_.identifiers_spared() + reused);
    lost_links_ |= reused > 0;
    for (const auto& [target, ids] : trace.unnamed) {
      for (const auto& [identity, values] : ids) {
        const Target* source = UnseenSource(identity);
        if (source == nullptr || !trace.ids.contains(identity)) continue;
        trace.ids.erase(identity);
        lost_links_ = true;
        BlockTarget(
            MakeObstacle(
                v1::Obstacle::SHARED_IDENTIFIER,
                absl::StrCat("an erased subject's '", identity,
                             "' is in data from after the erasure and may be "
                             "someone else's now; target '",
                             source->name, "' of store '", source->store,
                             "' would tell, but was not read or is encrypted")),
            RowOfTarget(catalog_, *target, report_));
      }
    }
  }

  // Takes out what this scan must not erase.
  absl::Status Screen(keystore::Reader& reader,
                      std::map<size_t, Trace>& traces) {
    for (auto& [place, trace] : traces) {
      const ErasedSubject& subject = erased_.subjects[place];
      if (subject.close_readmission) {
        return absl::InvalidArgumentError(absl::StrCat(
            "a subject in this copy was readmitted at ",
            Rfc3339(*subject.close_readmission), ", and the time ",
            Rfc3339(*plan_.taken),
            " is too coarse to tell whether the backup came first; export the "
            "manifest with a more exact time"));
      }
      absl::Time ended = subject.started;
      for (const CaseId& id : subject.cases) {
        KS_ASSIGN_OR_RETURN(const auto record, FindLoggedCase(reader, id));
        if (!record) continue;
        // In live stores, what a running case has yet to reach is no residue.
        if (!plan_.taken && !IsAtRest(record->state())) trace.ids.clear();
        ended = std::max(ended, record->verified() == 0
                                    ? absl::InfiniteFuture()
                                    : absl::FromUnixMicros(record->verified()));
      }
      if (ended <= plan_.taken.value_or(reader.now())) DropReusedLinks(trace);
    }
    std::erase_if(
        traces, [](const auto& entry) { return entry.second.ids.size() <= 1; });
    return absl::OkStatus();
  }

  absl::Status EraseTraces(std::map<size_t, Trace>& traces) {
    std::vector<size_t> places;
    ReplayOptions options{.dry_run = plan_.dry_run,
                          .locations = plan_.locations,
                          .cancelled = plan_.watcher.cancelled};
    std::erase_if(*options.locations, [&](const auto& location) {
      return !stores_.contains(location.first);
    });
    if (!plan_.dry_run) {
      options.save = [&](const std::map<size_t, const Identifiers*>& ids) {
        std::map<size_t, const Identifiers*> found;
        for (const auto& [index, values] : ids) found[places[index]] = values;
        return SaveFoundLinks(coordinator_.vault(), plan_.name, found, erased_);
      };
    }
    size_t done = 0;
    for (auto next = traces.begin(); next != traces.end();) {
      std::vector<ReplaySubject> batch;
      for (places.clear();
           next != traces.end() && batch.size() < kSubjectsPerReplay; ++next) {
        const ErasedSubject& subject = erased_.subjects[next->first];
        places.push_back(next->first);
        batch.push_back({.subject = subject.id,
                         .ids = std::move(next->second.ids),
                         .scope = subject.scope});
        if (!plan_.taken) batch.back().generation = subject.generation;
      }
      KS_ASSIGN_OR_RETURN(const std::vector<ReplayResult> results,
                          Replay(coordinator_, catalog_, batch, options));
      KS_RETURN_IF_ERROR(call_.Continue());
      for (const ReplayResult& result : results) {
        AddReplayResult(catalog_, result, report_);
      }
      done += batch.size();
      if (next != traces.end()) {
        plan_.watcher.note(
            absl::StrCat(done, " of ", traces.size(), " subjects done"));
      }
    }
    return absl::OkStatus();
  }

  Coordinator& coordinator_;
  const Catalog& catalog_;
  const ScanPlan& plan_;
  const Call call_;
  ErasedSet erased_;
  // Those that were read to their end.
  std::map<std::string, std::unique_ptr<Store>> stores_;
  bool lost_links_ = false;
  v1::ScanReport report_;
};

}  // namespace

absl::StatusOr<v1::ScanReport> ScanForErased(Coordinator& coordinator,
                                             const Catalog& catalog,
                                             const ScanPlan& plan) {
  return ErasedScan(coordinator, catalog, plan).Run();
}

}  // namespace keyshred::shredder
