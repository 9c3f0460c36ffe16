// The `s3` store: one bucket. Deleting a version does not replicate, so each
// replica bucket is a store of its own, with its own evidence.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/stores/name_survey.h"
#include "shredder/stores/s3/s3_search.h"

namespace keyshred::shredder {
namespace {

std::string ReplicaSourceOf(const StoreSpec& spec) {
  return spec.settings.Text("replica_of", "").value_or("");
}

// The target in `spec` that covers the same keys. Null if there is none.
const Target* TwinOf(const Catalog& catalog, const Target& target,
                     const StoreSpec& spec) {
  for (const Target* twin : TargetsOf(catalog, spec)) {
    if (twin->pattern->text() == target.pattern->text() &&
        twin->category == target.category) {
      return twin;
    }
  }
  return nullptr;
}

class S3Store final : public Store {
 public:
  S3Store(const StoreContext& context, S3Access access, Transport transport)
      : catalog_(context.catalog),
        spec_(context.spec),
        is_copy_(context.is_copy),
        bucket_(std::move(access), std::move(transport)) {}

  absl::StatusOr<Outcomes> Find(const Call& call, const Target& target,
                                Tasks tasks) override {
    KS_RETURN_IF_ERROR(ReadConfiguration(call));
    Outcomes outcomes(tasks.size());
    KS_RETURN_IF_ERROR(Search(call, target, tasks).Count(outcomes));
    return outcomes;
  }

  absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                 Tasks tasks) override {
    KS_ASSIGN_OR_RETURN(Outcomes outcomes, Find(call, target, tasks));
    if (ApplyCaps(tasks, outcomes)) {
      KS_RETURN_IF_ERROR(Search(call, target, tasks).Remove(outcomes));
    }
    return outcomes;
  }

  absl::StatusOr<Outcomes> Verify(const Call& call, const Target& target,
                                  Tasks tasks) override {
    KS_ASSIGN_OR_RETURN(Outcomes outcomes, Find(call, target, tasks));
    KS_RETURN_IF_ERROR(CheckReplicasAreStores());
    return outcomes;
  }

  absl::StatusOr<std::vector<Precedence>> Order(const Call&) override {
    std::vector<Precedence> order;
    if (const StoreSpec* source = catalog_.FindStore(ReplicaSourceOf(spec_))) {
      for (const Target* target : TargetsOf(catalog_, *source)) {
        order.push_back({target->name, TwinOf(catalog_, *target, spec_)->name});
      }
    }
    return order;
  }

  absl::Status Scan(const Call& call, const Target& target,
                    SightingVisitor visit) override {
    const Pattern& pattern = *target.pattern;
    return ListKeys(call, pattern.Prefix(), [&](const std::string& key) {
      return SightName(pattern, key, visit);
    });
  }

  absl::Status Read(const Call& call, const Target& target, const Task& task,
                    ItemVisitor visit) override {
    KS_RETURN_IF_ERROR(bucket_.RefreshCredentials());
    return S3Search(call, catalog_, target, {&task, 1}, bucket_, false)
        .Read(visit);
  }

  absl::StatusOr<std::string> Discover(const Call& call,
                                       absl::string_view) override {
    KS_ASSIGN_OR_RETURN(const NameSurvey survey, Survey(call, {}));
    KS_RETURN_IF_ERROR(ReadConfiguration(call));
    std::string draft;
    for (const std::string& replica : replicas_) {
      absl::StrAppend(
          &draft, "# It replicates to the bucket ", YamlText(replica),
          ". Add that as a store with 'replica_of: ", spec_.name, "'.\n");
    }
    return draft + survey.Draft(spec_);
  }

  absl::StatusOr<std::vector<Finding>> Check(const Call& call) override {
    std::vector<Finding> findings;
    CheckTls(spec_, bucket_.access().service, findings);
    KS_RETURN_IF_ERROR(ReadConfiguration(call));
    KS_ASSIGN_OR_RETURN(const NameSurvey survey,
                        Survey(call, TargetsOf(catalog_, spec_)));
    survey.ReportUncovered(spec_, findings);
    if (const absl::Status status = CheckReplicasAreStores(); !status.ok()) {
      findings.push_back({Finding::kError, spec_.settings.where, "uncovered",
                          std::string(status.message())});
    }
    if (has_lock_) {
      findings.push_back({Finding::kWarning, spec_.settings.where, "locked",
                          "the bucket has object lock, so locked versions "
                          "will stay as exceptions until their dates"});
    }
    return findings;
  }

 private:
  absl::Status ReadConfiguration(const Call& call) {
    KS_RETURN_IF_ERROR(bucket_.RefreshCredentials());
    KS_ASSIGN_OR_RETURN(has_lock_, bucket_.HasObjectLock(call));
    KS_ASSIGN_OR_RETURN(replicas_, bucket_.ReplicaBuckets(call));
    return absl::OkStatus();
  }

  S3Search Search(const Call& call, const Target& target, Tasks tasks) {
    return {call,  catalog_, target,
            tasks, bucket_,  has_lock_ || !replicas_.empty()};
  }

  // Replication may run both ways, so the source counts too.
  absl::Status CheckReplicasAreStores() const {
    if (is_copy_ || replicas_.empty()) return absl::OkStatus();
    std::set<std::string> missing = replicas_;
    for (const auto& ignored : spec_.ignore) missing.erase(ignored.first);
    const std::string source = ReplicaSourceOf(spec_);
    for (const StoreSpec& other : catalog_.stores) {
      const std::string others_source = ReplicaSourceOf(other);
      if (&other == &spec_ ||
          (others_source != spec_.name && other.name != source &&
           (source.empty() || others_source != source))) {
        continue;
      }
      KS_ASSIGN_OR_RETURN(const auto store, OpenStore(catalog_, other));
      missing.erase(static_cast<S3Store&>(*store).bucket_.access().bucket);
    }
    if (missing.empty()) return absl::OkStatus();
    return absl::FailedPreconditionError(absl::StrCat(
        "nothing erases the replica bucket '", *missing.begin(),
        "'; add it as a store with 'replica_of: ", spec_.name, "'"));
  }

  // Visits a key once for all of its versions that are listed together.
  absl::Status ListKeys(
      const Call& call, const std::string& prefix,
      absl::FunctionRef<absl::Status(const std::string&)> visit) {
    KS_RETURN_IF_ERROR(bucket_.RefreshCredentials());
    std::string last;
    const auto visit_page = [&](S3Page& page) {
      for (S3Entry& entry : page.entries) {
        if (entry.key == last) continue;
        last = std::move(entry.key);
        KS_RETURN_IF_ERROR(visit(last));
      }
      return absl::OkStatus();
    };
    KS_RETURN_IF_ERROR(bucket_.ListUploads(
        call, [&](const std::string& key) { return key.starts_with(prefix); },
        visit_page));
    return bucket_.ListVersions(call, {{prefix}}, visit_page);
  }

  // Of the keys that none of `targets` covers.
  absl::StatusOr<NameSurvey> Survey(const Call& call,
                                    const std::vector<const Target*>& targets) {
    NameSurvey survey('/');
    KS_RETURN_IF_ERROR(ListKeys(call, "", [&](const std::string& key) {
      if (std::all_of(targets.begin(), targets.end(), [&](const Target* one) {
            return one->pattern->Read(key).empty();
          })) {
        survey.Add(key);
      }
      return absl::OkStatus();
    }));
    return survey;
  }

  const Catalog& catalog_;
  const StoreSpec& spec_;
  const bool is_copy_;
  S3Bucket bucket_;
  bool has_lock_ = false;
  std::set<std::string> replicas_;
};

absl::Status ValidateS3(const Catalog& catalog, const StoreSpec& spec) {
  KS_RETURN_IF_ERROR(Transport::Read(catalog, spec).status());
  const Setting& settings = spec.settings;
  if (!spec.location.text.empty()) {
    const absl::Status status =
        S3Access::Of({catalog, spec, {spec.location.text}}).status();
    if (!status.ok()) return settings.Error(status.message());
  }
  for (const Target* target : TargetsOf(catalog, spec)) {
    if (target->pattern->text().starts_with('/')) {
      return target->settings.Error("a pattern of keys has no leading '/'");
    }
  }
  KS_ASSIGN_OR_RETURN(const std::string name, settings.Text("replica_of", ""));
  if (name.empty()) return absl::OkStatus();
  const StoreSpec* source = catalog.FindStore(name);
  if (source == nullptr || source == &spec || source->kind != spec.kind ||
      source->tenant != spec.tenant) {
    return settings.Error(
        "'replica_of' takes another s3 store of the same tenant");
  }
  for (const Target* target : TargetsOf(catalog, *source)) {
    if (TwinOf(catalog, *target, spec) == nullptr) {
      return settings.Error(
          absl::StrCat("a replica needs a target with the pattern and the "
                       "category of '",
                       target->name, "'"));
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Store>> OpenS3(const StoreContext& context) {
  KS_ASSIGN_OR_RETURN(Transport transport,
                      Transport::Read(context.catalog, context.spec));
  KS_ASSIGN_OR_RETURN(S3Access access, S3Access::Of(context));
  return std::make_unique<S3Store>(context, std::move(access),
                                   std::move(transport));
}

}  // namespace

StoreKind S3Kind() {
  return {.name = "s3",
          .schemes = {"s3", "s3+http", "s3+https"},
          .store_keys = Transport::Keys(
              {"endpoint", "region", "access_key_env", "access_key_file",
               "secret_key_env", "secret_key_file", "session_token_env",
               "session_token_file", "replica_of", "concurrency", "proxy"}),
          .target_keys = {"pattern"},
          .validate = ValidateS3,
          .open = OpenS3};
}

}  // namespace keyshred::shredder
