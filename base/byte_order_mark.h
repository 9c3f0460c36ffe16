// What some editors put before UTF-8 text.

#ifndef KEYSHRED_BASE_BYTE_ORDER_MARK_H_
#define KEYSHRED_BASE_BYTE_ORDER_MARK_H_

#include "absl/strings/string_view.h"
#include "absl/strings/strip.h"

namespace keyshred {

inline constexpr absl::string_view kByteOrderMark = "\xEF\xBB\xBF";

inline absl::string_view WithoutByteOrderMark(absl::string_view text) {
  return absl::StripPrefix(text, kByteOrderMark);
}

}  // namespace keyshred

#endif  // KEYSHRED_BASE_BYTE_ORDER_MARK_H_
