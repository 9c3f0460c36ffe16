#include "shredder/stores/s3/s3_bucket.h"

#include <openssl/evp.h>

#include <algorithm>
#include <pugixml.hpp>
#include <sstream>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/metrics.h"
#include "base/status.h"
#include "base/time_text.h"
#include "crypto/hash.h"

namespace keyshred::shredder {
namespace {

constexpr size_t kMostKeysInDelete = 1000;
constexpr uint64_t kContentPieceBytes = 8 << 20;

// DeleteObjects demands it, as a checksum.
std::string ContentMd5(absl::string_view body) {
  std::string digest(16, '\0');
  EVP_Digest(body.data(), body.size(),
             reinterpret_cast<unsigned char*>(digest.data()), nullptr,
             EVP_md5(), nullptr);
  return absl::Base64Escape(digest);
}

// Whether XML carries the key unchanged.
bool FitsInXml(const std::string& key) {
  return std::none_of(key.begin(), key.end(), absl::ascii_iscntrl) &&
         !absl::StrContains(key, "\xEF\xBF");  // U+FFFE and U+FFFF.
}

}  // namespace

S3Bucket::S3Bucket(S3Access access, Transport transport)
    : access_(std::move(access)),
      concurrency_(transport.concurrency),
      http_(std::move(transport)) {}

absl::Status S3Bucket::RefreshCredentials() {
  KS_ASSIGN_OR_RETURN(HttpCredentials credentials, access_.credentials());
  http_.set_credentials(std::move(credentials));
  return absl::OkStatus();
}

// libcurl before version 8 signs the URL as written, so it is canonical here.
HttpRequest S3Bucket::Request(std::string method, absl::string_view key,
                              const Query& query, std::string body) const {
  std::string url = absl::StrCat(
      access_.service.Origin(), "/", access_.bucket, key.empty() ? "" : "/",
      absl::StrReplaceAll(PercentEncode(key), {{"%2F", "/"}}));
  const char* separator = "?";
  for (const auto& [name, value] : query) {
    absl::StrAppend(&url, std::exchange(separator, "&"), name, "=",
                    PercentEncode(value));
  }
  const std::string hash = crypto::Sha256({body}).ToHex();
  return {.method = std::move(method),
          .url = std::move(url),
          .headers = {{"x-amz-content-sha256", hash}},
          .body = std::move(body)};
}

HttpRequest S3Bucket::RequestFor(std::string method,
                                 const S3Entry& entry) const {
  return Request(
      std::move(method), entry.key,
      {{entry.kind == S3Entry::kUpload ? "uploadId" : "versionId", entry.id}});
}

absl::Status S3Bucket::FollowPages(const Call& call, Query query, bool exact,
                                   const absl::StatusOr<HttpResponse>& first,
                                   PageVisitor visit) {
  const bool uploads = query.contains("uploads");
  KS_ASSIGN_OR_RETURN(S3Page page, ParseS3Page(first, uploads));
  while (!page.next_key.empty() &&
         (!exact || page.next_key == query["prefix"])) {
    query["key-marker"] = page.next_key;
    const char* id_marker = uploads ? "upload-id-marker" : "version-id-marker";
    query[id_marker] = page.next_id;
    if (page.next_id.empty()) query.erase(id_marker);
    // Fetched first, while the version that the markers name still exists.
    KS_ASSIGN_OR_RETURN(
        S3Page next,
        ParseS3Page(http_.Send(call, Request("GET", "", query)), uploads));
    if (next.next_key == page.next_key && next.next_id == page.next_id) {
      return absl::FailedPreconditionError("the store's listing does not end");
    }
    KS_RETURN_IF_ERROR(visit(page));
    page = std::move(next);
  }
  page.next_key.clear();
  return visit(page);
}

absl::Status S3Bucket::ListVersions(const Call& call,
                                    absl::Span<const Pattern::Place> places,
                                    PageVisitor visit) {
  for (size_t start = 0; start < places.size(); start += concurrency_) {
    const auto some = places.subspan(start, concurrency_);
    std::vector<Query> queries;
    std::vector<HttpRequest> requests;
    for (const Pattern::Place& place : some) {
      queries.push_back(
          {{"encoding-type", "url"}, {"prefix", place.text}, {"versions", ""}});
      requests.push_back(Request("GET", "", queries.back()));
    }
    const auto replies = http_.SendAll(call, requests);
    for (size_t i = 0; i < some.size(); ++i) {
      const auto visit_place = [&](S3Page& page) {
        // Its longer neighbours may be places too, and would be seen twice.
        std::erase_if(page.entries, [&](const S3Entry& entry) {
          return some[i].exact && entry.key != some[i].text;
        });
        return visit(page);
      };
      KS_RETURN_IF_ERROR(FollowPages(call, queries[i], some[i].exact,
                                     replies[i], visit_place));
    }
  }
  return absl::OkStatus();
}

// MinIO lists no upload by prefix, and without one it lists other buckets' too.
// So the whole list is read, and each upload that is wanted is looked up.
absl::Status S3Bucket::ListUploads(
    const Call& call, absl::FunctionRef<bool(const std::string&)> wanted,
    PageVisitor visit) {
  const auto confirm = [&](S3Page& page) {
    std::vector<S3Entry> listed = std::exchange(page.entries, {});
    std::erase_if(listed, [&](const S3Entry& one) { return !wanted(one.key); });
    std::vector<HttpRequest> requests;
    requests.reserve(listed.size());
    for (const S3Entry& upload : listed) {
      requests.push_back(Request(
          "GET", upload.key, {{"max-parts", "1"}, {"uploadId", upload.id}}));
    }
    const auto replies = http_.SendAll(call, requests);
    for (size_t i = 0; i < listed.size(); ++i) {
      if (replies[i].ok() && replies[i]->code == 404) continue;
      KS_RETURN_IF_ERROR(ParseS3Reply(replies[i], "ListPartsResult").status());
      page.entries.push_back(std::move(listed[i]));
    }
    return visit(page);
  };
  const Query query = {{"encoding-type", "url"}, {"uploads", ""}};
  return FollowPages(call, query, false,
                     http_.Send(call, Request("GET", "", query)), confirm);
}

absl::StatusOr<bool> S3Bucket::HasObjectLock(const Call& call) {
  const auto reply =
      http_.Send(call, Request("GET", "", {{"object-lock", ""}}));
  if (LacksConfiguration(reply)) return false;
  KS_RETURN_IF_ERROR(ParseS3Reply(reply, "ObjectLockConfiguration").status());
  return true;
}

absl::StatusOr<std::set<std::string>> S3Bucket::ReplicaBuckets(
    const Call& call) {
  std::set<std::string> names;
  const auto reply =
      http_.Send(call, Request("GET", "", {{"replication", ""}}));
  if (LacksConfiguration(reply)) return names;
  KS_ASSIGN_OR_RETURN(const pugi::xml_document document,
                      ParseS3Reply(reply, "ReplicationConfiguration"));
  // A rule that is disabled has left its copies behind.
  for (const pugi::xml_node rule :
       document.document_element().children("Rule")) {
    const std::string arn = rule.child("Destination").child_value("Bucket");
    names.insert(arn.substr(arn.rfind(':') + 1));
  }
  return names;
}

absl::StatusOr<std::vector<S3Protection>> S3Bucket::Protections(
    const Call& call, const std::vector<S3Entry>& versions) {
  std::vector<HttpRequest> requests;
  requests.reserve(versions.size());
  for (const S3Entry& version : versions) {
    requests.push_back(RequestFor("HEAD", version));
  }
  std::vector<S3Protection> protections;
  for (const auto& reply : http_.SendAll(call, requests)) {
    KS_RETURN_IF_ERROR(reply.status());
    S3Protection& protection = protections.emplace_back();
    // Gone, or encrypted with a customer's key. A lock then fails the delete.
    if (reply->code == 404 || reply->code == 400) continue;
    KS_RETURN_IF_ERROR(reply->Status());
    protection.legal_hold =
        reply->Header("x-amz-object-lock-legal-hold") == "ON";
    protection.replicating =
        reply->Header("x-amz-replication-status") == "PENDING";
    const auto until =
        ParseTime(reply->Header("x-amz-object-lock-retain-until-date"));
    if (until.ok() && *until > call.now) protection.locked_until = *until;
  }
  return protections;
}

absl::Status S3Bucket::DeleteVersions(const Call& call,
                                      const std::vector<S3Entry>& entries,
                                      absl::Span<const size_t> indexes,
                                      std::vector<absl::Status>& statuses) {
  pugi::xml_document order;
  pugi::xml_node root = order.append_child("Delete");
  root.append_child("Quiet").text() = true;
  for (const size_t i : indexes) {
    pugi::xml_node object = root.append_child("Object");
    object.append_child("Key").text() = entries[i].key.c_str();
    object.append_child("VersionId").text() = entries[i].id.c_str();
  }
  std::ostringstream body;
  order.save(body, "", pugi::format_raw);
  HttpRequest request = Request("POST", "", {{"delete", ""}}, body.str());
  request.headers["content-md5"] = ContentMd5(request.body);
  request.headers["content-type"] = "application/xml";
  KS_ASSIGN_OR_RETURN(
      const pugi::xml_document result,
      ParseS3Reply(http_.Send(call, std::move(request)), "DeleteResult"));
  for (const pugi::xml_node error :
       result.document_element().children("Error")) {
    const absl::string_view id = error.child_value("VersionId");
    const absl::string_view key = error.child_value("Key");
    const absl::Status failure = FailureToDelete(error.child_value("Code"));
    bool placed = false;
    for (const size_t i : indexes) {
      if (entries[i].key != key || (!id.empty() && entries[i].id != id))
        continue;
      statuses[i] = failure;
      placed = true;
    }
    if (!placed) KS_RETURN_IF_ERROR(failure);
  }
  return absl::OkStatus();
}

absl::StatusOr<std::vector<absl::Status>> S3Bucket::Delete(
    const Call& call, const std::vector<S3Entry>& entries) {
  std::vector<absl::Status> statuses(entries.size());
  std::vector<size_t> together;
  std::vector<size_t> alone;
  std::vector<HttpRequest> requests;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i].kind != S3Entry::kUpload && FitsInXml(entries[i].key)) {
      together.push_back(i);
    } else {
      alone.push_back(i);
      requests.push_back(RequestFor("DELETE", entries[i]));
    }
  }
  for (size_t start = 0; start < together.size(); start += kMostKeysInDelete) {
    KS_RETURN_IF_ERROR(DeleteVersions(
        call, entries,
        absl::MakeSpan(together).subspan(start, kMostKeysInDelete), statuses));
  }
  const auto replies = http_.SendAll(call, requests);
  for (size_t i = 0; i < alone.size(); ++i) {
    KS_RETURN_IF_ERROR(replies[i].status());
    if (replies[i]->ok()) continue;
    statuses[alone[i]] = FailureToDelete(S3ErrorCode(*replies[i]));
  }
  for (size_t i = 0; i < entries.size(); ++i) {
    if (!statuses[i].ok()) continue;
    metrics::Count("erased_bytes_total", {{"kind", "s3"}},
                   static_cast<double>(entries[i].size));
  }
  return statuses;
}

absl::Status S3Bucket::Put(const Call& call, absl::string_view key,
                           std::string bytes) {
  HttpRequest request = Request("PUT", key, {}, std::move(bytes));
  request.headers["content-type"] = "application/octet-stream";
  KS_ASSIGN_OR_RETURN(const HttpResponse reply,
                      http_.Send(call, std::move(request)));
  return reply.ok() ? absl::OkStatus() : S3Failure(reply);
}

absl::StatusOr<std::string> S3Bucket::Get(const Call& call,
                                          absl::string_view key) {
  KS_ASSIGN_OR_RETURN(HttpResponse reply,
                      http_.Send(call, Request("GET", key, {})));
  if (!reply.ok()) return S3Failure(reply);
  return std::move(reply.body);
}

ByteSource S3Bucket::Content(const Call& call, const S3Entry& version) {
  return [this, &call, &version, fetched = uint64_t{0}, piece = std::string(),
          used = size_t{0}](
             absl::Span<char> out) mutable -> absl::StatusOr<size_t> {
    size_t filled = 0;
    while (filled < out.size() &&
           (used < piece.size() || fetched < version.size)) {
      if (used == piece.size()) {
        const uint64_t size =
            std::min(kContentPieceBytes, version.size - fetched);
        HttpRequest request = RequestFor("GET", version);
        request.headers["range"] =
            absl::StrCat("bytes=", fetched, "-", fetched + size - 1);
        KS_ASSIGN_OR_RETURN(HttpResponse reply,
                            http_.Send(call, std::move(request)));
        if (!reply.ok()) return S3Failure(reply);
        if (reply.body.size() != size) {
          return absl::AbortedError("an object changed while it was read");
        }
        piece = std::move(reply.body);
        used = 0;
        fetched += size;
      }
      const size_t copied =
          piece.copy(out.data() + filled, out.size() - filled, used);
      used += copied;
      filled += copied;
    }
    return filled;
  };
}

}  // namespace keyshred::shredder
