#include "Checks.h"

#include "rocmlir/Support/Try.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <iomanip>

using namespace rocmlir;
using Role = PackageBuffer::Role;
using Download = std::function<Result<std::string>(int64_t)>;

/// Holds every 64-bit integer.
using Exact = long double;

static std::pair<Exact, Exact> getValidRange(const PackageBuffer &input) {
  if (input.enforceRange)
    return {input.range->low, input.range->high};
  const ElementType &type = input.type();
  if (type.name == "i1")
    return {0, 1};
  bool isSigned = type.kind == ElementType::Kind::Signed;
  Exact end = std::ldexp(Exact(1), type.bits - isSigned);
  return {isSigned ? -end : 0, end - 1};
}

static Failure refuseElement(const PackageBuffer &input, int64_t position, Exact value) {
  auto [low, high] = getValidRange(input);
  return fail("element ", position, " of '", input.name, "' is ",
              std::setprecision(input.type().isFloat() ? 16 : 20), value,
              ", outside its valid range of ", low, " to ", high);
}

static Exact loadExactly(const ElementType &type, std::string_view data, int64_t index) {
  if (type.isFloat() || type.bits < 64)
    return type.load(data, index);
  uint64_t code = 0;
  std::memcpy(&code, data.data() + index * 8, 8);
  return type.kind == ElementType::Kind::Signed ? Exact(int64_t(code)) : Exact(code);
}

Status rocmlir::checkRange(const PackageBuffer &input, const ElementType &type,
                           std::string_view data) {
  auto [low, high] = getValidRange(input);
  int64_t count = type.bits < 8 ? countElements(input.shape) : std::ssize(data) * 8 / type.bits;
  for (int64_t i = 0; i < count; ++i)
    if (Exact value = loadExactly(type, data, i); !(value >= low && value <= high))
      return refuseElement(input, i, value);
  return ok();
}

namespace {

/// Of several faults, keeps the one that may have led to the others.
class FirstCause {
public:
  void add(const PackageBuffer &check, int64_t position, Exact value) {
    if (check.role == Role::Input)
      keep(3, refuseElement(check, position, value));
    else if (check.name.starts_with(overflowCheckPrefix))
      keep(2, fail("these inputs lead to ", check.name,
                   ": a value is beyond 65504; compile the model without --fp16, or in Python "
                   "with fp16=False"));
    else if (check.name.starts_with(indexCheckPrefix))
      keep(1,
           fail("these inputs lead to ", check.name, ", such as ", std::setprecision(19), value));
    else
      keep(1, fail("these inputs lead to ", check.name));
  }

  Status status = ok();

private:
  void keep(int rank, Failure failure) {
    if (rank > keptRank)
      status = std::move(failure);
    keptRank = std::max(keptRank, rank);
  }

  int keptRank = 0;
};

} // namespace

Status rocmlir::checkWatches(const Package &package, std::span<const int64_t> words) {
  FirstCause cause;
  for (int64_t buffer : package.watches->buffers) {
    if (words[0])
      cause.add(package.buffers[buffer], words[1], words[2]);
    words = words.subspan(Watches::faultWords);
  }
  return cause.status;
}

/// The first buffer of that role that holds NaN or infinity, or null.
static Result<const PackageBuffer *> findNonFinite(const Package &package, Role role,
                                                   const Download &download) {
  for (size_t index = 0; index < package.buffers.size(); ++index) {
    const PackageBuffer &buffer = package.buffers[index];
    if (buffer.role != role || !buffer.type().isFloat())
      continue;
    Result<std::string> data = download(index);
    ROCMLIR_TRY(data);
    if (!std::ranges::all_of(buffer.type().decodeAll(*data, countElements(buffer.shape)),
                             [](double value) { return std::isfinite(value); }))
      return &buffer;
  }
  return static_cast<const PackageBuffer *>(nullptr);
}

/// Without checks, an overflow shows only where it reaches an output.
static Status checkOutputsAreFinite(const Package &package, const Download &download) {
  Result<const PackageBuffer *> output = findNonFinite(package, Role::Output, download);
  if (!output || !*output)
    return output ? ok() : output.failure();
  Result<const PackageBuffer *> input = findNonFinite(package, Role::Input, download);
  if (!input || *input)
    return input ? ok() : input.failure();
  return fail("'", (*output)->name,
              "' holds NaN or infinity although the inputs are finite, and this package of version "
              "1 has no checks for an overflow of f16; compile the model again");
}

static bool isCheckBuffer(const PackageBuffer &buffer) {
  return buffer.isCheck() && !buffer.name.starts_with(faultsName);
}

bool rocmlir::hasCheckBuffers(const Package &package) {
  return package.lacksOverflowChecks || std::ranges::any_of(package.buffers, isCheckBuffer);
}

Status rocmlir::checkBuffers(const Package &package, const Download &download) {
  FirstCause cause;
  for (size_t index = 0; index < package.buffers.size(); ++index) {
    const PackageBuffer &buffer = package.buffers[index];
    if (!isCheckBuffer(buffer))
      continue;
    Result<std::string> data = download(index);
    ROCMLIR_TRY(data);
    if (size_t byte = data->find_first_not_of('\0'); byte != data->npos) {
      int64_t position = int64_t(byte) * 8 / buffer.type().bits;
      cause.add(buffer, position, loadExactly(buffer.type(), *data, position));
    }
  }
  ROCMLIR_TRY(cause.status);
  return package.lacksOverflowChecks ? checkOutputsAreFinite(package, download) : ok();
}
