#include "OnnxFile.h"

#include "WireFormat.h"

#include <algorithm>
#include <array>
#include <charconv>
#include <filesystem>
#include <fstream>

using namespace rocmlir;
using namespace rocmlir::model;
namespace fs = std::filesystem;

namespace {

struct OnnxType {
  std::string_view name;
  /// Empty if we lack the type.
  std::string_view spelling;
};

/// Indexed by TensorProto.DataType.
constexpr OnnxType onnxTypes[] = {{"undefined"},
                                  {"float", "f32"},
                                  {"uint8", "ui8"},
                                  {"int8", "i8"},
                                  {"uint16", "ui16"},
                                  {"int16", "i16"},
                                  {"int32", "i32"},
                                  {"int64", "i64"},
                                  {"string"},
                                  {"bool", "i1"},
                                  {"float16", "f16"},
                                  {"double", "f64"},
                                  {"uint32", "ui32"},
                                  {"uint64"},
                                  {"complex64"},
                                  {"complex128"},
                                  {"bfloat16", "bf16"},
                                  {"float8e4m3fn", "f8E4M3FN"},
                                  {"float8e4m3fnuz", "f8E4M3FNUZ"},
                                  {"float8e5m2", "f8E5M2"},
                                  {"float8e5m2fnuz", "f8E5M2FNUZ"},
                                  {"uint4", "ui4"},
                                  {"int4", "i4"},
                                  {"float4e2m1"},
                                  {"float8e8m0"},
                                  {"uint2"},
                                  {"int2"}};

// The numbers of the fields that we read, from onnx.proto.
// clang-format off
struct ModelField { enum { Graph = 7, Opset = 8, Function = 25 }; };
struct OpsetField { enum { Domain = 1, Version = 2 }; };
struct GraphField { enum { Node = 1, Initializer = 5, Input = 11, Output = 12, Sparse = 15 }; };
struct NodeField { enum { Input = 1, Output = 2, Name = 3, Op = 4, Attribute = 5, Domain = 7 }; };
struct FunctionField { enum { Name = 1, Input = 4, Output = 5, Node = 7, Domain = 10, Default = 11 }; };
struct AttributeField { enum { Name = 1, Real = 2, Integer = 3, Text = 4, Tensor = 5, Graph = 6,
                               Reals = 7, Integers = 8, Kind = 20, Reference = 21 }; };
struct TensorField { enum { Lengths = 1, Type = 2, Floats = 4, Int32s = 5, Int64s = 7, Name = 8,
                            Raw = 9, Doubles = 10, Uint64s = 11, External = 13, Location = 14 }; };
struct EntryField { enum { Key = 1, Value = 2 }; };
/// A value has a type, which has a tensor type, which has a shape, which has axes.
struct ValueField { enum { Name = 1, Type = 2, TensorType = 1, ElementType = 1, Shape = 2, Axis = 1,
                           Length = 1, Symbol = 2 }; };
// clang-format on
constexpr int64_t realKind = 1, integerKind = 2, externalLocation = 1;
/// Protobuf's own limits, so no exporter writes more.
constexpr uint64_t largestFile = INT32_MAX;
constexpr int deepestGraph = 32;

bool isKnown(int64_t code) { return code >= 0 && code < std::ssize(onnxTypes); }
bool isSupported(int64_t code) { return isKnown(code) && !onnxTypes[code].spelling.empty(); }

std::string nameType(int64_t code) {
  return isKnown(code) ? std::string(onnxTypes[code].name) : "number " + std::to_string(code);
}

bool isStandard(const std::string &domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualify(const std::string &domain, const std::string &name) {
  return isStandard(domain) ? name : domain + "." + name;
}

std::string pack(const Integers &values, size_t width) {
  std::string bytes;
  for (auto value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

bool isInside(const fs::path &path, const fs::path &folder) {
  fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

std::vector<double> decodeFloats(std::string_view bytes) {
  return f32->decodeAll(bytes, std::ssize(bytes) / 4);
}

/// ElementType::load serves every format, at a cost that a hundred million weights would show.
std::shared_ptr<const Tensor> widen(Type type, const Integers &shape, std::string_view bytes) {
  using Table = std::array<float, UINT16_MAX + 1>;
  auto tabulate = [](Type narrow) {
    Table values;
    for (size_t code = 0; code < values.size(); ++code)
      values[code] = float(narrow->decode(code));
    return values;
  };
  static const Table halves = tabulate(f16), bfloats = tabulate(bf16);
  const Table &table = type == f16 ? halves : bfloats;
  auto widened = std::make_shared<Tensor>(Tensor::zeros(f32, shape));
  widened->declared = type;
  for (size_t i = 0; i < bytes.size() / 2; ++i) {
    uint16_t code = 0;
    std::memcpy(&code, &bytes[i * sizeof code], sizeof code);
    std::memcpy(&widened->bytes[i * sizeof(float)], &table[code], sizeof(float));
  }
  return widened;
}

class Reader {
public:
  Reader(fs::path path, const ReadObserver &observe) : path(std::move(path)), observe(observe) {}

  OnnxModel read() try {
    std::string file = readWhole();
    observe(file);
    WireField graph = findField(file, ModelField::Graph);
    std::vector<WireField> opsets = listFields(file, ModelField::Opset);
    // A file that is cut between two fields parses, but the opsets follow the graph.
    if (graph.kind != WireField::Bytes || opsets.empty())
      throw BrokenMessage();
    for (const WireField &opset : opsets)
      if (isStandard(findField(opset.bytes, OpsetField::Domain).text()))
        model.opset = findField(opset.bytes, OpsetField::Version).integer;
    if (listFields(file, ModelField::Graph).size() > 1)
      reject("it holds several models, one after another");
    model.graph = readGraph(graph.bytes);
    for (const WireField &function : listFields(file, ModelField::Function)) {
      std::string name = qualify(findField(function.bytes, FunctionField::Domain).text(),
                                 findField(function.bytes, FunctionField::Name).text());
      if (!model.functions.emplace(name, readFunction(function.bytes)).second)
        reject("it overloads the function '", name, "', which is not supported");
    }
    return std::move(model);
  } catch (const BrokenMessage &) {
    reject("it is not a whole ONNX model: it is cut short, damaged or of another format");
  }

private:
  /// A pipe has no size to ask for, and a wrong file shows in its first bytes.
  std::string readWhole() const {
    std::error_code error;
    if (fs::is_directory(path, error))
      reject("it is a folder, not an ONNX file");
    std::ifstream file(path, std::ios::binary);
    if (!file)
      reject("cannot open it: ", std::strerror(errno));
    uint64_t size = fs::file_size(path, error);
    if (file.peek() < 8 || (!error && size > largestFile))
      throw BrokenMessage();
    std::string bytes;
    bytes.reserve(error ? 0 : size);
    for (std::array<char, 1 << 16> chunk; file && bytes.size() <= largestFile;)
      bytes.append(chunk.data(), file.read(chunk.data(), chunk.size()).gcount());
    if (!file.eof())
      throw BrokenMessage();
    return bytes;
  }

  /// A model hub's cache makes the model and its data links into one folder of blobs, so a link
  /// may also lead to where the model's own link does.
  fs::path findExternalFile(const std::string &location) const {
    fs::path folder = fs::canonical(fs::absolute(path).parent_path());
    fs::path file = (folder / location).lexically_normal();
    if (fs::path(location).is_absolute() || !isInside(file, folder))
      reject("its external data '", location, "' lies outside the model's folder");
    std::error_code error;
    fs::path target = fs::canonical(file, error);
    if (error || !fs::is_regular_file(target))
      reject("its external data file '", location, "' is missing");
    if (!isInside(target, folder) && target.parent_path() != fs::canonical(path).parent_path())
      reject("its external data '", location, "' links outside the model's folder");
    return target;
  }

  std::string readExternal(std::string_view tensor, uint64_t size) const {
    std::string location;
    uint64_t offset = 0, length = size;
    for (const WireField &entry : listFields(tensor, TensorField::External)) {
      std::string key = findField(entry.bytes, EntryField::Key).text(),
                  text = findField(entry.bytes, EntryField::Value).text();
      if (key == "location")
        location = text;
      if (key != "offset" && key != "length")
        continue;
      const char *end = text.data() + text.size();
      auto parsed = std::from_chars(text.data(), end, key == "offset" ? offset : length);
      if (parsed.ec != std::errc() || parsed.ptr != end)
        reject("its external data has the ", key, " '", text, "'");
    }
    if (length != size)
      reject("its external data has ", length, " bytes, but its shape needs ", size);
    fs::path target = findExternalFile(location);
    uint64_t available = fs::file_size(target);
    if (offset > available || size > available - offset)
      reject("its external data file '", location, "' is cut short, at ", available, " bytes");
    std::string bytes(size, 0);
    std::ifstream file(target, std::ios::binary);
    if (!file.seekg(offset).read(bytes.data(), size))
      reject("cannot read its external data file '", location, "'");
    observe(bytes);
    return bytes;
  }

  std::string readBytes(std::string_view tensor, Type type, int64_t size) const {
    if (findField(tensor, TensorField::Location).integer == externalLocation)
      return readExternal(tensor, size);
    if (WireField raw = findField(tensor, TensorField::Raw); raw.number)
      return raw.text();
    size_t width = type->countBytes(1);
    if (type->isFloat() && width > 2)
      return joinFields(tensor, width == 4 ? TensorField::Floats : TensorField::Doubles);
    return pack(listIntegers(tensor, type->name == "ui32" ? TensorField::Uint64s
                                     : width == 8         ? TensorField::Int64s
                                                          : TensorField::Int32s),
                width);
  }

  std::shared_ptr<const Tensor> readTensor(std::string_view tensor) try {
    int64_t code = findField(tensor, TensorField::Type).integer;
    if (!isSupported(code)) {
      model.missingTypes.push_back(nameType(code));
      return nullptr;
    }
    Type type = getOnnxType(code);
    Integers shape = listIntegers(tensor, TensorField::Lengths);
    int64_t size = type->countBytes(countChecked(shape));
    std::string bytes = readBytes(tensor, type, size);
    if (std::ssize(bytes) != size)
      reject("it has ", bytes.size(), " bytes, but ", formatShape(shape), " needs ", size);
    if (type == boolean)
      std::ranges::replace_if(bytes, std::identity(), 1);
    if (type->isFloat() && type->bits == 16)
      return widen(type, shape, bytes);
    if (type->bits != 4)
      return std::make_shared<Tensor>(Tensor{type, shape, std::move(bytes)});
    auto unpacked = std::make_shared<Tensor>(Tensor::unpack(bytes, 4, getComputeType(type), shape));
    unpacked->declared = type;
    return unpacked;
  } catch (const ModelError &error) {
    reject("tensor '", findField(tensor, TensorField::Name).bytes, "': ", error.what());
  }

  OnnxAttributes readAttributes(std::string_view owner, int number) {
    using Field = AttributeField;
    OnnxAttributes attributes;
    for (const WireField &field : listFields(owner, number)) {
      auto get = [&](int part) { return findField(field.bytes, part); };
      OnnxAttribute attribute{listIntegers(field.bytes, Field::Integers),
                              decodeFloats(joinFields(field.bytes, Field::Reals)),
                              get(Field::Text).text()};
      if (get(Field::Integer).number || get(Field::Kind).integer == integerKind)
        attribute.integers = {get(Field::Integer).integer};
      if (get(Field::Real).kind == WireField::Fixed32)
        attribute.reals = decodeFloats(get(Field::Real).bytes);
      else if (get(Field::Kind).integer == realKind)
        attribute.reals = {0};
      if (get(Field::Tensor).number)
        attribute.tensor = readTensor(get(Field::Tensor).bytes);
      if (get(Field::Graph).number)
        attribute.graph = std::make_shared<OnnxGraph>(readGraph(get(Field::Graph).bytes));
      attribute.reference = get(Field::Reference).text();
      attributes[get(Field::Name).text()] = std::move(attribute);
    }
    return attributes;
  }

  OnnxNode readNode(std::string_view node) {
    return {
        findField(node, NodeField::Name).text(),
        qualify(findField(node, NodeField::Domain).text(), findField(node, NodeField::Op).text()),
        listTexts(node, NodeField::Input), listTexts(node, NodeField::Output),
        readAttributes(node, NodeField::Attribute)};
  }

  static OnnxValue readValue(std::string_view message) {
    using Field = ValueField;
    std::string_view type =
        findField(findField(message, Field::Type).bytes, Field::TensorType).bytes;
    OnnxValue value{findField(message, Field::Name).text(),
                    int(findField(type, Field::ElementType).integer)};
    WireField shape = findField(type, Field::Shape);
    if (!shape.number)
      return value;
    value.axes.emplace();
    for (const WireField &axis : listFields(shape.bytes, Field::Axis)) {
      WireField length = findField(axis.bytes, Field::Length);
      // Some exporters write -1 for an open axis.
      bool isFixed = length.number && length.integer >= 0;
      value.axes->push_back({isFixed ? std::optional(length.integer) : std::nullopt,
                             findField(axis.bytes, Field::Symbol).text()});
    }
    return value;
  }

  OnnxGraph readGraph(std::string_view message) {
    if (++depth > deepestGraph)
      reject("its graphs are nested more than ", deepestGraph, " deep");
    OnnxGraph graph;
    forEachField(message, [&](const WireField &field) {
      if (field.number == GraphField::Sparse)
        model.missingTypes.emplace_back("sparse");
      else if (field.number == GraphField::Input)
        graph.inputs.push_back(readValue(field.bytes));
      else if (field.number == GraphField::Output)
        graph.outputs.push_back(readValue(field.bytes));
      else if (field.number == GraphField::Initializer)
        graph.initializers[findField(field.bytes, TensorField::Name).text()] =
            readTensor(field.bytes);
      else if (field.number == GraphField::Node)
        graph.nodes.push_back(readNode(field.bytes));
    });
    --depth;
    return graph;
  }

  OnnxFunction readFunction(std::string_view message) {
    OnnxFunction function{.defaults = readAttributes(message, FunctionField::Default)};
    for (const std::string &name : listTexts(message, FunctionField::Input))
      function.body.inputs.push_back({name});
    for (const std::string &name : listTexts(message, FunctionField::Output))
      function.body.outputs.push_back({name});
    for (const WireField &node : listFields(message, FunctionField::Node))
      function.body.nodes.push_back(readNode(node.bytes));
    return function;
  }

  int depth = 0;
  fs::path path;
  const ReadObserver &observe;
  OnnxModel model;
};

} // namespace

OnnxModel model::readOnnx(const std::string &path, const ReadObserver &observe) {
  return Reader(path, observe).read();
}

Type model::getOnnxType(int64_t code) {
  if (!isSupported(code))
    reject("the element type ", nameType(code), " is not supported");
  return getType(onnxTypes[code].spelling);
}
