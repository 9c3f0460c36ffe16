// The `opensearch` store, which also serves Elasticsearch. It never deletes by
// query: it confirms each hit, and deletes that version of that document.

#include <algorithm>

#include "absl/strings/str_cat.h"
#include "base/status.h"
#include "shredder/stores/name_survey.h"
#include "shredder/stores/opensearch/opensearch_coverage.h"
#include "shredder/stores/opensearch/search_document.h"
#include "shredder/stores/opensearch/search_query.h"
#include "shredder/stores/registry.h"
#include "shredder/stores/tally.h"

namespace keyshred::shredder {
namespace {

constexpr int64_t kHitsInPage = 1000;
constexpr int64_t kWholeDocumentsInPage = 20;

// The catalog was validated.
std::string IndexOf(const Target& target) {
  return *target.settings.Text("index");
}

// Adds to `outcome` the identifiers that the task lacks. Returns whether there
// were any.
bool NoteNewYields(const Identifiers& yields, const Task& task,
                   Outcome& outcome) {
  bool any = false;
  for (const auto& [identity, values] : yields) {
    for (const std::string& value : values) {
      if (ValuesOf(*task.ids, identity).contains(value)) continue;
      outcome.yields[identity].insert(value);
      any = true;
    }
  }
  return any;
}

class OpenSearchStore final : public Store {
 public:
  OpenSearchStore(const StoreContext& context, const Url& url,
                  Transport transport, HttpCredentials credentials)
      : catalog_(context.catalog),
        spec_(context.spec),
        url_(url),
        cluster_(url, std::move(transport), std::move(credentials)) {}

  absl::StatusOr<Outcomes> Find(const Call& call, const Target& target,
                                Tasks tasks) override {
    const Claims claims(call, catalog_, target, tasks);
    Outcomes outcomes(tasks.size());
    KS_RETURN_IF_ERROR(Walk(call, target, tasks, false, [&](const Page& page) {
      for (const auto& [hit, document] : page) {
        for (const Claim& claim : document.ClaimsIn(claims, tasks)) {
          if (!claims.Count(claim, outcomes)) continue;
          NoteNewYields(document.Yields(), tasks[claim.task],
                        outcomes[claim.task]);
        }
      }
      return absl::OkStatus();
    }));
    return outcomes;
  }

  absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                 Tasks tasks) override {
    KS_ASSIGN_OR_RETURN(Outcomes outcomes, Find(call, target, tasks));
    if (!ApplyCaps(tasks, outcomes)) return outcomes;
    const Claims claims(call, catalog_, target, tasks);
    // A document that changed must not keep the subject's others.
    const Outcomes before = outcomes;
    const auto remove = [&](const Page& page) -> absl::Status {
      std::vector<const Json*> hits;
      std::vector<Owners> owners;
      for (const auto& [hit, document] : page) {
        Owners its = OwnersAmong(document.ClaimsIn(claims, tasks), before);
        bool unsaved = false;
        for (const size_t task : its) {
          unsaved |=
              NoteNewYields(document.Yields(), tasks[task], outcomes[task]);
        }
        if (its.empty() || unsaved) continue;
        hits.push_back(hit);
        owners.push_back(std::move(its));
      }
      KS_ASSIGN_OR_RETURN(const auto statuses, cluster_.Delete(call, hits));
      for (size_t i = 0; i < hits.size(); ++i) {
        NoteDeletion(owners[i], statuses[i], outcomes);
      }
      return absl::OkStatus();
    };
    KS_RETURN_IF_ERROR(Walk(call, target, tasks, false, remove));
    KS_RETURN_IF_ERROR(cluster_.Refresh(call, IndexOf(target)));
    return outcomes;
  }

  absl::Status Scan(const Call& call, const Target& target,
                    SightingVisitor visit) override {
    return Walk(call, target, std::nullopt, false, [&](const Page& page) {
      for (const auto& [hit, document] : page) {
        KS_RETURN_IF_ERROR(document.Sight(visit));
      }
      return absl::OkStatus();
    });
  }

  absl::Status Read(const Call& call, const Target& target, const Task& task,
                    ItemVisitor visit) override {
    const Tasks tasks(&task, 1);
    const Claims claims(call, catalog_, target, tasks);
    const Outcomes outcomes(1);
    return Walk(call, target, tasks, true, [&](const Page& page) {
      for (const auto& [hit, document] : page) {
        if (OwnersAmong(document.ClaimsIn(claims, tasks), outcomes).empty()) {
          continue;
        }
        Item item{.name = absl::StrCat(TextAt(*hit, {"_index"}), "/",
                                       TextAt(*hit, {"_id"}))};
        for (const auto& [field, value] : At(*hit, {"_source"}).items()) {
          auto& text = item.fields.emplace_back(field, std::nullopt).second;
          if (value.is_null()) continue;
          text = value.is_string() ? value.get<std::string>() : JsonText(value);
        }
        KS_RETURN_IF_ERROR(visit(item));
      }
      return absl::OkStatus();
    });
  }

  absl::StatusOr<std::string> Discover(const Call& call,
                                       absl::string_view) override {
    return DraftOpenSearch(call, spec_, cluster_);
  }

  absl::StatusOr<std::vector<Finding>> Check(const Call& call) override {
    std::vector<Finding> findings;
    CheckTls(spec_, url_, findings);
    std::set<std::string> covered;
    for (const Target* target : TargetsOf(catalog_, spec_)) {
      if (const auto indexes = cluster_.Resolve(call, IndexOf(*target));
          indexes.ok()) {
        for (const auto& index : *indexes) covered.insert(index.first);
      }
      const auto mappings = Prepare(call, *target);
      if (IsRetryable(mappings.status())) return mappings.status();
      if (!mappings.ok()) {
        findings.push_back(FailureFinding(target->settings, mappings.status()));
        continue;
      }
      for (const std::string& field :
           UnsearchableFields(catalog_, *target, *mappings)) {
        findings.push_back(
            {Finding::kWarning, target->settings.where, "unindexed",
             absl::StrCat("'", field,
                          "' cannot be searched exactly, so each erasure "
                          "reads the whole index")});
      }
    }
    KS_RETURN_IF_ERROR(
        ReportUncoveredIndexes(call, spec_, cluster_, covered, findings));
    return findings;
  }

 private:
  using Page = std::vector<std::pair<const Json*, SearchDocument>>;

  // Makes sure that a search of the target would see all that it holds.
  absl::StatusOr<SearchCluster::Mappings> Prepare(const Call& call,
                                                  const Target& target) {
    const std::string index = IndexOf(target);
    KS_ASSIGN_OR_RETURN(const auto indexes, cluster_.Resolve(call, index));
    if (std::any_of(indexes.begin(), indexes.end(),
                    [](const auto& one) { return !one.second; })) {
      return absl::FailedPreconditionError(absl::StrCat(
          "an index in '", index, "' is closed; open it or delete it"));
    }
    KS_RETURN_IF_ERROR(cluster_.Refresh(call, index));
    const std::vector<std::string> fields = FieldsInSource(target);
    if (fields.empty()) return SearchCluster::Mappings();
    KS_ASSIGN_OR_RETURN(auto mappings,
                        cluster_.MappingsOf(call, index, fields));
    for (const std::string& field : fields) {
      if (std::any_of(mappings.begin(), mappings.end(), [&](const auto& one) {
            return one.second.contains(field);
          })) {
        continue;
      }
      // A new index has no mapping until its first document.
      KS_ASSIGN_OR_RETURN(const int64_t count,
                          cluster_.CountDocuments(call, index));
      if (count == 0) break;
      return absl::NotFoundError(absl::StrCat(
          "no index in '", index, "' maps the field '", field, "'"));
    }
    return mappings;
  }

  absl::Status Walk(const Call& call, const Target& target,
                    std::optional<Tasks> tasks, bool whole_documents,
                    absl::FunctionRef<absl::Status(const Page&)> visit) {
    KS_ASSIGN_OR_RETURN(const auto mappings, Prepare(call, target));
    Json search = SearchFor(catalog_, target, mappings, tasks,
                            *target.settings.Flag("trust_mapping", false));
    if (whole_documents) search["_source"] = true;
    return cluster_.Scroll(
        call, IndexOf(target), std::move(search),
        whole_documents ? kWholeDocumentsInPage : kHitsInPage,
        [&](const Json& hits) -> absl::Status {
          Page page;
          for (const Json& hit : hits) {
            KS_ASSIGN_OR_RETURN(SearchDocument document,
                                SearchDocument::Of(catalog_, target, hit));
            page.emplace_back(&hit, std::move(document));
          }
          return visit(page);
        });
  }

  const Catalog& catalog_;
  const StoreSpec& spec_;
  const Url url_;
  SearchCluster cluster_;
};

absl::Status ValidateOpenSearch(const Catalog& catalog, const StoreSpec& spec) {
  KS_RETURN_IF_ERROR(Transport::Read(catalog, spec).status());
  for (const Target* target : TargetsOf(catalog, spec)) {
    const Setting& entry = target->settings;
    KS_RETURN_IF_ERROR(entry.Flag("trust_mapping", false).status());
    KS_ASSIGN_OR_RETURN(const std::string index, entry.Text("index"));
    if (index.find_first_of(",:<>{} ") != index.npos ||
        index.find_first_of("_-") == 0 ||
        index.find_first_not_of("*.") == index.npos) {
      return entry.Error(
          "'index' takes one index, alias or data stream of this cluster, or a "
          "name with '*' in it");
    }
    if (target->pattern && !target->yields.empty()) {
      return entry.Error("'yields' goes with 'match', not with 'pattern'");
    }
    for (const std::string& field : FieldsInSource(*target)) {
      if (field.find_first_of("*,") != field.npos) {
        return entry.Error("a field's name takes no '*' and no ','");
      }
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Store>> OpenOpenSearch(
    const StoreContext& context) {
  KS_ASSIGN_OR_RETURN(Transport transport,
                      Transport::Read(context.catalog, context.spec));
  KS_ASSIGN_OR_RETURN(Url url,
                      Url::ParseHttp(context.endpoint.location, "opensearch"));
  KS_ASSIGN_OR_RETURN(HttpCredentials credentials,
                      TakeCredentials(context, "api_key", "ApiKey", url));
  return std::make_unique<OpenSearchStore>(context, url, std::move(transport),
                                           std::move(credentials));
}

}  // namespace

StoreKind OpenSearchKind() {
  return {
      .name = "opensearch",
      .schemes = {"opensearch+http", "opensearch+https"},
      .store_keys = Transport::Keys({"api_key_env", "api_key_file", "proxy"}),
      .target_keys = {"index", "match", "pattern", "yields", "trust_mapping"},
      .validate = ValidateOpenSearch,
      .open = OpenOpenSearch};
}

}  // namespace keyshred::shredder
