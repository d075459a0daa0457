#include "CodeObject.h"

#include "rocmlir/Support/Files.h"

#include "lld/Common/Driver.h"
#include "llvm/ADT/ScopeExit.h"
#include "llvm/Frontend/Offloading/Utility.h"
#include "llvm/IR/Constants.h"
#include "llvm/IR/Module.h"
#include "llvm/IRReader/IRReader.h"
#include "llvm/Linker/Linker.h"
#include "llvm/Support/FileSystem.h"

#include <mutex>

LLD_HAS_DRIVER(elf)

using namespace llvm;

// lld resets every LLVM option of the process, its host's included. The linker sends that call
// here.
extern "C" void __wrap__ZN4llvm2cl25ResetAllOptionOccurrencesEv() {}

// AMD's math library is built in, so that results do not depend on which ROCm a machine has.
asm(".pushsection .rodata\n.balign 4\nocmlBegin:\n.incbin \"" ROCMLIR_DEVICE_LIBS
    "/ocml.bc\"\nocmlEnd:\n.popsection");
extern "C" __attribute__((visibility("hidden"))) const char ocmlBegin[], ocmlEnd[];

static std::unique_ptr<Module> loadOcml(LLVMContext &context) {
  SMDiagnostic error;
  StringRef bitcode(ocmlBegin, ocmlEnd - ocmlBegin);
  return getLazyIRModule(MemoryBuffer::getMemBuffer(bitcode, "ocml.bc", false), error, context);
}

rocmlir::Status rocmlir::linkDeviceLibrary(Module &module) {
  auto needed = find_if(
      module, [](const Function &function) { return function.getName().starts_with("__ocml_"); });
  if (needed == module.end())
    return ok();
  std::unique_ptr<Module> library = loadOcml(module.getContext());
  if (!library)
    return fail("LLVM cannot read the ROCm device libraries that this compiler was built with");
  library->setDataLayout(module.getDataLayout());
  library->setTargetTriple(module.getTargetTriple());
  if (Linker::linkModules(module, std::move(library), Linker::LinkOnlyNeeded))
    return fail("cannot link the ROCm device libraries");

  for (Function &function : module) {
    if (function.isDeclaration() && !function.isIntrinsic())
      return fail("the ROCm device libraries lack ", function.getName().str());
    if (function.isDeclaration() || function.getCallingConv() == CallingConv::AMDGPU_KERNEL)
      continue;
    function.setLinkage(GlobalValue::InternalLinkage);
    function.removeFnAttr(Attribute::NoInline);
    function.removeFnAttr("target-features");
    function.addFnAttr(Attribute::AlwaysInline);
  }
  // The library reads its settings from constants: every shortcut is off, and the ISA is gfx9.
  for (GlobalVariable &setting : module.globals()) {
    if (!setting.isDeclaration() || !setting.getName().starts_with("__oclc_"))
      continue;
    int value = setting.getName() == "__oclc_ISA_version"
                    ? 9010
                    : setting.getName().contains("correctly_rounded");
    setting.setInitializer(ConstantInt::get(setting.getValueType(), value));
    setting.setLinkage(GlobalValue::InternalLinkage);
    setting.setConstant(true);
  }
  return ok();
}

rocmlir::Result<std::string> rocmlir::linkCodeObject(const std::string &object) {
  SmallString<128> folder;
  if (std::error_code error = sys::fs::createUniqueDirectory("rocmlir", folder))
    return fail("cannot make a temporary folder for the linker: ", error.message());
  scope_exit removeFolder([&] { (void)sys::fs::remove_directories(folder); });
  std::string input = (folder + "/kernel.o").str(), output = (folder + "/kernel.hsaco").str(),
              messages;
  if (Status written = writeFile(input, object); !written)
    return written.failure();

  // lld keeps global state.
  static std::mutex linker;
  std::unique_lock lock(linker);
  raw_string_ostream stream(messages);
  lld::Result result = lld::lldMain({"ld.lld", "-shared", "--no-undefined", "--threads=1",
                                     "--no-mmap-output-file", input.c_str(), "-o", output.c_str()},
                                    stream, stream, {{lld::Gnu, &lld::elf::link}});
  lock.unlock();
  return result.retCode ? fail("lld: ", messages) : readFile(output);
}

std::pair<int64_t, int64_t> rocmlir::countRegistersAndSpills(const std::string &codeObject) {
  StringMap<offloading::amdgpu::AMDGPUKernelMetaData> kernels;
  uint16_t version = 0;
  if (errorToBool(offloading::amdgpu::getAMDGPUMetaDataFromImage(MemoryBufferRef(codeObject, ""),
                                                                 kernels, version)) ||
      kernels.empty())
    return {};
  return {kernels.begin()->second.VGPRCount, kernels.begin()->second.VGPRSpillCount};
}
