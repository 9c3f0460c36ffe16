#include "cli/candidate_table.h"

#include "absl/algorithm/container.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "base/proto_time.h"
#include "base/status.h"
#include "base/time_text.h"
#include "cli/records/layout.h"
#include "cli/records/names.h"
#include "cli/records/readers.h"
#include "shredder/tenants/candidates.h"

namespace keyshred::cli {
namespace {

absl::StatusOr<v1::Candidate::Standing> StandingInCell(absl::string_view text) {
  const std::string word = records::FoldName(text);
  for (const char* current : {"current", "active", "paid"}) {
    if (word == current) return v1::Candidate::CURRENT;
  }
  for (const char* ended :
       {"ended", "expired", "cancelled", "canceled", "unpaid"}) {
    if (word == ended) return v1::Candidate::ENDED;
  }
  if (word == "unknown") return v1::Candidate::UNKNOWN;
  return absl::InvalidArgumentError("write current or ended");
}

absl::Status TimeInCell(absl::string_view text,
                        google::protobuf::Timestamp* out) {
  absl::Time time = absl::UnixEpoch();
  // Databases and spreadsheets write a space, and often no zone.
  const std::string plain = absl::StrReplaceAll(text, {{" ", "T"}});
  if (records::FoldName(text) != "never" &&
      !absl::ParseTime("%E4Y-%m-%dT%H:%M:%E*S", plain, &time, nullptr) &&
      !absl::ParseTime("%E4Y/%m/%d", plain, &time, nullptr) &&
      !absl::ParseTime(absl::RFC3339_full, plain, &time, nullptr)) {
    KS_ASSIGN_OR_RETURN(time, ParseTime(text));
  }
  SetTime(time, out);
  return absl::OkStatus();
}

// "1.234" and "1,234" mean different numbers in different places.
absl::StatusOr<uint32_t> CountInCell(absl::string_view text) {
  const size_t mark = text.find_first_of(".,");
  const absl::string_view cents =
      mark == text.npos ? "" : text.substr(mark + 1);
  uint32_t count = 0;
  if (cents.size() > 2 || !absl::c_all_of(cents, absl::ascii_isdigit) ||
      !absl::SimpleAtoi(text.substr(0, mark), &count)) {
    return absl::InvalidArgumentError(
        "write a number from 0 to 4 billion, with no unit, no separator of "
        "thousands and at most two decimals");
  }
  return count;
}

absl::Status SetSignal(const std::string& column, absl::string_view text,
                       v1::Candidate& candidate) {
  if (column == "contract" || column == "payment") {
    KS_ASSIGN_OR_RETURN(const auto standing, StandingInCell(text));
    column == "contract" ? candidate.set_contract(standing)
                         : candidate.set_payment(standing);
  } else if (column == "open_tickets" || column == "value") {
    KS_ASSIGN_OR_RETURN(const uint32_t count, CountInCell(text));
    column == "value" ? candidate.set_value(count)
                      : candidate.set_open_tickets(count);
  } else if (column == "last_activity") {
    return TimeInCell(text, candidate.mutable_last_activity());
  } else if (column == "last_login") {
    return TimeInCell(text, candidate.mutable_last_login());
  } else if (column == "admin_contact") {
    candidate.set_admin_contact(std::string(text));
  } else {
    candidate.set_billing_contact(std::string(text));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<std::string>> ReadCandidates(
    ByteSource source, records::Selection selection,
    v1::SubmitCandidatesRequest& request) {
  selection.subject_field = "tenant";
  records::Window window(std::move(source));
  KS_ASSIGN_OR_RETURN(const records::Layout layout,
                      FindLayout(window, selection));
  std::vector<std::string> absent = {
      "contract",     "payment", "last_activity", "last_login",
      "open_tickets", "value",   "admin_contact", "billing_contact"};
  // In the table's order, as a row's cells are.
  for (const std::string& column : layout.columns) {
    const auto is_it = [&](const auto& name) {
      return records::FoldName(name) == column;
    };
    if (absl::c_any_of(selection.fields, is_it)) {
      return absl::InvalidArgumentError("two columns are named " + column);
    }
    const auto signal = absl::c_find_if(absent, is_it);
    if (signal == absent.end()) continue;
    selection.fields.push_back(*signal);
    absent.erase(signal);
  }
  KS_ASSIGN_OR_RETURN(const auto reader,
                      ReadTable(std::move(window), selection));
  for (size_t bytes = 0;;) {
    records::Row row;
    KS_ASSIGN_OR_RETURN(const bool more, reader->Next(row));
    if (!more) return absent;
    if (!row.is_record) continue;
    bytes += row.bytes.size();
    if (request.candidates_size() == shredder::tenants::kMaxCandidates ||
        bytes > records::kMaxRowBytes) {
      return absl::InvalidArgumentError(absl::StrCat(
          "the table has more than ", shredder::tenants::kMaxCandidates,
          " rows or 64 MiB; split it"));
    }
    v1::Candidate& candidate = *request.add_candidates();
    candidate.set_tenant(row.subject);
    for (size_t i = 0; i < row.cells.size(); ++i) {
      const absl::string_view text = records::StripPadding(row.cells[i].value);
      if (text.empty()) continue;
      KS_RETURN_IF_ERROR(records::AtLine(
          row.line, Annotate(SetSignal(selection.fields[i], text, candidate),
                             selection.fields[i])));
    }
  }
}

}  // namespace keyshred::cli
