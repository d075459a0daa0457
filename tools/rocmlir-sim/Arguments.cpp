#include "Arguments.h"

#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include "llvm/ADT/StringRef.h"

#include <cmath>

using namespace rocmlir;
using llvm::StringRef;

static std::string littleEndian(uint64_t value, size_t bytes) {
  return {reinterpret_cast<const char *>(&value), bytes};
}

/// "u32" is MLIR's "ui32".
static Result<const ElementType *> typeNamed(StringRef name) {
  bool shortUnsigned = name.starts_with("u") && !name.starts_with("ui");
  return ElementType::get(shortUnsigned ? "ui" + name.drop_front().str() : name.str());
}

static Result<std::string> parseScalar(const ElementType &type, StringRef text) {
  size_t bytes = type.countBytes(1);
  if (double real; type.isFloat() && !text.getAsDouble(real))
    return littleEndian(type.encode(real), bytes);
  // A signless integer may be written as either kind.
  unsigned radix = text.contains("0x") ? 0 : 10;
  if (uint64_t value;
      !type.isFloat() && !text.getAsInteger(radix, value) && value >> (type.bits - 1) <= 1)
    return littleEndian(value, bytes);
  if (int64_t value; type.kind == ElementType::Kind::Signed && !text.getAsInteger(radix, value) &&
                     value >> (type.bits - 1) == -1)
    return littleEndian(value, bytes);
  return fail("'", text.str(), "' is not a value of type ", type.name);
}

SimArguments::SimArguments(const sim::KernelInfo &kernel, sim::Memory &memory)
    : kernel(kernel), memory(memory), values(kernel.arguments.size()) {}

Result<std::pair<size_t, std::string>> SimArguments::split(std::string_view flag,
                                                           std::string_view binding) const {
  auto [number, text] = StringRef(binding).split('=');
  size_t index;
  if (number.getAsInteger(10, index) || text.empty())
    return fail(flag, " takes an argument's number, '=' and a value, not '", binding, "'");
  if (index >= values.size())
    return fail(flag, "=", binding, ": '", kernel.name, "' has ", values.size(),
                " arguments, counted from 0");
  return std::pair(index, text.str());
}

Result<SimArguments::Value> SimArguments::makeBuffer(uint64_t bytes, std::string_view data,
                                                     const ElementType *type,
                                                     std::vector<int64_t> shape) {
  Result<uint64_t> address = memory.allocate(bytes);
  ROCMLIR_TRY(address);
  auto *pointer = static_cast<char *>(memory.hostPointer(*address, bytes));
  data.copy(pointer, data.size());
  if (!type) {
    type = *ElementType::get("ui8");
    shape = {int64_t(bytes)};
  }
  return Value{littleEndian(*address, 8), std::string_view(pointer, bytes), type, std::move(shape)};
}

Result<SimArguments::Value> SimArguments::parse(const std::string &text) {
  if (text == "null")
    return Value{littleEndian(0, 8)};
  auto [kind, rest] = StringRef(text).split(':');
  if (kind == "zeros" && kind != text) {
    if (uint64_t bytes; !rest.getAsInteger(10, bytes))
      return makeBuffer(bytes);
    std::vector<int64_t> shape;
    for (int64_t length; !rest.consumeInteger(10, length) && rest.consume_front("x");)
      shape.push_back(length);
    Result<const ElementType *> type = typeNamed(rest);
    if (!type || countElements(shape) < 0)
      return fail("'", text, "' is neither zeros:BYTES nor such as zeros:4x8xf16");
    return makeBuffer((*type)->countBytes(countElements(shape)), {}, *type, shape);
  }
  if (Result<const ElementType *> type = typeNamed(kind); type && kind != text) {
    Result<std::string> bytes = parseScalar(**type, rest);
    ROCMLIR_TRY(bytes);
    return Value{*bytes};
  }
  if (text.ends_with(".npy")) {
    Result<NpyArray> array = readNpy(text);
    if (!array)
      return array.failure();
    return makeBuffer(array->data.size(), array->data, array->type, array->shape);
  }
  Result<std::string> data = readFile(text);
  if (!data)
    return data.failure();
  return makeBuffer(data->size(), *data);
}

Status SimArguments::set(std::string_view binding) {
  auto parts = split("--arg", binding);
  ROCMLIR_TRY(parts);
  auto [index, text] = *parts;
  if (values[index])
    return fail("argument ", index, " is given twice");
  Result<Value> value = parse(text);
  ROCMLIR_TRY(value);
  const sim::ArgumentInfo &argument = kernel.arguments[index];
  // A structure passed by value is read from a file.
  if (value->contents && argument.kind == "by_value" && argument.size != 8)
    value = Value{std::string(*value->contents)};
  if (value->bytes.size() != argument.size)
    return fail("argument ", index, " has ", argument.size, " bytes, but '", text, "' gives ",
                value->bytes.size());
  values[index] = *value;
  return ok();
}

Status SimArguments::addOutput(std::string_view binding) {
  auto parts = split("--out", binding);
  ROCMLIR_TRY(parts);
  if (!values[parts->first] || !values[parts->first]->contents)
    return fail("--out=", binding, " needs a buffer: give --arg=", parts->first,
                "=zeros:BYTES or a file");
  outputs.push_back(*parts);
  return ok();
}

Result<std::vector<uint8_t>> SimArguments::pack(bool inventBuffers) {
  constexpr uint64_t endlessBytes = 1ull << 36;
  std::vector<uint8_t> bytes;
  for (size_t index = 0; index < values.size(); ++index) {
    const sim::ArgumentInfo &argument = kernel.arguments[index];
    if (!values[index] && inventBuffers && argument.kind == "global_buffer" && argument.size == 8) {
      Result<Value> zeros = makeBuffer(endlessBytes);
      ROCMLIR_TRY(zeros);
      values[index] = *zeros;
    }
    if (!values[index])
      return fail("argument ", index, " of '", kernel.name, "' (", argument.kind, ", ",
                  argument.size, " bytes) has no value; give --arg=", index, "=VALUE");
    bytes.resize(std::max<size_t>(bytes.size(), argument.offset + argument.size));
    std::ranges::copy(values[index]->bytes, bytes.begin() + argument.offset);
  }
  return bytes;
}

Status SimArguments::writeOutputs(FileBatch &files) const {
  for (const auto &[index, path] : outputs) {
    const Value &value = *values[index];
    ROCMLIR_TRY(addArrayFile(files, path, *value.type, value.shape, *value.contents));
  }
  return ok();
}
