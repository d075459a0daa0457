// ModelRunner on DLPack arrays. A call is a Feed, which a Runner sizes and then runs.

#include "Model.h"

#include "Program.h"
#include "rocmlir/Runtime/ModelRunner.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/string_view.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <list>

namespace rocmlir::python {
namespace {

template <typename T>
T orRaise(nb::builtin_exception (*error)(const char *), Result<T> result) {
  if (!result)
    throw error(result.message().c_str());
  return std::move(*result);
}

const ElementType *findType(nb::dlpack::dtype dlpack) {
  static const auto known = [] {
    std::vector<std::pair<nb::dlpack::dtype, const ElementType *>> rows;
    for (const ElementType &type : ElementType::all())
      try {
        rows.emplace_back(toDlpack(type), &type);
      } catch (const nb::builtin_exception &) { // NOLINT(bugprone-empty-catch): DLPack lacks it.
      }
    return rows;
  }();
  for (const auto &[code, type] : known)
    if (code == dlpack)
      return type;
  return nullptr;
}

/// An array of a call. One on the host that is not row-major goes through a copy.
struct NamedArray {
  NamedArray(std::string_view name, nb::handle object, bool written) : name(name) {
    array.written = written;
    if (nb::ndarray<> writable; written && nb::try_cast(object, writable, false))
      array.tensor = nb::ndarray<nb::ro>(writable);
    else if (written || !nb::try_cast(object, array.tensor, false))
      refuse(nb::type_error,
             written ? "must be a writable DLPack array" : "must be a DLPack array");
    if (!(array.type = findType(array.tensor.dtype())))
      refuse(nb::type_error, "has a type that no model takes");
    const auto &view = array.tensor;
    tensor = {array.type,
              {view.shape_ptr(), view.ndim()},
              const_cast<void *>(view.data()),
              array.isOnHost()};
    if (!tensor.isOnHost && view.device_type() != toDlpack(DeviceKind::Hip) &&
        view.device_type() != toDlpack(DeviceKind::Cuda))
      refuse(nb::value_error, "is neither on the host nor on a ROCm or CUDA device");
    bool isRowMajor = true;
    for (int64_t axis = int64_t(view.ndim()) - 1, step = 1; view.size() && axis >= 0; --axis) {
      if (written && view.shape(axis) > 1 && view.stride(axis) == 0)
        refuse(nb::value_error, "has elements that overlap one another");
      isRowMajor &= view.shape(axis) == 1 || view.stride(axis) == step;
      step *= int64_t(view.shape(axis));
    }
    if (isRowMajor)
      return;
    if (!tensor.isOnHost)
      refuse(nb::value_error, "must be row-major, since it is on a device");
    copy = array.gather();
    tensor.data = copy.data();
  }

  [[noreturn]] void refuse(nb::builtin_exception (*error)(const char *), const char *why) const {
    throw error(fail("'", name, "' ", why).message.c_str());
  }

  std::string name;
  Array array;
  Tensor tensor;
  std::string copy;
};

struct Feed {
  void add(std::string_view name, nb::handle object, bool written) {
    const NamedArray &added = (written ? outputs : inputs).emplace_back(name, object, written);
    const NamedArray &first = inputs.empty() ? added : inputs.front();
    const auto &a = added.array.tensor, &b = first.array.tensor;
    if (added.tensor.isOnHost
            ? !first.tensor.isOnHost
            : a.device_type() != b.device_type() || a.device_id() != b.device_id())
      throw nb::value_error(
          fail("'", first.name, "' and '", name, "' are on different devices").message.c_str());
  }

  nb::object locate() const {
    if (inputs.empty() || inputs.front().tensor.isOnHost)
      return nb::none();
    const auto &first = inputs.front().array.tensor;
    return nb::make_tuple(first.device_type() == toDlpack(DeviceKind::Hip) ? "hip" : "cuda",
                          first.device_id());
  }

  std::list<NamedArray> inputs, outputs;
  /// Keeps the runner of `request` alive, should another thread close the model.
  std::shared_ptr<ModelRunner> runner;
  std::optional<ModelRequest> request;
};

nb::tuple toTuple(std::span<const int64_t> shape) {
  nb::list lengths;
  for (int64_t length : shape)
    lengths.append(length);
  return nb::tuple(lengths);
}

nb::list describe(std::span<const ModelPort> ports) {
  nb::list rows;
  for (const ModelPort &port : ports) {
    nb::list axes;
    for (const auto &[name, limits] : port.axes)
      axes.append(nb::make_tuple(name, limits.least, limits.most, limits.multiple));
    rows.append(nb::make_tuple(port.name, port.type->name, axes));
  }
  return rows;
}

/// Only a thread that holds the GIL touches the pointer itself.
class Runner {
public:
  Runner(SharedDevice &shared, const Package &package) {
    nb::gil_scoped_release unlocked;
    runner = unwrap(ModelRunner::create(*shared.device, package));
  }

  std::shared_ptr<ModelRunner> get() const {
    if (!runner)
      throw nb::value_error("the model is closed");
    return runner;
  }

  /// The name, type and shape of each output in `names`, or else of all.
  nb::list prepare(Feed &feed, const std::optional<std::vector<std::string>> &names) const {
    feed.runner = get();
    std::span<const ModelPort> inputs = runner->getInputs(), outputs = runner->getOutputs();
    std::vector<Tensor> tensors(inputs.size());
    for (const NamedArray &input : feed.inputs) {
      size_t index = orRaise(nb::type_error, findPort(inputs, input.name, "input"));
      tensors[index] = input.tensor;
    }
    for (size_t i = 0; i < inputs.size(); ++i)
      orRaise(nb::type_error, inputs[i].checkType(tensors[i].type, true));
    feed.request = orRaise(nb::value_error, runner->prepare(std::move(tensors)));
    nb::list results;
    for (size_t i = 0; i < (names ? names->size() : outputs.size()); ++i) {
      size_t index = names ? orRaise(nb::value_error, findPort(outputs, (*names)[i], "output")) : i;
      results.append(nb::make_tuple(outputs[index].name, outputs[index].type->name,
                                    toTuple(feed.request->getOutputShape(index))));
    }
    return results;
  }

  void wait() const {
    std::shared_ptr<ModelRunner> held = get();
    nb::gil_scoped_release unlocked;
    unwrap(held->wait());
  }

  void close() {
    std::shared_ptr<ModelRunner> held = std::move(runner);
    nb::gil_scoped_release unlocked;
    held.reset();
  }

private:
  std::shared_ptr<ModelRunner> runner;
};

void run(Feed &feed, uintptr_t stream, bool waits) {
  if (!feed.request)
    throw nb::value_error("no runner has prepared this call");
  std::span<const ModelPort> ports = feed.runner->getOutputs();
  for (const NamedArray &output : feed.outputs) {
    size_t index = orRaise(nb::value_error, findPort(ports, output.name, "output"));
    orRaise(nb::type_error, ports[index].checkType(output.tensor.type, false));
    orRaise(nb::value_error, feed.request->setOutput(index, output.tensor));
  }
  nb::gil_scoped_release unlocked;
  unwrap(feed.runner->run(*feed.request, reinterpret_cast<Stream>(stream), waits));
  for (const NamedArray &output : feed.outputs)
    if (!output.copy.empty())
      output.array.scatter(output.copy);
}

} // namespace

void defineModel(nb::module_ &module) {
  nb::class_<Feed>(module, "Feed")
      .def(nb::init<>())
      .def("add", &Feed::add, nb::arg("name"), nb::arg("array").none(), nb::arg("written"))
      .def("gpu", &Feed::locate)
      .def("shapes",
           [](const Feed &feed) {
             nb::list shapes;
             for (const NamedArray &input : feed.inputs)
               shapes.append(nb::make_tuple(input.name, toTuple(input.tensor.shape)));
             return shapes;
           })
      .def("run", run)
      .def("release", [](Feed &feed) { feed.request.reset(), feed.runner.reset(); });
  nb::class_<Runner>(module, "Runner")
      .def(nb::init<SharedDevice &, const Package &>())
      .def("inputs", [](const Runner &runner) { return describe(runner.get()->getInputs()); })
      .def("outputs", [](const Runner &runner) { return describe(runner.get()->getOutputs()); })
      .def("is_captured", [](const Runner &runner) { return runner.get()->isCaptured(); })
      .def("workspace_bytes",
           [](const Runner &runner) { return runner.get()->countWorkspaceBytes(); })
      .def("prepare", &Runner::prepare, nb::arg("feed"), nb::arg("names").none())
      .def("wait", &Runner::wait)
      .def("close", &Runner::close);
}

} // namespace rocmlir::python
