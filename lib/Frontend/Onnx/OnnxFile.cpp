#include "OnnxFile.h"

#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/unknown_field_set.h>
#include <onnx/onnx_pb.h>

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
constexpr OnnxType onnxTypes[] = {
    {"undefined"},      {"float", "f32"},    {"uint8", "ui8"},   {"int8", "i8"}, {"uint16", "ui16"},
    {"int16", "i16"},   {"int32", "i32"},    {"int64", "i64"},   {"string"},     {"bool", "i1"},
    {"float16", "f16"}, {"double", "f64"},   {"uint32", "ui32"}, {"uint64"},     {"complex64"},
    {"complex128"},     {"bfloat16", "bf16"}};

/// FunctionProto.attribute_proto, which is newer than some installed schemas.
constexpr int attributeDefaultsField = 11;

bool isKnown(int64_t code) { return code >= 0 && code < std::ssize(onnxTypes); }
bool isSupported(int64_t code) { return isKnown(code) && !onnxTypes[code].spelling.empty(); }

std::string nameType(int64_t code) {
  return isKnown(code) ? std::string(onnxTypes[code].name) : "number " + std::to_string(code);
}

bool isStandard(const std::string &domain) { return domain.empty() || domain == "ai.onnx"; }

std::string qualify(const std::string &domain, const std::string &name) {
  return isStandard(domain) ? name : domain + "." + name;
}

template <typename Values>
std::string pack(const Values &values, size_t width) {
  std::string bytes;
  for (auto value : values)
    bytes.append(reinterpret_cast<const char *>(&value), width);
  return bytes;
}

bool isInside(const fs::path &path, const fs::path &folder) {
  fs::path relative = path.lexically_relative(folder);
  return !relative.empty() && *relative.begin() != "..";
}

class ObservedFile : public google::protobuf::io::CopyingInputStream {
public:
  ObservedFile(std::istream &file, const ReadObserver &observe) : file(file), observe(observe) {}

  int Read(void *buffer, int size) override {
    file.read(static_cast<char *>(buffer), size);
    observe({static_cast<char *>(buffer), size_t(file.gcount())});
    return file.bad() ? -1 : int(file.gcount());
  }

private:
  std::istream &file;
  const ReadObserver &observe;
};

/// ElementType::load serves every format, at a cost that a hundred million weights would show.
std::shared_ptr<const Tensor> widen(Type type, const Integers &shape, std::string_view bytes) {
  using Table = std::array<float, UINT16_MAX + 1>;
  auto tabulate = [](Type narrow) {
    Table values;
    for (size_t code = 0; code < values.size(); ++code)
      values[code] = float(narrow->decode(code));
    return values;
  };
  static const Table halves = tabulate(f16), bfloats = tabulate(getType("bf16"));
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

  OnnxModel read() {
    std::error_code error;
    if (fs::is_directory(path, error))
      reject("it is a folder, not an ONNX file");
    std::ifstream file(path, std::ios::binary);
    if (!file)
      reject("cannot open it: ", std::strerror(errno));
    ObservedFile observed(file, observe);
    google::protobuf::io::CopyingInputStreamAdaptor stream(&observed, 1 << 16);
    onnx::ModelProto proto;
    // A file that is cut between two fields parses, but the opsets follow the graph.
    if (!proto.ParseFromZeroCopyStream(&stream) || !file.eof() || !proto.has_graph() ||
        proto.opset_import().empty())
      reject("it is not a whole ONNX model: it is cut short, damaged or of another format");
    for (const onnx::OperatorSetIdProto &opset : proto.opset_import())
      if (isStandard(opset.domain()))
        model.opset = opset.version();
    model.graph = readGraph(*proto.mutable_graph());
    for (onnx::FunctionProto &function : *proto.mutable_functions()) {
      std::string name = qualify(function.domain(), function.name());
      if (!model.functions.emplace(name, readFunction(function)).second)
        reject("it overloads the function '", name, "', which is not supported");
    }
    return std::move(model);
  }

private:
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

  std::string readExternal(const onnx::TensorProto &proto, uint64_t size) const {
    std::string location;
    uint64_t offset = 0, length = size;
    for (const onnx::StringStringEntryProto &entry : proto.external_data()) {
      const std::string &text = entry.value();
      if (entry.key() == "location")
        location = text;
      if (entry.key() != "offset" && entry.key() != "length")
        continue;
      const char *end = text.data() + text.size();
      auto parsed = std::from_chars(text.data(), end, entry.key() == "offset" ? offset : length);
      if (parsed.ec != std::errc() || parsed.ptr != end)
        reject("its external data has the ", entry.key(), " '", text, "'");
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

  std::string takeBytes(onnx::TensorProto &proto, Type type, int64_t size) const {
    if (proto.data_location() == onnx::TensorProto::EXTERNAL)
      return readExternal(proto, size);
    if (proto.has_raw_data())
      return std::move(*proto.mutable_raw_data());
    size_t width = type->bits / 8;
    if (type->isFloat() && width > 2)
      return width == 4 ? pack(proto.float_data(), width) : pack(proto.double_data(), width);
    if (type->name == "ui32")
      return pack(proto.uint64_data(), width);
    return width == 8 ? pack(proto.int64_data(), width) : pack(proto.int32_data(), width);
  }

  std::shared_ptr<const Tensor> readTensor(onnx::TensorProto &proto) try {
    if (!isSupported(proto.data_type())) {
      model.missingTypes.push_back(nameType(proto.data_type()));
      return nullptr;
    }
    Type type = getOnnxType(proto.data_type());
    Integers shape(proto.dims().begin(), proto.dims().end());
    int64_t size = type->countBytes(countChecked(shape));
    std::string bytes = takeBytes(proto, type, size);
    if (std::ssize(bytes) != size)
      reject("it has ", bytes.size(), " bytes, but ", formatShape(shape), " needs ", size);
    if (type == boolean)
      std::ranges::replace_if(bytes, std::identity(), 1);
    if (type->isFloat() && type->bits == 16)
      return widen(type, shape, bytes);
    return std::make_shared<Tensor>(Tensor{type, shape, std::move(bytes)});
  } catch (const ModelError &error) {
    reject("tensor '", proto.name(), "': ", error.what());
  }

  OnnxAttribute readAttribute(onnx::AttributeProto &proto) {
    OnnxAttribute attribute{{proto.ints().begin(), proto.ints().end()},
                            {proto.floats().begin(), proto.floats().end()},
                            proto.s()};
    if (proto.has_i() || proto.type() == onnx::AttributeProto::INT)
      attribute.integers = {proto.i()};
    if (proto.has_f() || proto.type() == onnx::AttributeProto::FLOAT)
      attribute.reals = {proto.f()};
    if (proto.has_t())
      attribute.tensor = readTensor(*proto.mutable_t());
    if (proto.has_g())
      attribute.graph = std::make_shared<OnnxGraph>(readGraph(*proto.mutable_g()));
    attribute.reference = proto.ref_attr_name();
    return attribute;
  }

  OnnxNode readNode(onnx::NodeProto &proto) {
    OnnxNode node{proto.name(),
                  qualify(proto.domain(), proto.op_type()),
                  {proto.input().begin(), proto.input().end()},
                  {proto.output().begin(), proto.output().end()}};
    for (onnx::AttributeProto &attribute : *proto.mutable_attribute())
      node.attributes[attribute.name()] = readAttribute(attribute);
    return node;
  }

  static OnnxValue readValue(const onnx::ValueInfoProto &proto) {
    const onnx::TypeProto::Tensor &type = proto.type().tensor_type();
    OnnxValue value{proto.name(), type.elem_type()};
    if (!type.has_shape())
      return value;
    value.axes.emplace();
    for (const onnx::TensorShapeProto::Dimension &axis : type.shape().dim()) {
      // Some exporters write -1 for an open axis.
      bool isFixed = axis.has_dim_value() && axis.dim_value() >= 0;
      value.axes->push_back(
          {isFixed ? std::optional(axis.dim_value()) : std::nullopt, axis.dim_param()});
    }
    return value;
  }

  OnnxGraph readGraph(onnx::GraphProto &proto) {
    OnnxGraph graph;
    if (!proto.sparse_initializer().empty())
      model.missingTypes.emplace_back("sparse");
    for (const onnx::ValueInfoProto &input : proto.input())
      graph.inputs.push_back(readValue(input));
    for (const onnx::ValueInfoProto &output : proto.output())
      graph.outputs.push_back(readValue(output));
    for (onnx::TensorProto &tensor : *proto.mutable_initializer())
      graph.initializers[tensor.name()] = readTensor(tensor);
    for (onnx::NodeProto &node : *proto.mutable_node())
      graph.nodes.push_back(readNode(node));
    return graph;
  }

  OnnxFunction readFunction(onnx::FunctionProto &proto) {
    OnnxFunction function;
    google::protobuf::UnknownFieldSet fields;
    fields.ParseFromString(proto.SerializeAsString());
    for (int i = 0; i < fields.field_count(); ++i) {
      const google::protobuf::UnknownField &field = fields.field(i);
      onnx::AttributeProto attribute;
      if (field.number() == attributeDefaultsField &&
          field.type() == google::protobuf::UnknownField::TYPE_LENGTH_DELIMITED &&
          attribute.ParseFromString(field.length_delimited()))
        function.defaults[attribute.name()] = readAttribute(attribute);
    }
    for (const std::string &name : proto.input())
      function.body.inputs.push_back({name});
    for (const std::string &name : proto.output())
      function.body.outputs.push_back({name});
    for (onnx::NodeProto &node : *proto.mutable_node())
      function.body.nodes.push_back(readNode(node));
    return function;
  }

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
