#include "rocmlir/Runtime/PackageSizes.h"

#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <list>
#include <set>

using namespace rocmlir;
using Role = PackageBuffer::Role;
using Op = Formula::Op;

ScalarValues rocmlir::getScalarValues(const Package &package) {
  ScalarValues values;
  values.reserve(package.scalars.size());
  for (const PackageScalar &scalar : package.scalars)
    values.push_back(uint32_t(scalar.value.value_or(0)));
  return values;
}

SizeSolver::SizeSolver(const Package &package)
    : package(package), values(getScalarValues(package)), sources(values.size(), unknown) {}

Status SizeSolver::set(std::string_view binding) {
  size_t equals = binding.rfind('=');
  std::string_view number = binding.substr(equals + 1);
  int32_t value = 0;
  auto [end, error] = std::from_chars(number.begin(), number.end(), value);
  if (equals == binding.npos || error != std::errc() || end != number.end())
    return fail("'", binding, "' is not NAME=N with a whole number of 32 bits");
  Result<int64_t> index = package.findScalar(binding.substr(0, equals));
  ROCMLIR_TRY(index);
  values[*index] = uint32_t(value);
  sources[*index] = byName;
  return ok();
}

void SizeSolver::bind(int64_t buffer, std::span<const int64_t> shape, bool mayBeReshaped) {
  bindings.push_back({buffer, shape, mayBeReshaped});
}

bool SizeSolver::solveFor(const Formula &formula, int64_t length, int64_t buffer) {
  std::optional<int64_t> wanted;
  for (auto [op, scalar] : formula.steps) {
    if (op != Op::Argument || sources[scalar] != unknown || wanted == scalar)
      continue;
    if (wanted)
      return false;
    wanted = scalar;
  }
  if (!wanted)
    return false;
  // No formula falls as a size grows, so halving finds the least that is enough.
  int64_t low = 0, high = INT32_MAX;
  if (formula.steps.size() == 1)
    low = high = std::min(length, high);
  while (low < high) {
    int64_t middle = values[*wanted] = (low + high) / 2;
    if (Result<int64_t> reached = formula.evaluate(values); !reached || *reached >= length)
      high = middle;
    else
      low = middle + 1;
  }
  values[*wanted] = low;
  sources[*wanted] = buffer;
  return true;
}

bool SizeSolver::learnFrom(const Binding &binding) {
  std::span<const Formula> lengths = package.buffers[binding.buffer].lengths;
  std::span<const int64_t> shape = binding.shape;
  auto isOne = [](const Formula &length) {
    return length.steps.size() == 1 && length.steps[0].op == Op::Number &&
           length.steps[0].value == 1;
  };
  if (binding.mayBeReshaped) {
    while (lengths.size() > shape.size() && isOne(lengths.front()))
      lengths = lengths.subspan(1);
    while (shape.size() > lengths.size() && shape.front() == 1)
      shape = shape.subspan(1);
  }
  bool hasLearnt = false;
  if (lengths.size() == shape.size()) {
    for (size_t axis = 0; axis < shape.size(); ++axis)
      hasLearnt |= solveFor(lengths[axis], shape[axis], binding.buffer);
  } else if (binding.mayBeReshaped && !lengths.empty()) {
    Formula product = lengths.front();
    for (const Formula &length : lengths.subspan(1))
      product = product.join(Op::Multiply, length);
    hasLearnt = solveFor(product, countElements(shape), binding.buffer);
  }
  return hasLearnt;
}

/// Such as "batch is 2 in 'ids'".
std::string SizeSolver::describeSizes(std::span<const Formula> formulas) const {
  std::set<int64_t> used;
  for (const Formula &formula : formulas)
    for (auto [op, scalar] : formula.steps)
      if (op == Op::Argument)
        used.insert(scalar);
  std::string text;
  for (int64_t scalar : used) {
    text += (text.empty() ? "" : ", and ") + package.scalars[scalar].name + " is " +
            std::to_string(int32_t(values[scalar]));
    if (sources[scalar] >= 0)
      text += " in '" + package.buffers[sources[scalar]].name + "'";
  }
  return text;
}

Status SizeSolver::checkLimits() {
  for (size_t index = 0; index < values.size(); ++index) {
    const PackageScalar &scalar = package.scalars[index];
    Result<int64_t> value =
        scalar.formula ? scalar.formula->evaluate(values) : int32_t(values[index]);
    ROCMLIR_TRY(value);
    if (std::string fault = scalar.limits ? scalar.limits->findFault(*value) : ""; !fault.empty())
      return scalar.formula
                 ? fail(scalar.name, " must be ", fault, ", but ",
                        describeSizes({&*scalar.formula, 1}))
                 : fail(describeSizes({{Formula::argument(index)}}), ", but must be ", fault);
    values[index] = uint32_t(*value);
  }
  return ok();
}

static Status refuseRank(const PackageBuffer &buffer, std::span<const int64_t> shape) {
  return fail("'", buffer.name, "' is ", formatShape(shape), ", but needs ", buffer.lengths.size(),
              buffer.lengths.size() == 1 ? " axis" : " axes");
}

Status SizeSolver::checkShape(const Binding &binding) const {
  const PackageBuffer &buffer = package.buffers[binding.buffer];
  Result<std::vector<int64_t>> own = getShape(buffer, values);
  ROCMLIR_TRY(own);
  if (binding.mayBeReshaped
          ? countElements(*own) == countElements(binding.shape) || buffer.lengths.empty()
          : std::ranges::equal(*own, binding.shape))
    return ok();
  // A size that nothing gave has only its default, which explains nothing.
  if (binding.shape.size() != own->size())
    for (const Formula &length : buffer.lengths)
      for (auto [op, scalar] : length.steps)
        if (op == Op::Argument && sources[scalar] == unknown && !package.scalars[scalar].formula)
          return refuseRank(buffer, binding.shape);
  std::string sizes = describeSizes(buffer.lengths);
  return fail("'", buffer.name, "' is ", formatShape(binding.shape), ", but must be ",
              formatShape(*own), sizes.empty() ? "" : ", since ", sizes);
}

Result<ScalarValues> SizeSolver::solve() {
  for (const Binding &binding : bindings)
    if (const PackageBuffer &buffer = package.buffers[binding.buffer];
        !binding.mayBeReshaped && !buffer.lengths.empty() &&
        buffer.lengths.size() != binding.shape.size())
      ROCMLIR_TRY(refuseRank(buffer, binding.shape));
  for (bool hasLearnt = true; std::exchange(hasLearnt, false);)
    for (const Binding &binding : bindings)
      hasLearnt |= learnFrom(binding);
  ROCMLIR_TRY(checkLimits());
  for (const Binding &binding : bindings)
    ROCMLIR_TRY(checkShape(binding));
  return values;
}

Result<std::vector<int64_t>> rocmlir::getShape(const PackageBuffer &buffer,
                                               const ScalarValues &values) {
  if (buffer.lengths.empty())
    return buffer.shape;
  if (Result<int64_t> count = countElements(buffer.lengths, values); !count)
    return fail("'", buffer.name, "': ", count.message());
  std::vector<int64_t> shape;
  shape.reserve(buffer.lengths.size());
  for (const Formula &length : buffer.lengths)
    shape.push_back(*length.evaluate(values));
  return shape;
}

Result<Arena> rocmlir::layOutArena(const Package &package, const ScalarValues &values) {
  Arena arena{std::vector<int64_t>(package.buffers.size())};
  // Buffers without a slot keep their places, and the slots follow them.
  std::vector<int64_t> slots;
  for (size_t index = 0; index < package.buffers.size(); ++index) {
    const PackageBuffer &buffer = package.buffers[index];
    if (buffer.role != Role::Scratch)
      continue;
    Result<int64_t> count = buffer.lengths.empty() ? countElements(buffer.shape)
                                                   : countElements(buffer.lengths, values);
    if (!count)
      return fail("'", buffer.name, "': ", count.message());
    int64_t bytes = buffer.type().countBytes(*count);
    if (buffer.slot) {
      slots.resize(std::max<size_t>(slots.size(), *buffer.slot + 1));
      slots[*buffer.slot] = std::max(slots[*buffer.slot], bytes);
    } else {
      arena.offsets[index] = buffer.arenaOffset;
      arena.bytes = std::max(arena.bytes, buffer.arenaOffset + bytes);
    }
  }
  for (int64_t &slot : slots) {
    int64_t start = (arena.bytes + arenaAlignment - 1) / arenaAlignment * arenaAlignment;
    arena.bytes = start + std::exchange(slot, start);
  }
  for (size_t index = 0; index < package.buffers.size(); ++index)
    if (const PackageBuffer &buffer = package.buffers[index];
        buffer.role == Role::Scratch && buffer.slot)
      arena.offsets[index] = slots[*buffer.slot];
  return arena;
}

std::vector<int64_t> rocmlir::chooseKernels(const Package &package, const ScalarValues &values) {
  std::vector<int64_t> chosen(package.kernels.size(), -1);
  auto holds = [&](const KernelChoice::Condition &condition) {
    int64_t value = int32_t(values[condition.scalar]);
    const SizeLimits &limits = condition.limits;
    return value >= limits.least && value <= limits.most && value % limits.multiple == 0;
  };
  for (const KernelChoice &choice : package.choices)
    if (chosen[choice.kernel] < 0 && std::ranges::all_of(choice.conditions, holds))
      chosen[choice.kernel] = choice.replacement;
  for (size_t kernel = 0; kernel < chosen.size(); ++kernel)
    if (chosen[kernel] < 0)
      chosen[kernel] = int64_t(kernel);
  return chosen;
}

void rocmlir::countTokens(const Package &package, const ElementType &type, std::string_view mask,
                          ScalarValues &values) {
  Result<std::vector<int64_t>> shape = getShape(package.buffers[package.tokenCount->mask], values);
  if (!shape || shape->size() != 2 || type.countBytes(countElements(*shape)) != std::ssize(mask))
    return;
  int64_t tokens = 0, length = shape->back();
  for (int64_t row = 0; row < shape->front(); ++row) {
    int64_t kept = length;
    while (kept > 0 && type.load(mask, row * length + kept - 1) == 0)
      --kept;
    tokens += kept ? kept : length;
  }
  values[package.tokenCount->scalar] = tokens;
}

Status rocmlir::resize(Package &package, const ScalarValues &values) {
  Result<Arena> arena = layOutArena(package, values);
  ROCMLIR_TRY(arena);
  for (const PackageBuffer &buffer : package.buffers)
    ROCMLIR_TRY(getShape(buffer, values));
  bool hasChanged = false;
  for (size_t index = 0; index < values.size(); ++index)
    if (PackageScalar &scalar = package.scalars[index]; scalar.value) {
      hasChanged |= scalar.limits && scalar.value != int32_t(values[index]);
      scalar.value = int32_t(values[index]);
    }
  if (!hasChanged && std::ranges::none_of(package.buffers, [](const auto &buffer) {
        return buffer.slot.has_value();
      }))
    return ok();
  package.arenaBytes = arena->bytes;
  for (size_t index = 0; index < package.buffers.size(); ++index) {
    PackageBuffer &buffer = package.buffers[index];
    buffer.arenaOffset = arena->offsets[index];
    if (std::vector<int64_t> shape = *getShape(buffer, values); shape != buffer.shape) {
      buffer.shape = shape;
      buffer.data = buffer.sample = {};
    }
    if (hasChanged && !buffer.isCheck())
      buffer.expected.reset();
  }
  if (hasChanged)
    package.splitKv.reset();
  return ok();
}

/// Flat for a file of raw bytes.
static Result<std::vector<int64_t>> readShape(const std::string &path, const ElementType &type) {
  if (path.ends_with(".npy")) {
    Result<NpyArray> array = readNpy(path);
    ROCMLIR_TRY(array);
    return array->shape;
  }
  std::error_code error;
  auto bytes = int64_t(std::filesystem::file_size(path, error));
  if (error)
    return fail(path, ": ", error.message());
  return std::vector{bytes * 8 / type.bits};
}

Status rocmlir::resizeFor(Package &package, std::span<const std::string> bindings,
                          std::span<const std::pair<int64_t, std::string>> files) {
  SizeSolver solver(package);
  for (const std::string &binding : bindings) {
    ROCMLIR_TRY(solver.set(binding));
    std::optional<int32_t> &value =
        package.scalars[*package.findScalar(binding.substr(0, binding.rfind('=')))].value;
    value = value.value_or(0);
  }
  std::list<std::vector<int64_t>> shapes;
  for (const auto &[buffer, path] : files) {
    if (package.buffers[buffer].lengths.empty())
      continue;
    Result<std::vector<int64_t>> shape = readShape(path, package.buffers[buffer].type());
    ROCMLIR_TRY(shape);
    solver.bind(buffer, shapes.emplace_back(*shape), /*mayBeReshaped=*/true);
  }
  Result<ScalarValues> values = solver.solve();
  ROCMLIR_TRY(values);
  return resize(package, *values);
}
