#include "server/wipe.h"

#include <google/protobuf/message.h>

#include <string>

#include "crypto/secret.h"

namespace keyshred::server {

void WipeStrings(const google::protobuf::Message& message) {
  using google::protobuf::FieldDescriptor;
  const auto& reflection = *message.GetReflection();
  const auto& type = *message.GetDescriptor();
  for (int index = 0; index < type.field_count(); ++index) {
    const FieldDescriptor* field = type.field(index);
    const bool nested = field->cpp_type() == FieldDescriptor::CPPTYPE_MESSAGE;
    if (field->is_repeated()) {
      for (int i = 0; nested && i < reflection.FieldSize(message, field); ++i) {
        WipeStrings(reflection.GetRepeatedMessage(message, field, i));
      }
    } else if (!reflection.HasField(message, field)) {
      continue;
    } else if (nested) {
      WipeStrings(reflection.GetMessage(message, field));
    } else if (field->cpp_type() == FieldDescriptor::CPPTYPE_STRING) {
      std::string scratch;
      crypto::Wipe(const_cast<std::string&>(
          reflection.GetStringReference(message, field, &scratch)));
    }
  }
}

}  // namespace keyshred::server
