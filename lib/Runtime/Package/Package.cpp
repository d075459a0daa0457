// What makes a package consistent, and its buffers as users' files.

#include "rocmlir/Runtime/Package.h"

#include "rocmlir/Runtime/Npy.h"
#include "rocmlir/Runtime/PackageSizes.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Try.h"

#include <algorithm>

#include <set>

using namespace rocmlir;
using Role = PackageBuffer::Role;

namespace {

template <typename Container>
bool indexes(int64_t index, const Container &container) {
  return index >= 0 && index < std::ssize(container);
}

Status validateBuffer(const PackageBuffer &buffer, int64_t arenaBytes) {
  ROCMLIR_TRY(ElementType::get(buffer.elementType));
  int64_t elements = countElements(buffer.shape);
  if (elements < 0 || buffer.role > Role::Scratch || buffer.role < Role::Input)
    return fail("its shape or role is impossible");
  int64_t bytes = buffer.bytes();
  if ((buffer.role == Role::Constant || !buffer.data.empty()) && std::ssize(buffer.data) != bytes)
    return fail("it needs ", bytes, " bytes of data but has ", buffer.data.size());
  if (!buffer.sample.empty() && std::ssize(buffer.sample) != bytes)
    return fail("it needs ", bytes, " bytes but its sample has ", buffer.sample.size());
  if (buffer.role == Role::Scratch &&
      (buffer.arenaOffset < 0 || buffer.arenaOffset > arenaBytes - bytes))
    return fail("it does not fit the arena of ", arenaBytes, " bytes");
  if (buffer.enforceRange && !buffer.range)
    return fail("it enforces a range but has none");
  if (const std::optional<Expectation> &expected = buffer.expected)
    if (std::ssize(expected->data) != bytes ||
        (!expected->bounds.empty() && std::ssize(expected->bounds) != elements))
      return fail("its expected values have the wrong size");
  return ok();
}

Status validateKernel(const Kernel &kernel) {
  for (const KernelArgument &argument : kernel.arguments) {
    if (argument.isScalar &&
        (argument.written || !argument.prefill.empty() || argument.isWorkspace))
      return fail("a scalar cannot be written or prefilled, nor be a workspace");
    if (argument.limits && argument.limits->multiple < 1)
      return fail("the limits of a size are impossible");
    for (const Formula &length : argument.lengths)
      ROCMLIR_TRY(length.spell());
  }
  if (!kernel.grid)
    return ok();
  for (auto [op, value] : kernel.grid->steps)
    if (op == Formula::Op::Argument &&
        !(indexes(value, kernel.arguments) && kernel.arguments[value].isScalar))
      return fail("its grid depends on argument ", value, ", which is no scalar");
  ROCMLIR_TRY(kernel.grid->spell());
  return ok();
}

Status validateLaunch(const PackageLaunch &launch, int64_t number, const Package &package) {
  if (!indexes(number, package.kernels))
    return fail("there is no kernel ", number);
  const Kernel &kernel = package.kernels[number];
  size_t scalars = std::ranges::count(kernel.arguments, true, &KernelArgument::isScalar);
  size_t buffers = kernel.arguments.size() - scalars -
                   std::ranges::count(kernel.arguments, true, &KernelArgument::isWorkspace);
  if (launch.buffers.size() != buffers || launch.scalars.size() != scalars)
    return fail("'", kernel.name, "' takes ", buffers, " buffers and ", scalars,
                " scalars, but is given ", launch.buffers.size(), " and ", launch.scalars.size());
  for (int64_t scalar : launch.scalars)
    if (!indexes(scalar, package.scalars))
      return fail("there is no scalar ", scalar);
  std::vector<uint64_t> values;
  values.reserve(kernel.arguments.size());
  for (auto scalar = launch.scalars.begin(); const KernelArgument &argument : kernel.arguments)
    values.push_back(argument.isScalar ? uint32_t(package.scalars[*scalar++].value.value_or(0))
                                       : 0);
  auto next = launch.buffers.begin();
  for (const KernelArgument &argument : kernel.arguments) {
    if (argument.isScalar || argument.isWorkspace)
      continue;
    if (!indexes(*next, package.buffers))
      return fail("there is no buffer ", *next);
    const PackageBuffer &buffer = package.buffers[*next++];
    Result<int64_t> bytes = argument.countBytes(values);
    ROCMLIR_TRY(bytes);
    if (*bytes < 0 || buffer.bytes() < *bytes)
      return fail("argument ", &argument - kernel.arguments.data(), " of '", kernel.name,
                  "' needs ", *bytes, " bytes, but '", buffer.name, "' has ", buffer.bytes());
  }
  return kernel.leavesParts() ? validateLaunch(launch, number + 1, package) : ok();
}

Status validateMerges(std::span<const Kernel> kernels) {
  for (size_t i = 0; i < kernels.size(); ++i)
    if (kernels[i].leavesParts() && (i + 1 == kernels.size() || kernels[i + 1].leavesParts()))
      return fail("no merge follows the kernel '", kernels[i].name, "'");
  return ok();
}

Status validateSizes(const Package &package) {
  const auto &[buffers, scalars] = std::tie(package.buffers, package.scalars);
  ScalarValues values = getScalarValues(package);
  bool isSound = true;
  for (size_t i = 0; i < scalars.size(); ++i)
    isSound &= (!scalars[i].limits || (scalars[i].limits->multiple > 0 && scalars[i].value)) &&
               (!scalars[i].formula || scalars[i].formula->evaluate(values));
  for (const PackageBuffer &buffer : buffers) {
    Result<std::vector<int64_t>> shape = getShape(buffer, values);
    isSound &= shape && *shape == buffer.shape &&
               (!buffer.slot || indexes(*buffer.slot, buffers)) &&
               (buffer.lengths.empty() || buffer.role != Role::Constant);
  }
  for (const KernelChoice &choice : package.choices) {
    isSound &=
        indexes(choice.kernel, package.kernels) && indexes(choice.replacement, package.kernels);
    for (const auto &[scalar, limits] : choice.conditions)
      isSound &= indexes(scalar, scalars) && limits.multiple > 0;
  }
  if (const std::optional<TokenCount> &count = package.tokenCount)
    isSound &= indexes(count->mask, buffers) && indexes(count->scalar, scalars) &&
               indexes(count->launches, package.launches);
  for (auto [buffer, format] : package.intakes)
    isSound &= indexes(buffer, buffers) && indexes(format, scalars);
  if (const std::optional<Watches> &watches = package.watches)
    isSound &= indexes(watches->faults, buffers) &&
               buffers[watches->faults].bytes() ==
                   std::ssize(watches->buffers) * Watches::faultWords * 8 &&
               std::ranges::all_of(watches->buffers, [&](int64_t buffer) {
                 return indexes(buffer, package.buffers);
               });
  return isSound ? ok() : fail("its run-time sizes do not fit its buffers, scalars or kernels");
}

bool isValid(const SplitKv &layout, const std::vector<PackageBuffer> &buffers) {
  auto fits = [&](int64_t buffer, const std::vector<int64_t> &offsets) {
    if (!indexes(buffer, buffers) || !buffers[buffer].expected || buffers[buffer].isCheck() ||
        offsets.empty())
      return false;
    auto [lowest, highest] = std::ranges::minmax(offsets);
    return lowest >= 0 && highest < countElements(buffers[buffer].shape);
  };
  return fits(layout.output, layout.outputOffsets) && fits(layout.lse, layout.lseOffsets) &&
         layout.output != layout.lse && layout.splits > 0 &&
         layout.lseOffsets.size() % layout.splits == 0 &&
         layout.outputOffsets.size() % layout.lseOffsets.size() == 0;
}

std::vector<int64_t> dropUnitLengths(std::vector<int64_t> shape) {
  std::erase(shape, 1);
  return shape;
}

} // namespace

bool PackageBuffer::isCheck() const {
  if (role == Role::Output && name.starts_with(faultsName))
    return true;
  return role == Role::Output && expected &&
         (name.starts_with(overflowCheckPrefix) || name.starts_with(divisorCheckPrefix) ||
          name.starts_with(indexCheckPrefix));
}

const ElementType &PackageBuffer::type() const { return **ElementType::get(elementType); }

int64_t PackageBuffer::bytes() const { return type().countBytes(countElements(shape)); }

std::string PackageBuffer::makeContents(int64_t index) const {
  if (!data.empty() || !sample.empty())
    return data.empty() ? sample : data;
  if (!seed && role != Role::Input)
    return makePoisonBuffer(type(), countElements(shape));
  return makeRandomBuffer(type(), countElements(shape), seed.value_or(index),
                          range ? &*range : nullptr);
}

Result<int64_t> Package::findBuffer(std::string_view name) const {
  std::string names;
  for (size_t i = 0; i < buffers.size(); ++i) {
    if (buffers[i].role != Role::Input && buffers[i].role != Role::Output)
      continue;
    if (buffers[i].name == name)
      return int64_t(i);
    if (!buffers[i].isCheck())
      names += (names.empty() ? "'" : ", '") + buffers[i].name + "'";
  }
  return fail("no input or output is named '", name, "'; there are ", names);
}

Result<int64_t> Package::findScalar(std::string_view name) const {
  std::string names;
  for (const PackageScalar &scalar : scalars) {
    auto isFormat = [&](const Intake &intake) { return &scalars[intake.format] == &scalar; };
    if (scalar.formula || std::ranges::any_of(intakes, isFormat))
      continue;
    if (scalar.name == name)
      return int64_t(&scalar - scalars.data());
    names += (names.empty() ? "'" : ", '") + scalar.name + "'";
  }
  return fail("no scalar is named '", name, "'; there are ", names.empty() ? "none" : names);
}

Status Package::setScalar(std::string_view binding) {
  return resizeFor(*this, {{std::string(binding)}});
}

Status Package::validate() const {
  if (kernels.empty() || arenaBytes < 0)
    return fail("a package needs at least one kernel, and an arena of 0 bytes or more");
  for (const Kernel &kernel : kernels)
    if (kernel.chip != chip())
      return fail("the package mixes kernels for ", chip(), " and ", kernel.chip);
  for (const Kernel &kernel : kernels)
    if (Status status = validateKernel(kernel); !status)
      return fail("kernel '", kernel.name, "': ", status.message());
  for (const PackageBuffer &buffer : buffers)
    if (Status status = validateBuffer(buffer, arenaBytes); !status)
      return fail("buffer '", buffer.name, "': ", status.message());
  ROCMLIR_TRY(validateMerges(kernels));
  ROCMLIR_TRY(validateSizes(*this));
  std::set<std::pair<int64_t, int64_t>> replacements;
  for (const KernelChoice &choice : choices)
    replacements.emplace(choice.kernel, choice.replacement);
  for (size_t i = 0; i < launches.size(); ++i) {
    Status status = validateLaunch(launches[i], launches[i].kernel, *this);
    for (auto [kernel, replacement] : replacements)
      if (status && kernel == launches[i].kernel)
        status = validateLaunch(launches[i], replacement, *this);
    if (!status)
      return fail("launch ", i, ": ", status.message());
  }
  if (splitKv && !isValid(*splitKv, buffers))
    return fail("the layout of the split-KV results does not fit their buffers");
  return ok();
}

Result<std::string> rocmlir::readBufferFile(const std::string &path, const PackageBuffer &buffer) {
  std::string wanted =
      "'" + buffer.name + "' is " + formatShape(buffer.shape) + " " + buffer.elementType;
  if (!path.ends_with(".npy")) {
    Result<std::string> bytes = readFile(path);
    if (bytes && std::ssize(*bytes) != buffer.bytes())
      return fail(path, ": it has ", bytes->size(), " bytes, but ", wanted, " and needs ",
                  buffer.bytes());
    return bytes;
  }
  Result<NpyArray> array = readNpy(path);
  if (!array)
    return array.failure();
  std::vector<int64_t> given = dropUnitLengths(array->shape), own = dropUnitLengths(buffer.shape);
  if (countElements(given) != countElements(own) ||
      (given.size() > 1 && own.size() > 1 && given != own))
    return fail(path, ": its shape is ", formatShape(array->shape), ", but ", wanted);
  Result<std::string> data = convertElements(*array, buffer.type());
  if (!data)
    return fail(path, ": ", data.message());
  return data;
}
