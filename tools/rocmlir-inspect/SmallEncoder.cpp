// Each step both writes its ONNX node and computes its value, in doubles.

#include "SmallEncoder.h"

#include "rocmlir/Runtime/ElementTypes.h"

#include <algorithm>
#include <cmath>
#include <numeric>

using namespace rocmlir;

namespace {

using Shape = std::vector<int64_t>;

std::string varint(uint64_t value) {
  std::string bytes;
  for (; value >= 0x80; value >>= 7)
    bytes += char(value | 0x80);
  return bytes + char(value);
}

/// Protobuf's fields, by their numbers in onnx.proto.
std::string field(int number, uint64_t value) { return varint(number << 3) + varint(value); }
std::string field(int number, const std::string &bytes) {
  return varint(number << 3 | 2) + varint(bytes.size()) + bytes;
}

constexpr int floatType = 1, int64Type = 7, integersKind = 7, opset = 20;

struct Value {
  std::string name;
  Shape shape;
  std::vector<double> elements;

  int64_t columns() const { return shape.back(); }
};

class Builder {
public:
  Value random(const Shape &shape, double scale) {
    Value value{"v" + std::to_string(++count), shape};
    NumberRange range{-scale, scale};
    value.elements = f32.decodeAll(makeRandomBuffer(f32, countElements(shape), count, &range),
                                   countElements(shape));
    return value;
  }

  Value keep(Value value) {
    addInitializer(value.name, value.shape, floatType, f32.encodeAll(value.elements));
    return value;
  }

  Value multiply(const Value &a, const Value &b) {
    int64_t k = a.columns(), n = b.columns(), rows = a.shape.end()[-2];
    Shape shape = a.shape;
    shape.back() = n;
    Value c = node("MatMul", {a.name, b.name}, shape);
    for (int64_t row = 0; row < std::ssize(c.elements) / n; ++row)
      for (int64_t i = 0, matrix = b.shape.size() > 2 ? row / rows : 0; i < k; ++i)
        for (int64_t j = 0; j < n; ++j)
          c.elements[row * n + j] += a.elements[row * k + i] * b.elements[(matrix * k + i) * n + j];
    return c;
  }

  Value add(const Value &a, const Value &b) {
    Value sum = node("Add", {a.name, b.name}, a.shape);
    for (size_t i = 0; i < sum.elements.size(); ++i)
      sum.elements[i] = a.elements[i] + b.elements[i % b.elements.size()];
    return sum;
  }

  Value linear(const Value &x, int64_t columns, double gain = 1) {
    Value weights = keep(random({x.columns(), columns}, gain * std::sqrt(3.0 / x.columns())));
    Value product = multiply(x, weights);
    return add(product, keep(random({columns}, 0.1)));
  }

  Value gelu(const Value &x) {
    Value y = node("Gelu", {x.name}, x.shape);
    std::ranges::transform(x.elements, y.elements.begin(),
                           [](double v) { return v * std::erfc(-v / std::sqrt(2)) / 2; });
    return y;
  }

  Value softmax(const Value &x) {
    return mapRows(node("Softmax", {x.name}, x.shape), x, [](std::span<double> row) {
      double total = 0;
      for (double &v : row)
        total += v = std::exp(v);
      for (double &v : row)
        v /= total;
    });
  }

  Value normalize(const Value &x) {
    Value gain = keep(random({x.columns()}, 1.5));
    return mapRows(node("LayerNormalization", {x.name, gain.name}, x.shape), x,
                   [&](std::span<double> row) {
                     double mean = std::reduce(row.begin(), row.end()) / row.size(), variance = 0;
                     for (double v : row)
                       variance += (v - mean) * (v - mean) / row.size();
                     for (size_t i = 0; i < row.size(); ++i)
                       row[i] = (row[i] - mean) / std::sqrt(variance + 1e-5) * gain.elements[i];
                   });
  }

  Value reshape(const Value &x, const Shape &shape) {
    std::string name = "v" + std::to_string(++count);
    addInitializer(name, {std::ssize(shape)}, int64Type,
                   {reinterpret_cast<const char *>(shape.data()), shape.size() * sizeof(int64_t)});
    Value y = node("Reshape", {x.name, name}, shape);
    y.elements = x.elements;
    return y;
  }

  /// Of three axes.
  Value transpose(const Value &x, const Shape &order) {
    std::string attribute = field(1, "perm") + field(20, integersKind);
    Shape shape, all{x.shape[1] * x.shape[2], x.shape[2], 1}, strides;
    for (int64_t axis : order) {
      attribute += field(8, axis);
      shape.push_back(x.shape[axis]);
      strides.push_back(all[axis]);
    }
    Value y = node("Transpose", {x.name}, shape, field(5, attribute));
    for (int64_t i = 0; i < std::ssize(y.elements); ++i)
      y.elements[i] = x.elements[i / shape[2] / shape[1] * strides[0] +
                                 i / shape[2] % shape[1] * strides[1] + i % shape[2] * strides[2]];
    return y;
  }

  std::string finish(const Value &result) const {
    std::string shape;
    for (int64_t length : result.shape)
      shape += field(1, field(1, length));
    std::string type = field(2, field(1, field(1, floatType) + field(2, shape)));
    std::string ports = field(1, field(1, result.name) + field(2, "y") + field(4, "Identity")) +
                        field(11, field(1, "x") + type) + field(12, field(1, "y") + type);
    return field(7, graph + ports) + field(8, field(2, opset));
  }

private:
  Value node(const std::string &op, const std::vector<std::string> &inputs, const Shape &shape,
             std::string fields = "") {
    Value result{"v" + std::to_string(++count), shape, std::vector<double>(countElements(shape))};
    for (const std::string &input : inputs)
      fields += field(1, input);
    graph += field(1, fields + field(2, result.name) + field(4, op));
    return result;
  }

  void addInitializer(const std::string &name, const Shape &shape, int type,
                      const std::string &bytes) {
    std::string fields = field(2, type) + field(8, name) + field(9, bytes);
    for (int64_t length : shape)
      fields += field(1, length);
    graph += field(5, fields);
  }

  template <typename Update>
  static Value mapRows(Value result, const Value &x, Update update) {
    result.elements = x.elements;
    for (size_t first = 0; first < x.elements.size(); first += x.columns())
      update(std::span(result.elements).subspan(first, x.columns()));
    return result;
  }

  const ElementType &f32 = **ElementType::get("f32");
  std::string graph;
  int count = 0;
};

} // namespace

SmallEncoder rocmlir::makeSmallEncoder(int64_t layers, int64_t tokens, int64_t heads,
                                       int64_t headSize) {
  Builder b;
  int64_t width = heads * headSize;
  Value input = b.random({tokens, width}, 1.5);
  input.name = "x";
  Value x = input;
  for (int64_t layer = 0; layer < layers; ++layer) {
    auto project = [&](const Shape &order, double gain) {
      return b.transpose(b.reshape(b.linear(x, width, gain), {tokens, heads, headSize}), order);
    };
    Value q = project({1, 0, 2}, 2 / std::sqrt(headSize)), k = project({1, 2, 0}, 1),
          v = project({1, 0, 2}, 1);
    Value mixed = b.transpose(b.multiply(b.softmax(b.multiply(q, k)), v), {1, 0, 2});
    x = b.normalize(b.add(b.linear(b.reshape(mixed, x.shape), width), x));
    x = b.normalize(b.add(b.linear(b.gelu(b.linear(x, 4 * width)), width), x));
  }
  return {b.finish(x), x.shape, input.elements, x.elements};
}
