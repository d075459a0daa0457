// Protobuf's wire format, read in place. Its own library would clash with the copy in a host such
// as MIGraphX, and would tie us to one release of ONNX's schema.

#pragma once

#include "Tensor.h"

namespace rocmlir::model {

struct WireField {
  enum Kind { Varint = 0, Fixed64 = 1, Bytes = 2, Fixed32 = 5 };
  uint64_t number = 0, kind = Varint;
  /// Of a varint.
  int64_t integer = 0;
  /// Of the other kinds.
  std::string_view bytes;

  std::string text() const { return std::string(bytes); }
  /// A repeated field may come packed or one by one.
  void appendTo(Integers &integers) const;
};

/// Thrown for bytes that are no message.
struct BrokenMessage {};

inline uint64_t takeVarint(std::string_view &bytes) {
  uint64_t value = 0;
  for (int shift = 0; shift < 64 && !bytes.empty(); shift += 7) {
    uint8_t byte = bytes.front();
    bytes.remove_prefix(1);
    value |= uint64_t(byte & 0x7F) << shift;
    if (byte < 0x80)
      return value;
  }
  throw BrokenMessage();
}

inline void WireField::appendTo(Integers &integers) const {
  if (kind == Varint)
    integers.push_back(integer);
  for (std::string_view rest = bytes; !rest.empty();)
    integers.push_back(int64_t(takeVarint(rest)));
}

template <typename Visit>
void forEachField(std::string_view message, Visit visit) {
  while (!message.empty()) {
    uint64_t tag = takeVarint(message), size = 0;
    WireField field{tag >> 3, tag & 7};
    if (field.kind == WireField::Varint)
      field.integer = int64_t(takeVarint(message));
    else if (field.kind == WireField::Bytes)
      size = takeVarint(message);
    else if (field.kind == WireField::Fixed32 || field.kind == WireField::Fixed64)
      size = field.kind == WireField::Fixed32 ? 4 : 8;
    else
      throw BrokenMessage();
    if (field.number == 0 || size > message.size())
      throw BrokenMessage();
    field.bytes = message.substr(0, size);
    message.remove_prefix(size);
    visit(field);
  }
}

/// The last field of that number, as protobuf has it. Its number is 0 if there is none.
inline WireField findField(std::string_view message, uint64_t number) {
  WireField last;
  forEachField(message,
               [&](const WireField &field) { last = field.number == number ? field : last; });
  return last;
}

inline std::vector<WireField> listFields(std::string_view message, uint64_t number) {
  std::vector<WireField> fields;
  forEachField(message, [&](const WireField &field) {
    if (field.number == number)
      fields.push_back(field);
  });
  return fields;
}

inline std::vector<std::string> listTexts(std::string_view message, uint64_t number) {
  std::vector<std::string> texts;
  for (const WireField &field : listFields(message, number))
    texts.push_back(field.text());
  return texts;
}

inline Integers listIntegers(std::string_view message, uint64_t number) {
  Integers integers;
  for (const WireField &field : listFields(message, number))
    field.appendTo(integers);
  return integers;
}

/// The bytes of repeated floats or doubles.
inline std::string joinFields(std::string_view message, uint64_t number) {
  std::string bytes;
  forEachField(message, [&](const WireField &field) {
    if (field.number == number)
      bytes += field.bytes;
  });
  return bytes;
}

} // namespace rocmlir::model
