// rocmlir._native, which rocmlir/_native.pyi describes. It runs packages and compiles nothing.

#include "Model.h"
#include "Program.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Execution/Devices.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Text.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <cmath>
#include <cstdio>
#include <dlfcn.h>

using namespace rocmlir;
using namespace rocmlir::python;

namespace {

DeviceOptions getDeviceOptions() {
  const char *managed = std::getenv("ROCMLIR_MANAGED_MEMORY");
  // This runs under the device's lock, where taking Python's own could deadlock.
  return {managed && std::string_view(managed) == "1",
          [](const std::string &note) { std::fprintf(stderr, "rocmlir: %s\n", note.c_str()); }};
}

/// The simulator decodes with LLVM, so it lies in the compiler's library, which a GPU never needs.
SharedDevice *loadSimulator(nb::bytes libraryPath, std::string_view chip) {
  void *library = dlopen(libraryPath.c_str(), RTLD_NOW);
  void *entry = library ? dlsym(library, "rocmlirOpenSimulator") : nullptr;
  if (!entry)
    throw Error(std::string("cannot load the simulator: ") + dlerror());
  auto open = *static_cast<decltype(&rocmlirOpenSimulator)>(entry);
  return new SharedDevice{unwrap(open(chip, 0, false, 0))};
}

/// Drivers do not tell. A partition has its share of the chip's.
int64_t countChiplets(SharedDevice &shared) {
  const DeviceProperties &gpu = shared.device->properties();
  for (const Chip *chip : allChips())
    if (chip->name.str() == gpu.chip)
      return std::clamp<int64_t>(
          std::llround(double(gpu.computeUnits * chip->chiplets) / chip->computeUnits), 1,
          chip->chiplets);
  return 1;
}

nb::list describeArrays(const Arguments &arguments) {
  nb::list layouts;
  for (const Array &array : arguments.arrays) {
    nb::list shape, strides;
    for (size_t axis = 0; axis < array.tensor.ndim(); ++axis) {
      shape.append(array.tensor.shape(axis));
      strides.append(array.getStride(axis));
    }
    layouts.append(
        nb::make_tuple(array.type->name, nb::tuple(shape), nb::tuple(strides), array.getOffset()));
  }
  return layouts;
}

nb::object locateArrays(const Arguments &arguments) {
  const Array &first = arguments.arrays.at(0);
  if (first.isOnHost())
    return nb::none();
  bool isHip = first.tensor.device_type() == toDlpack(DeviceKind::Hip);
  return nb::make_tuple(isHip ? "hip" : "cuda", first.tensor.device_id());
}

nb::list describePorts(const Package &package) {
  nb::list ports;
  for (int64_t index : findPorts(package)) {
    const PackageBuffer &buffer = package.buffers[index];
    ports.append(nb::make_tuple(buffer.name, buffer.type().name, nb::tuple(nb::cast(buffer.shape)),
                                buffer.role == PackageBuffer::Role::Output));
  }
  return ports;
}

struct DeviceMemory {
  SharedDevice &shared;
  DeviceAddress address;

  ~DeviceMemory() {
    std::lock_guard lock(shared.mutex);
    shared.device->free(address);
  }
};

/// Zeros on the host if `shared` is null, else uninitialised device memory.
nb::ndarray<nb::array_api> makeArray(SharedDevice *shared, std::string_view typeName,
                                     const std::vector<int64_t> &shape) {
  const ElementType &type = *unwrap(ElementType::get(typeName));
  nb::dlpack::dtype dlpack = toDlpack(type);
  int64_t elements = countElements(shape);
  if (elements < 0)
    throw std::bad_alloc();
  std::vector<size_t> lengths(shape.begin(), shape.end());
  if (!shared) {
    void *data = std::calloc(type.countBytes(elements), 1);
    if (!data)
      throw std::bad_alloc();
    nb::capsule owner(data, [](void *pointer) noexcept { std::free(pointer); });
    return {data, lengths.size(), lengths.data(), owner, nullptr, dlpack, nb::device::cpu::value};
  }
  std::unique_lock lock(shared->mutex);
  auto *memory =
      new DeviceMemory{*shared, unwrap(shared->device->allocate(type.countBytes(elements)))};
  lock.unlock();
  nb::capsule owner(memory,
                    [](void *pointer) noexcept { delete static_cast<DeviceMemory *>(pointer); });
  const DeviceProperties &gpu = shared->device->properties();
  return {reinterpret_cast<void *>(memory->address),
          lengths.size(),
          lengths.data(),
          owner,
          nullptr,
          dlpack,
          toDlpack(gpu.kind),
          gpu.index};
}

/// A message may hold a path's bytes, which need not be UTF-8.
template <typename T>
T orOSError(Result<T> result) {
  if (result)
    return std::move(*result);
  PyErr_SetObject(PyExc_OSError,
                  nb::steal(PyUnicode_DecodeFSDefault(result.message().c_str())).ptr());
  throw nb::python_error();
}

nb::bytes toBytes(const std::string &text) { return nb::bytes(text.data(), text.size()); }

void defineFileFunctions(nb::module_ &module) {
  module.def("read_text",
             [](nb::bytes path) { return toBytes(orOSError(readTextFile(path.c_str()))); });
  module.def("read_problems", [](nb::bytes path) {
    nb::list problems;
    for (const ListedProblem &problem : orOSError(readProblemLines(path.c_str())))
      problems.append(toBytes(problem.text));
    return problems;
  });
  module.def("write_file", [](nb::bytes path, nb::bytes contents) {
    orOSError(writeFile(path.c_str(), {contents.c_str(), contents.size()}));
  });
}

} // namespace

NB_MODULE(_native, module) {
  using Unlocked = nb::call_guard<nb::gil_scoped_release>;
  nb::set_leak_warnings(false);
  module.attr("version") = ROCMLIR_VERSION;
  nb::list chips;
  for (const Chip *chip : allChips())
    chips.append(chip->name.str());
  module.attr("known_chips") = nb::tuple(chips);
  nb::exception<Error>(module, "Error", PyExc_RuntimeError);
  defineFileFunctions(module);

  nb::class_<SharedDevice>(module, "Device")
      .def_prop_ro("chip", [](SharedDevice &shared) { return shared.device->properties().chip; })
      .def_prop_ro("compute_units",
                   [](SharedDevice &shared) { return shared.device->properties().computeUnits; })
      .def_prop_ro("chiplets", countChiplets)
      .def("__str__", [](SharedDevice &shared) { return shared.device->properties().describe(); });
  module.def("list_chips", [](std::string_view driver) {
    std::vector<std::string> chips;
    DeviceKind kind = unwrap(parseDeviceKind(driver));
    std::optional<DeviceKind> requested = unwrap(getRequestedDevice());
    if (requested.value_or(kind) != kind)
      return chips;
    if (Result<std::vector<DeviceProperties>> gpus = listGpus(kind); gpus || requested)
      for (const DeviceProperties &gpu : unwrap(gpus))
        chips.push_back(gpu.chip);
    return chips;
  });
  module.def("prefer_hip_folders", [](const std::vector<nb::bytes> &paths) {
    std::vector<std::string> folders;
    for (const nb::bytes &path : paths)
      folders.emplace_back(path.c_str());
    preferHipFolders(std::move(folders));
  });
  module.def("check_hip_is_shared", [] { unwrap(checkHipIsShared()); });
  module.def("check_may_simulate", [] { unwrap(checkMaySimulate()); });
  module.def(
      "open_gpu",
      [](std::string_view driver, int index) {
        DeviceKind kind = unwrap(parseDeviceKind(driver));
        return new SharedDevice{unwrap(openGpu(kind, index, getDeviceOptions()))};
      },
      nb::rv_policy::reference);
  module.def("open_simulator", loadSimulator, nb::rv_policy::reference);
  module.def("make_array", makeArray, nb::arg("device").none(), nb::arg("dtype"), nb::arg("shape"));

  nb::class_<Arguments>(module, "Arguments")
      .def(nb::init<>())
      .def("add", &Arguments::add, nb::arg("array").none(), nb::arg("written"))
      .def("key", &Arguments::getKey)
      .def("read", &Arguments::read)
      .def("layouts", describeArrays)
      .def("gpu", locateArrays);

  nb::class_<Package>(module, "Package")
      .def_prop_ro("chip", &Package::chip)
      .def("scalar_names",
           [](const Package &package) {
             std::vector<std::string> names;
             for (const PackageScalar &scalar : package.scalars)
               names.push_back(scalar.name);
             return names;
           })
      .def("solve",
           [](const Package &package, const std::vector<size_t> &order, const Shapes &shapes,
              const std::map<std::string, int32_t> &named) {
             auto solved = solveSizes(package, order, shapes, named);
             if (!solved)
               throw nb::value_error(solved.message().c_str());
             return *solved;
           })
      .def("ports", describePorts);
  module.def("is_package",
             [](nb::bytes start) { return isPackage({start.c_str(), start.size()}); });
  defineModel(module);
  module.def("read_package", [](nb::bytes path) { return unwrap(readPackage(path.c_str())); });

  nb::class_<Program>(module, "Program")
      .def(nb::init<SharedDevice &, const Package &, const std::vector<size_t> &>(),
           nb::keep_alive<1, 3>())
      .def(
          "run",
          [](Program &program, const Arguments &arguments, uintptr_t stream, bool waits,
             const ScalarValues &sizes) {
            unwrap(program.run(arguments, reinterpret_cast<Stream>(stream), waits, sizes));
          },
          Unlocked());
}
