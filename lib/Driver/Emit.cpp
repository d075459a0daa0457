#include "rocmlir/Driver/Emit.h"

#include "mlir/Rock/KernelAttrs.h"
#include "rocmlir/Core/Target.h"
#include "rocmlir/Driver/Stages.h"
#include "rocmlir/Runtime/Bundle.h"
#include "rocmlir/Support/Json.h"

using namespace mlir;
using namespace rocmlir;

static bool isText(EmitFormat format) {
  return format == EmitFormat::Assembly || format == EmitFormat::LLVMIR;
}

static FailureOr<std::vector<Kernel>> compileChosen(ModuleOp module, const EmitOptions &options) {
  CompileOptions compileOptions = options.compile;
  if (isText(options.format))
    compileOptions.format =
        options.format == EmitFormat::Assembly ? BinaryFormat::Assembly : BinaryFormat::LLVMIR;
  if (isText(options.format) && !collectKernels(module).empty())
    return module.emitError("the input is already a binary, so its text cannot be written");
  FailureOr<std::vector<Kernel>> kernels = compile(module, compileOptions);
  if (failed(kernels))
    return failure();

  if (kernels->empty())
    return module.emitError("the input has no kernel; mark a function 'rock.kernel'");
  std::string names = llvm::join(llvm::map_range(*kernels, [](Kernel &k) { return k.name; }), ", ");
  if (!options.kernel.empty())
    std::erase_if(*kernels, [&](const Kernel &kernel) { return kernel.name != options.kernel; });
  if (kernels->empty() || (kernels->size() > 1 && !isText(options.format)))
    return module.emitError("choose one of the input's kernels with --kernel: ") << names;

  bool isNvidia = parseTarget(kernels->front().chip)->chip->vendor == Vendor::NVIDIA;
  if (!isText(options.format) && isNvidia != (options.format == EmitFormat::Ptx))
    return module.emitError("code for ")
           << kernels->front().chip << " is written by "
           << (isNvidia ? "--emit=ptx" : "--emit=hsaco, bundle or asm");
  return kernels;
}

static FailureOr<Emitted> emitBundle(ModuleOp module, EmitOptions options) {
  SmallVector<func::FuncOp> kernels = rock::findKernels(module);
  if (kernels.empty())
    return module.emitError("a bundle needs a kernel that is not yet lowered for one chip");
  options.compile.overrideArch = !options.targets.empty();
  if (options.targets.empty())
    options.targets = {rock::lookupArch(kernels.front()).value_or(options.compile.arch).str()};

  Emitted emitted;
  std::vector<BundleEntry> entries;
  for (const std::string &name : options.targets) {
    options.compile.arch = name;
    OwningOpRef<ModuleOp> copy = module.clone();
    FailureOr<std::vector<Kernel>> compiled = compileChosen(*copy, options);
    if (failed(compiled))
      return failure();
    Result<Target> target = parseTarget(name);
    if (!target)
      return module.emitError(target.message());
    std::string id = target->canonical().substr(target->triple.size() + 1);
    if (llvm::any_of(entries, [&](const BundleEntry &entry) { return entry.target == id; }))
      return module.emitError("the target ") << id << " is listed twice";
    entries.push_back({id, compiled->front().binary});
    emitted.kernels.push_back(std::move(compiled->front()));
  }
  emitted.bytes = writeBundle(entries);
  return emitted;
}

FailureOr<Emitted> rocmlir::emit(ModuleOp module, const EmitOptions &options) {
  PassManager front(module.getContext());
  buildFrontStages(front, {.migraphx = true, .highlevel = true}, {});
  if (failed(front.run(module)))
    return failure();
  if (options.format == EmitFormat::Bundle)
    return emitBundle(module, options);

  FailureOr<std::vector<Kernel>> kernels = compileChosen(module, options);
  if (failed(kernels))
    return failure();
  Emitted emitted{{}, std::move(*kernels)};
  for (const Kernel &kernel : emitted.kernels)
    emitted.bytes += kernel.binary;
  return emitted;
}

static Json describeLaunch(const Kernel &kernel) {
  Json arguments = Json::array();
  for (const KernelArgument &argument : kernel.arguments) {
    arguments.push_back({{"element_type", argument.elementType},
                         {"shape", argument.shape},
                         {"bytes", argument.bytes},
                         {"written", argument.written}});
    if (!argument.prefill.empty())
      arguments.back()["prefill_bytes"] = argument.prefill;
    if (argument.isScalar)
      arguments.back()["scalar"] = true;
    if (argument.isWorkspace)
      arguments.back()["workspace"] = true;
    for (const Formula &length : argument.lengths)
      arguments.back()["lengths"].push_back(*length.spell());
    if (const std::optional<SizeLimits> &limits = argument.limits)
      arguments.back().update({{"name", argument.name},
                               {"least", limits->least},
                               {"likely", argument.likely},
                               {"most", limits->most},
                               {"multiple", limits->multiple}});
  }
  return {{"kernel", kernel.name},
          {"chip", kernel.chip},
          {"workgroups", kernel.grid ? Json(*kernel.grid->spell()) : Json(kernel.workgroups)},
          {"workgroup_size", kernel.workgroupSize},
          {"dynamic_lds_bytes", kernel.dynamicLdsBytes},
          {"perf_config", kernel.perfConfig},
          {"arguments", arguments}};
}

std::string rocmlir::formatLaunchInfo(ArrayRef<Kernel> kernels) {
  Json json{{"version", 1}};
  json.update(describeLaunch(kernels.front()));
  if (kernels.size() > 1)
    for (const Kernel &kernel : kernels)
      json["launches"].push_back(describeLaunch(kernel));
  return formatJson(json);
}
