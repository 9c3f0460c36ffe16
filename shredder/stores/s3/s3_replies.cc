#include "shredder/stores/s3/s3_replies.h"

#include <pugixml.hpp>

#include "absl/strings/match.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_replace.h"
#include "base/status.h"

namespace keyshred::shredder {
namespace {

// A key can be all spaces.
constexpr unsigned kS3XmlOptions =
    pugi::parse_default | pugi::parse_ws_pcdata_single;

}  // namespace

absl::Status S3Failure(const HttpResponse& reply) {
  const std::string code = S3ErrorCode(reply);
  if (code == "ExpiredToken" || code == "RequestTimeout") {
    return absl::UnavailableError("the store refused" + CodeInBrackets(code));
  }
  return reply.Status(code);
}

std::string S3ErrorCode(const HttpResponse& reply) {
  pugi::xml_document document;
  document.load_buffer(reply.body.data(), reply.body.size());
  return document.child("Error").child_value("Code");
}

absl::StatusOr<pugi::xml_document> ParseS3Reply(
    const absl::StatusOr<HttpResponse>& reply, absl::string_view root) {
  KS_RETURN_IF_ERROR(reply.status());
  if (!reply->ok()) return S3Failure(*reply);
  pugi::xml_document document;
  if (!document.load_buffer(reply->body.data(), reply->body.size(),
                            kS3XmlOptions) ||
      document.document_element().name() != root) {
    return absl::UnavailableError(absl::StrCat(
        "the store's reply is no ", root, CodeInBrackets(S3ErrorCode(*reply))));
  }
  return document;
}

absl::StatusOr<S3Page> ParseS3Page(const absl::StatusOr<HttpResponse>& reply,
                                   bool uploads) {
  KS_ASSIGN_OR_RETURN(const pugi::xml_document document,
                      ParseS3Reply(reply, uploads ? "ListMultipartUploadsResult"
                                                  : "ListVersionsResult"));
  const pugi::xml_node root = document.document_element();
  const bool encoded =
      absl::string_view(root.child_value("EncodingType")) == "url";
  const auto key_of = [&](const char* text) {
    return encoded ? PercentDecode(absl::StrReplaceAll(text, {{"+", " "}}))
                   : text;
  };
  S3Page page;
  for (const pugi::xml_node node : root.children()) {
    const absl::string_view name = node.name();
    if (name != "Version" && name != "DeleteMarker" && name != "Upload")
      continue;
    page.entries.push_back(
        {.kind = uploads             ? S3Entry::kUpload
                 : name == "Version" ? S3Entry::kVersion
                                     : S3Entry::kDeleteMarker,
         .key = key_of(node.child_value("Key")),
         .id = node.child_value(uploads ? "UploadId" : "VersionId"),
         .size = node.child("Size").text().as_ullong(),
         .latest = node.child("IsLatest").text().as_bool()});
    // Without an id, a delete would only add a marker.
    if (page.entries.back().id.empty()) page.entries.back().id = "null";
  }
  if (!root.child("IsTruncated").text().as_bool()) return page;
  page.next_key = key_of(root.child_value("NextKeyMarker"));
  page.next_id =
      root.child_value(uploads ? "NextUploadIdMarker" : "NextVersionIdMarker");
  if (page.next_key.empty()) {
    return absl::FailedPreconditionError(
        "the store cut a listing short, and gave no marker to go on from");
  }
  return page;
}

bool LacksConfiguration(const absl::StatusOr<HttpResponse>& reply) {
  return reply.ok() &&
         (reply->code == 501 ||
          absl::EndsWith(S3ErrorCode(*reply), "ConfigurationNotFoundError"));
}

absl::Status FailureToDelete(const std::string& code) {
  if (code == "NoSuchKey" || code == "NoSuchVersion" ||
      code == "NoSuchUpload") {
    return absl::OkStatus();
  }
  const std::string message =
      "the store refused to delete an object" + CodeInBrackets(code);
  if (code == "AccessDenied") return absl::PermissionDeniedError(message);
  if (code == "InternalError" || code == "ServiceUnavailable" ||
      absl::StartsWith(code, "SlowDown")) {
    return absl::UnavailableError(message);
  }
  return absl::FailedPreconditionError(message);
}

}  // namespace keyshred::shredder
