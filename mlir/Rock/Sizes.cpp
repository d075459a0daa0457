#include "mlir/Rock/Sizes.h"

#include "mlir/Rock/Extents.h"

#include "mlir/Dialect/Utils/IndexingUtils.h"
#include "mlir/IR/Builders.h"

using namespace mlir;
using namespace mlir::rock;

static constexpr int64_t largestSize = int64_t(1) << 30;
static constexpr size_t mostSizes = 16;

static int64_t findLargestPrimeFactor(int64_t number) {
  for (int64_t divisor = 2; divisor * divisor <= number; ++divisor)
    while (number % divisor == 0 && number > divisor)
      number /= divisor;
  return number;
}

static FailureOr<Size> readSize(Location loc, Attribute attribute) {
  auto entry = dyn_cast<DictionaryAttr>(attribute);
  auto name = entry ? entry.getAs<StringAttr>("name") : StringAttr();
  if (!name || name.empty())
    return emitError(loc) << "each entry of " << sizesAttrName << " needs a name";
  auto number = [&](StringRef key, int64_t otherwise) {
    auto value = entry.getAs<IntegerAttr>(key);
    return value ? clampToInt64(value.getValue()) : otherwise;
  };
  auto refuse = [&] { return emitError(loc) << "the size '" << name.getValue() << "' needs "; };
  int64_t standIn = number("stand_in", 0);
  if (standIn < 2 || standIn > INT32_MAX)
    return refuse() << "a stand_in from 2 to 2^31 - 1";
  Size size{name.str(), findLargestPrimeFactor(standIn)};
  size.unit = standIn / size.prime;
  size.multiple = number("multiple", size.unit);
  size.least = number("least", size.multiple);
  size.most = number("most", 0);
  size.likely = number("likely", size.most);
  if (size.least < 0 || size.likely < std::max<int64_t>(size.least, 1) || size.most < size.likely ||
      size.most > largestSize)
    return refuse() << "0 <= least <= likely <= most <= 2^30, and a positive likely";
  if (size.multiple < 1 || size.multiple % size.unit || size.likely % size.multiple)
    return refuse() << "a multiple that divides likely, and that " << size.unit << " divides";
  if (size.prime < size.most / size.unit + standInSlack)
    return refuse() << "a stand_in with a prime factor of at least "
                    << size.most / size.unit + standInSlack;
  return size;
}

static LogicalResult readPacking(Location loc, ArrayAttr arguments, Sizes &sizes) {
  for (auto [position, attributes] : llvm::enumerate(arguments)) {
    auto all = dyn_cast<DictionaryAttr>(attributes);
    if (!all || !all.contains(offsetsAttrName))
      continue;
    auto names = all.getAs<DictionaryAttr>(offsetsAttrName);
    auto find = [&](StringRef key) -> std::optional<int> {
      auto name = names ? names.getAs<StringAttr>(key) : StringAttr();
      std::optional<int> size = name ? sizes.find(name) : std::nullopt;
      return size && sizes.list[*size].multiple == 1 ? size : std::nullopt;
    };
    std::optional<int> sequences = find("sequences"), tokens = find("tokens");
    if (sizes.packing || !sequences || !tokens || (names.contains("length") && !find("length")))
      return emitError(loc) << "one argument may have " << offsetsAttrName
                            << ", whose sequences, tokens and length name sizes with no multiple";
    sizes.packing = {unsigned(position), *sequences, *tokens, find("length")};
  }
  return success();
}

FailureOr<Sizes> Sizes::read(Location loc, Attribute attribute, ArrayAttr arguments) {
  Sizes sizes;
  auto entries = dyn_cast_if_present<ArrayAttr>(attribute);
  if (attribute && (!entries || entries.size() > mostSizes))
    return emitError(loc) << sizesAttrName << " must list at most " << mostSizes << " sizes";
  for (Attribute entry : entries ? entries.getValue() : ArrayRef<Attribute>()) {
    FailureOr<Size> size = readSize(loc, entry);
    if (failed(size))
      return failure();
    if (sizes.find(size->name) || !sizes.isFixed(size->prime))
      return emitError(loc) << "the size '" << size->name << "' has the name or prime of another";
    sizes.list.push_back(*size);
  }
  if (arguments && failed(readPacking(loc, arguments, sizes)))
    return failure();
  return sizes;
}

static bool fillsBytes(const Sizes &sizes, ArrayRef<int64_t> lengths) {
  for (int64_t length : llvm::reverse(lengths))
    if (length % 2 == 0 || !sizes.isFixed(length))
      return length % 2 == 0;
  return true;
}

static LogicalResult checkArgument(const Sizes &sizes, BlockArgument argument,
                                   DictionaryAttr attributes) {
  auto type = dyn_cast<MemRefType>(argument.getType());
  auto refuse = [&] {
    return emitError(argument.getLoc()) << "argument " << argument.getArgNumber();
  };
  const std::optional<Packing> &packing = sizes.packing;
  auto standIn = [&](int size) { return sizes.list[size].standIn(); };
  if (!type || !type.hasStaticShape())
    return success();
  if (packing && packing->offsets == argument.getArgNumber() &&
      (type.getShape() != ArrayRef(standIn(packing->sequences)) ||
       !type.getElementType().isInteger(32)))
    return refuse() << " holds offsets, so it must be a list of i32 as long as the sequences";
  std::optional<BufferLayout> layout = sizes.getLayout(type, attributes);
  if (!layout)
    return success();
  if (layout->strides.size() != layout->lengths.size() ||
      llvm::any_of(layout->lengths, [](int64_t length) { return length < 1; }) ||
      checkedProduct(layout->lengths) != type.getNumElements())
    return refuse() << " needs lengths that multiply to its size, and as many strides";
  for (auto [length, stride] : llvm::zip_equal(layout->lengths, layout->strides)) {
    if (sizes.factor(length).sizes.size() > 1)
      return refuse() << " has two sizes in one axis; list its axes in " << lengthsAttrName;
    if (stride < 0 || checkedProduct({sizes.most(length), sizes.most(stride)}).value_or(INT64_MAX) >
                          mostStandInElements)
      return refuse() << " has a stride that is negative or too large";
  }
  if (layout->isPacked && (!packing || !packing->length || layout->lengths.size() < 2 ||
                           layout->lengths[0] != standIn(packing->sequences) ||
                           layout->lengths[1] != standIn(*packing->length)))
    return refuse() << " is packed, so its first axes must be the sequences and the length that "
                    << offsetsAttrName << " names";
  if (type.getElementType().isIntOrFloat() && type.getElementTypeBitWidth() == 4 &&
      (!layout->isDense() || !fillsBytes(sizes, layout->lengths)))
    return refuse() << " has elements of 4 bits, so it must be dense, and each step along a "
                       "run-time axis must fill whole bytes";
  return success();
}

FailureOr<Sizes> Sizes::read(func::FuncOp function) {
  FailureOr<Sizes> sizes =
      read(function.getLoc(), function->getAttr(sizesAttrName), function.getArgAttrsAttr());
  if (failed(sizes) || sizes->empty())
    return sizes;
  for (BlockArgument argument : function.getArguments())
    if (failed(checkArgument(*sizes, argument, function.getArgAttrDict(argument.getArgNumber()))))
      return failure();
  return sizes;
}

void Sizes::write(func::FuncOp function) const {
  Builder builder(function);
  SmallVector<Attribute> entries;
  for (const Size &size : list) {
    NamedAttrList entry;
    entry.set("name", builder.getStringAttr(size.name));
    auto set = [&](StringRef key, int64_t value, int64_t implied) {
      if (value != implied)
        entry.set(key, builder.getI64IntegerAttr(value));
    };
    set("stand_in", size.standIn(), 0);
    set("multiple", size.multiple, size.unit);
    set("least", size.least, size.multiple);
    set("likely", size.likely, 0);
    set("most", size.most, 0);
    entries.push_back(entry.getDictionary(builder.getContext()));
  }
  function->setAttr(sizesAttrName, builder.getArrayAttr(entries));
}

void Sizes::choosePrimes(ArrayRef<int64_t> fixed) {
  SmallVector<int64_t> taken(fixed);
  llvm::erase(taken, 0);
  for (Size &size : list) {
    size.prime = std::max(size.most / size.unit + standInSlack, size.unit + 1);
    while (findLargestPrimeFactor(size.prime) != size.prime ||
           llvm::any_of(taken, [&](int64_t number) { return number % size.prime == 0; }))
      ++size.prime;
    taken.push_back(size.prime);
  }
}

std::optional<int> Sizes::find(StringRef name) const {
  const auto *found = llvm::find_if(list, [&](const Size &size) { return size.name == name; });
  return found == list.end() ? std::nullopt : std::optional<int>(found - list.begin());
}

Sizes::Factors Sizes::factor(int64_t length) const {
  Factors factors{length};
  for (auto [index, size] : llvm::enumerate(list))
    for (; length && factors.coefficient % size.prime == 0; factors.coefficient /= size.prime)
      factors.sizes.push_back(index);
  return factors;
}

int64_t Sizes::evaluate(int64_t length, ArrayRef<int64_t> values) const {
  Factors factors = factor(length);
  for (int index : factors.sizes)
    factors.coefficient *= values[index] / list[index].unit;
  return factors.coefficient;
}

int64_t Sizes::evaluate(int64_t length, int64_t Size::*which) const {
  return evaluate(length, llvm::map_to_vector(list, [&](const Size &size) { return size.*which; }));
}

AffineExpr Sizes::spell(int64_t length, MLIRContext *context) const {
  Factors factors = factor(length);
  AffineExpr product = getAffineConstantExpr(1, context);
  for (int index : factors.sizes) {
    int64_t unit = list[index].unit, shared = std::gcd(unit, factors.coefficient);
    factors.coefficient /= shared;
    product = product * getAffineSymbolExpr(index, context).floorDiv(unit / shared);
  }
  return product * factors.coefficient;
}

bool BufferLayout::isDense() const { return strides == computeStrides(lengths); }

std::optional<BufferLayout> Sizes::getLayout(Type type, DictionaryAttr attributes) const {
  auto memref = dyn_cast<MemRefType>(type);
  auto get = [&](StringRef name) { return attributes ? attributes.get(name) : Attribute(); };
  auto lengths = dyn_cast_if_present<DenseI64ArrayAttr>(get(lengthsAttrName));
  auto strides = dyn_cast_if_present<DenseI64ArrayAttr>(get(stridesAttrName));
  if (empty() || !memref || get(offsetsAttrName) || (isFixed(memref.getNumElements()) && !strides))
    return std::nullopt;
  BufferLayout layout{llvm::to_vector(lengths ? lengths.asArrayRef() : memref.getShape())};
  if (strides)
    layout.strides = llvm::to_vector(strides.asArrayRef());
  else if (llvm::all_of(layout.lengths, [](int64_t length) { return length > 0; }) &&
           checkedProduct(layout.lengths))
    layout.strides = computeStrides(layout.lengths);
  layout.isPacked = bool(get(packedAttrName));
  layout.hasPaddedRows = get(paddedRowsAttrName) && !layout.isPacked && layout.strides.size() > 1 &&
                         layout.strides.back() == 1;
  return layout;
}

std::optional<BufferLayout> Sizes::getLayout(Value buffer) const {
  auto argument = dyn_cast<BlockArgument>(buffer);
  auto function = argument ? dyn_cast<func::FuncOp>(argument.getOwner()->getParentOp()) : nullptr;
  if (!function)
    return std::nullopt;
  return getLayout(buffer.getType(), function.getArgAttrDict(argument.getArgNumber()));
}
