// The `files` store: a folder whose paths hold identifiers.

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "absl/strings/str_split.h"
#include "base/files.h"
#include "base/metrics.h"
#include "base/status.h"
#include "shredder/stores/claims.h"
#include "shredder/stores/files/files_coverage.h"
#include "shredder/stores/files/folder_walk.h"
#include "shredder/stores/off_limits.h"
#include "shredder/stores/registry.h"
#include "shredder/stores/tally.h"

namespace keyshred::shredder {
namespace {

// Where the tasks' files can be. None is inside another.
std::vector<Pattern::Place> FilePlaces(const Pattern& pattern, Tasks tasks) {
  std::set<std::string> texts;
  bool exact = false;  // The same for all places of a pattern.
  for (const Task& task : tasks) {
    for (const Pattern::Place& place : pattern.Locate(*task.ids)) {
      exact = place.exact;
      texts.insert(exact ? place.text : FolderPart(place.text));
    }
  }
  std::vector<Pattern::Place> places;
  for (const std::string& text : texts) {
    if (exact || places.empty() ||
        !absl::StartsWith(text, places.back().text)) {
      places.push_back({text, exact});
    }
  }
  return places;
}

// Who could have files in this entry, if it is or leads to a folder.
std::vector<Claim> ClaimsBelow(const Claims& claims, const Pattern& pattern,
                               const FolderEntry& entry) {
  const std::vector<std::string> segments = absl::StrSplit(pattern.text(), '/');
  const size_t depth =
      std::count(entry.path.begin(), entry.path.end(), '/') + 1;
  std::string path = entry.path;
  for (size_t i = std::min(depth, segments.size() - 1); i < segments.size();
       ++i) {
    absl::StrAppend(&path, "/", absl::StrReplaceAll(segments[i], {{"*", "x"}}));
  }
  return claims.OfName(pattern, path);
}

bool AnyIsOwn(const std::vector<Claim>& claims) {
  return std::any_of(claims.begin(), claims.end(),
                     [](const Claim& c) { return c.kind == Claim::kOwn; });
}

// Something may be the subject's, but cannot be handled as a file.
absl::Status Obstacle(FolderEntry::Type type) {
  return absl::FailedPreconditionError(
      type == FolderEntry::kLink
          ? "a symbolic link stands where the subject's folder would be, and "
            "links are not followed"
          : "the pattern names a folder; end it with /* to take its files");
}

void TallyEntry(const Claims& claims, const Pattern& pattern,
                const FolderEntry& entry, Outcomes& outcomes) {
  const std::vector<Claim> own = claims.OfName(pattern, entry.path);
  if (entry.type != FolderEntry::kFolder) {
    for (const Claim& claim : own) claims.Count(claim, outcomes);
  } else if (!absl::StrContains(
                 pattern.text().substr(FolderPart(pattern.text()).size()),
                 '*')) {
    for (const Claim& claim : own) {
      outcomes[claim.task].status = Obstacle(entry.type);
    }
  }
  if (entry.type == FolderEntry::kLink && own.empty()) {
    for (const Claim& claim : ClaimsBelow(claims, pattern, entry)) {
      outcomes[claim.task].status = Obstacle(entry.type);
    }
  }
}

// Whether one of `links`, each ending in '/', is on the way to the task's
// files.
bool IsBehindLink(const Pattern& pattern, const Task& task,
                  const std::set<std::string>& links) {
  if (links.empty()) return false;
  for (const Pattern::Place& place : pattern.Locate(*task.ids)) {
    const std::string& text = place.text;
    for (size_t end = text.find('/'); end != text.npos;
         end = text.find('/', end + 1)) {
      if (links.contains(text.substr(0, end + 1))) return true;
    }
  }
  return false;
}

// Returns whether the entry went.
bool RemoveEntry(const Claims& claims, const Pattern& pattern,
                 const FolderEntry& entry, Outcomes& outcomes) {
  if (entry.type == FolderEntry::kFolder) {
    // Its name is an identifier too. It stays unless it is empty.
    const std::vector<Claim> below = ClaimsBelow(claims, pattern, entry);
    return AnyIsOwn(below) && outcomes[below[0].task].status.ok() &&
           unlinkat(entry.parent, entry.name.c_str(), AT_REMOVEDIR) == 0;
  }
  for (const Claim& claim : claims.OfName(pattern, entry.path)) {
    Outcome& outcome = outcomes[claim.task];
    if (claim.kind != Claim::kOwn || !outcome.status.ok()) continue;
    struct stat facts {};
    fstatat(entry.parent, entry.name.c_str(), &facts, AT_SYMLINK_NOFOLLOW);
    if (unlinkat(entry.parent, entry.name.c_str(), 0) != 0 && errno != ENOENT) {
      outcome.status = FileStoreError("delete a file");
      continue;
    }
    metrics::Count("erased_bytes_total", {{"kind", "files"}},
                   static_cast<double>(facts.st_size));
    ++outcome.deleted;
    if (outcome.due > 0) --outcome.due;
    return true;
  }
  return false;
}

// Makes removals durable, with one sync for a run of them in a folder.
class FolderSyncer {
 public:
  absl::Status Removed(const FolderEntry& entry) {
    const std::string path = FolderPart(entry.path);
    if (folder_.get() >= 0 && path == path_) return absl::OkStatus();
    // A folder that has itself gone needs no sync.
    if (path_ != entry.path + "/") KS_RETURN_IF_ERROR(Finish());
    path_ = path;
    folder_ = Descriptor(fcntl(entry.parent, F_DUPFD_CLOEXEC, 0));
    return folder_.get() < 0 ? FileStoreError("sync a folder")
                             : absl::OkStatus();
  }

  absl::Status Finish() {
    const Descriptor folder = std::move(folder_);
    return folder.get() >= 0 && fsync(folder.get()) != 0
               ? FileStoreError("sync a folder")
               : absl::OkStatus();
  }

 private:
  Descriptor folder_;
  std::string path_;
};

class FilesStore final : public Store {
 public:
  explicit FilesStore(const StoreContext& context)
      : catalog_(context.catalog),
        spec_(context.spec),
        root_(context.endpoint.location) {}

  absl::StatusOr<Outcomes> Find(const Call& call, const Target& target,
                                Tasks tasks) override {
    const Pattern& pattern = *target.pattern;
    const Claims claims(call, catalog_, target, tasks);
    Outcomes outcomes(tasks.size());
    std::set<std::string> links;
    KS_RETURN_IF_ERROR(Walk(call, target, FilePlaces(pattern, tasks),
                            [&](const FolderEntry& entry) {
                              TallyEntry(claims, pattern, entry, outcomes);
                              if (entry.type == FolderEntry::kLink)
                                links.insert(entry.path + "/");
                              return absl::OkStatus();
                            }));
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (IsBehindLink(pattern, tasks[i], links)) {
        outcomes[i].status = Obstacle(FolderEntry::kLink);
      }
    }
    return outcomes;
  }

  absl::StatusOr<Outcomes> Erase(const Call& call, const Target& target,
                                 Tasks tasks) override {
    KS_ASSIGN_OR_RETURN(Outcomes outcomes, Find(call, target, tasks));
    for (size_t i = 0; i < tasks.size(); ++i) {
      if (outcomes[i].due > tasks[i].max_items) {
        outcomes[i].status = OverCapError(outcomes[i].due, tasks[i]);
      }
    }
    const Claims claims(call, catalog_, target, tasks);
    FolderSyncer syncer;
    const auto remove = [&](const FolderEntry& entry) {
      return RemoveEntry(claims, *target.pattern, entry, outcomes)
                 ? syncer.Removed(entry)
                 : absl::OkStatus();
    };
    KS_RETURN_IF_ERROR(
        Walk(call, target, FilePlaces(*target.pattern, tasks), remove));
    KS_RETURN_IF_ERROR(syncer.Finish());
    return outcomes;
  }

  absl::Status Scan(const Call& call, const Target& target,
                    SightingVisitor visit) override {
    const Pattern& pattern = *target.pattern;
    return Walk(call, target, {{FolderPart(pattern.Prefix())}},
                [&](const FolderEntry& entry) {
                  return entry.type == FolderEntry::kFolder
                             ? absl::OkStatus()
                             : SightName(pattern, entry.path, visit);
                });
  }

  absl::Status Read(const Call& call, const Target& target, const Task& task,
                    ItemVisitor visit) override {
    const Claims claims(call, catalog_, target, {&task, 1});
    const auto read = [&](const FolderEntry& entry) {
      if (entry.type != FolderEntry::kFile ||
          !AnyIsOwn(claims.OfName(*target.pattern, entry.path))) {
        return absl::OkStatus();
      }
      const Descriptor file(
          openat(entry.parent, entry.name.c_str(),
                 O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC));
      if (file.get() < 0) return FileStoreError("read a file");
      return visit({.name = entry.path,
                    .content = SourceFromDescriptor(file.get(), "a file")});
    };
    return Walk(call, target, FilePlaces(*target.pattern, {&task, 1}), read);
  }

  absl::StatusOr<std::string> Discover(const Call&,
                                       absl::string_view) override {
    return DraftFiles(spec_, root_);
  }

  absl::StatusOr<std::vector<Finding>> Check(const Call&) override {
    return CheckFiles(catalog_, spec_, root_);
  }

 private:
  absl::Status Walk(const Call& call, const Target& target,
                    const std::vector<Pattern::Place>& places,
                    EntryVisitor visit) {
    const std::string base = FolderPart(target.pattern->Prefix());
    KS_ASSIGN_OR_RETURN(const Descriptor folder, OpenStoreFolder(root_, base));
    // An identifier or a '*' can lead there too.
    const std::vector<std::string> vault = VaultPathsBelow(root_);
    const auto outside = [&](const FolderEntry& entry) {
      for (const std::string& top : vault) {
        if (IsAtOrBelow(entry.path, top)) return absl::OkStatus();
      }
      return visit(entry);
    };
    for (const Pattern::Place& place : places) {
      KS_RETURN_IF_ERROR(WalkPlace(call, folder.get(), base, place, outside));
    }
    return absl::OkStatus();
  }

  const Catalog& catalog_;
  const StoreSpec& spec_;
  const std::string root_;
};

absl::Status ValidateFiles(const Catalog& catalog, const StoreSpec& spec) {
  for (const Target* target : TargetsOf(catalog, spec)) {
    for (const absl::string_view segment :
         absl::StrSplit(target->pattern->text(), '/')) {
      if (segment.empty() || segment == "." || segment == "..") {
        return target->settings.Find("pattern")->Error(
            "a pattern is a path below the store's folder, with no leading "
            "'/', no '//', no '.' and no '..'");
      }
    }
  }
  return absl::OkStatus();
}

}  // namespace

StoreKind FilesKind() {
  return {.name = "files",
          .location = StoreKind::kPath,
          .target_keys = {"pattern"},
          .validate = ValidateFiles,
          .open = [](const StoreContext& context)
              -> absl::StatusOr<std::unique_ptr<Store>> {
            return std::make_unique<FilesStore>(context);
          }};
}

}  // namespace keyshred::shredder
