// The catalog as a graph from subjects to targets, and its coverage.

#include <algorithm>
#include <map>
#include <vector>

#include "absl/strings/str_format.h"
#include "keyshred/v1/catalog.pb.h"
#include "server/console/pages.h"
#include "shredder/catalog.h"
#include "shredder/catalog/parse.h"

namespace keyshred::server::console {
namespace {

// Columns alternate between identities and the targets that match on them.
class CatalogGraph {
 public:
  // `tones` colours the targets, by their place in the file.
  CatalogGraph(const shredder::Catalog& catalog,
               const std::map<std::string, const char*>& tones)
      : tones_(tones) {
    for (const auto& [name, identity] : catalog.identities) {
      if (identity.subject) PlaceIdentity(name, 0);
    }
    for (size_t column = 0; column < heights_.size(); column += 2) {
      for (const shredder::Target& target : catalog.targets) {
        for (const auto& [name, spot] : Spots(identities_)) {
          if (spot.column == column && target.MatchesOn(name)) {
            PlaceTarget(target, column + 1);
          }
        }
      }
    }
    // Those to which no subject leads.
    for (const shredder::Target& one : catalog.targets) PlaceTarget(one, 1);
    for (const shredder::Target& target : catalog.targets) {
      const Spot spot = targets_[target.name];
      for (const auto& [name, from] : identities_) {
        if (target.MatchesOn(name)) Connect(from, spot);
      }
      for (const shredder::Binding& yield : target.yields) {
        Connect(spot, identities_[yield.identity]);
      }
    }
  }

  Html Draw() const {
    size_t rows = 0;
    for (const size_t height : heights_) rows = std::max(rows, height);
    return Tag(
        R"(<svg width="$" height="$" role=img aria-label=Graph>$$</svg>)",
        {heights_.size() * kColumn, rows * kRow, edges_, nodes_});
  }

 private:
  static constexpr size_t kColumn = 186;
  static constexpr size_t kRow = 44;
  static constexpr size_t kWidth = 146;
  static constexpr size_t kLetters = 20;

  struct Spot {
    size_t x() const { return column * kColumn + 1; }
    size_t y() const { return row * kRow + kRow / 2; }

    size_t column = 0;
    size_t row = 0;
  };
  using Spots = std::map<std::string, Spot>;

  Spot Place(const std::string& name, size_t column, const char* tone) {
    heights_.resize(std::max(heights_.size(), column + 1));
    const Spot spot{column, heights_[column]++};
    nodes_ +=
        Tag(R"(<g class="$"><title>$</title>)"
            R"(<rect x="$" y="$" width="$" height="28" rx="$"/>)"
            R"(<text x="$" y="$">$$</text></g>)",
            {tone, name, spot.x(), spot.y() - 14, kWidth,
             column % 2 == 0 ? 14 : 3, spot.x() + kWidth / 2, spot.y() + 4,
             name.substr(0, kLetters), name.size() > kLetters ? "…" : ""});
    return spot;
  }

  void PlaceIdentity(const std::string& name, size_t column) {
    if (identities_.contains(name)) return;
    identities_[name] = Place(name, column, "soft");
  }

  void PlaceTarget(const shredder::Target& target, size_t column) {
    if (targets_.contains(target.name)) return;
    targets_[target.name] =
        Place(target.name, column, tones_.at(target.settings.where));
    for (const shredder::Binding& yield : target.yields) {
      PlaceIdentity(yield.identity, column + 1);
    }
  }

  void Connect(const Spot& from, const Spot& to) {
    const size_t x = from.x() + kWidth;
    edges_ +=
        Tag(R"(<path d="$"/>)",
            {absl::StrFormat("M%d %d C%d %d %d %d %d %d", x, from.y(), x + 24,
                             from.y(), static_cast<int>(to.x()) - 24, to.y(),
                             to.x(), to.y())});
  }

  const std::map<std::string, const char*>& tones_;
  std::vector<size_t> heights_;
  Spots identities_;
  Spots targets_;
  Html nodes_;
  Html edges_;
};

Html CatalogStores(const shredder::Catalog& catalog) {
  Html rows;
  for (const shredder::StoreSpec& store : catalog.stores) {
    Html targets;
    for (const shredder::Target& target : catalog.targets) {
      if (target.store != store.name) continue;
      targets += Join({targets.empty() ? "" : ", ", target.name});
    }
    Html ignored;
    for (const auto& [table, reason] : store.ignore) {
      ignored += Tag("$<small>$</small>", {Name(table), reason});
    }
    rows += Row({store.name, store.kind, Name(store.owner), targets, ignored});
  }
  return Table({"Store", "Kind", "Owner", "Targets", "Ignored"}, rows, "None.");
}

}  // namespace

Content CatalogPage(Visit& visit) {
  const auto latest = visit.api.Ask<v1::GetCatalogResponse>(
      "Catalogs/GetCatalog", v1::GetCatalogRequest());
  if (!latest.ok()) return Section({}, latest.status());
  KS_ASSIGN_OR_RETURN(
      const shredder::Catalog catalog,
      shredder::ParseCatalog(latest->file().yaml(), latest->file().path()));
  std::map<std::string, const char*> tones;
  for (const shredder::Target& target : catalog.targets) {
    tones[target.settings.where] = "plain";
  }
  Html coverage = Tag(
      "<p class=soft>A check reads the live stores, and finds what the catalog "
      "leaves out. An operator can run it.</p>",
      {});
  if (visit.request.post) {
    KS_ASSIGN_OR_RETURN(
        const auto check,
        visit.api.Ask<v1::CheckCatalogResponse>("Catalogs/CheckCatalog",
                                                v1::CheckCatalogRequest()));
    Html rows;
    for (const v1::CatalogFinding& finding : check.findings()) {
      rows += Row({Pill(finding.error() ? "ERROR" : "WARNING"), finding.code(),
                   Name(finding.message()), Name(finding.where())});
      const char*& tone = tones[finding.where()];
      if (absl::NullSafeStringView(tone) == "bad") continue;
      tone = finding.error() ? "bad" : "warn";
    }
    coverage = Table({"Level", "Kind", "Finding", "Where"}, rows,
                     "The catalog covers its stores.");
  }
  if (visit.api.Allows("Catalogs/CheckCatalog")) {
    coverage += visit.Form("/catalog", Tag("<button>Check now</button>", {}));
  }
  return Join({Section(Join({"Version ", latest->version().version(), " of ",
                             When(latest->version().applied())}),
                       Tag("<p class=soft>Round: an identity. Square: a target "
                           "that matches on it, and may yield more.</p>$",
                           {CatalogGraph(catalog, tones).Draw()})),
               Section("Coverage", coverage),
               Section("Stores", CatalogStores(catalog))});
}

}  // namespace keyshred::server::console
