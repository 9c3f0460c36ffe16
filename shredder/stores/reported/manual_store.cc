// The `manual` store: a person erases, and attests that they did.

#include "base/status.h"
#include "shredder/stores/net/json.h"
#include "shredder/stores/registry.h"
#include "shredder/stores/reported/ticket.h"

namespace keyshred::shredder {
namespace {

class ManualStore final : public Store {
 public:
  explicit ManualStore(const StoreContext& context)
      : catalog_(context.catalog), patience_(*PatienceOf(context.spec)) {}

  absl::StatusOr<Outcomes> Find(const Call&, const Target&,
                                Tasks tasks) override {
    return UnreadOutcomes(tasks);
  }

  absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                 Tasks tasks) override {
    return Follow(call, target, tasks, /*ask=*/true);
  }

  absl::StatusOr<Outcomes> Verify(const Call& call, const Target& target,
                                  Tasks tasks) override {
    return Follow(call, target, tasks, /*ask=*/false);
  }

  absl::StatusOr<std::vector<Finding>> Check(const Call&) override {
    return std::vector<Finding>();
  }

 private:
  // The attestation itself goes to the case, which then stops asking. The owner
  // is asked even if the subject has none of the identifiers: they may know
  // more.
  Outcomes Follow(const Call& call, const Target& target, Tasks tasks,
                  bool ask) const {
    Outcomes outcomes = UnreadOutcomes(tasks);
    for (size_t i = 0; i < tasks.size(); ++i) {
      const Json criteria = CriteriaOf(catalog_, target, tasks[i], outcomes[i]);
      Ticket ticket = Ticket::Of(tasks[i].state, JsonText(criteria));
      if (ask && ticket.stage == Ticket::kUnasked) {
        ticket.stage = Ticket::kAwaited;
        ticket.first_asked = call.now;
      }
      ticket.Report(call.now, patience_, "the owner's attestation",
                    outcomes[i]);
    }
    return outcomes;
  }

  const Catalog& catalog_;
  const absl::Duration patience_;
};

absl::Status ValidateManual(const Catalog& catalog, const StoreSpec& spec) {
  for (const Target* target : TargetsOf(catalog, spec)) {
    KS_RETURN_IF_ERROR(target->settings.Text("instructions", "").status());
    if (target->owner.empty()) {
      return target->settings.Error("a manual target needs an 'owner'");
    }
  }
  return ValidateReported(spec);
}

}  // namespace

Criteria ManualCriteriaIn(absl::string_view state) {
  const Json criteria = ParseJsonOrNull(Ticket::IdIn(state));
  return criteria.is_array() ? criteria.get<Criteria>() : Criteria();
}

StoreKind ManualKind() {
  return {.name = "manual",
          .location = StoreKind::kNone,
          .witness = StoreKind::kPerson,
          .store_keys = {"reply_within"},
          .target_keys = {"match", "instructions"},
          .validate = ValidateManual,
          .open = [](const StoreContext& context)
              -> absl::StatusOr<std::unique_ptr<Store>> {
            return std::make_unique<ManualStore>(context);
          }};
}

}  // namespace keyshred::shredder
