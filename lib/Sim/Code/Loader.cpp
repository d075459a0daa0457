// Loads a linked ELF code object as the HSA loader would. A damaged file gives an error.

#include "Program.h"

#include "llvm/BinaryFormat/MsgPackDocument.h"
#include "llvm/BinaryFormat/MsgPackReader.h"
#include "llvm/Object/ELF.h"
#include "llvm/Support/AMDHSAKernelDescriptor.h"

#include <cstring>

namespace rocmlir::sim {
namespace {

namespace elf = llvm::ELF;
using llvm::msgpack::DocNode;
using File = llvm::object::ELF64LEFile;

constexpr uint64_t largestImage = 1ull << 31;
/// Given to a kernel whose calls make its stack size unknown; HIP's default.
constexpr uint32_t dynamicStackBytes = 1024;

DocNode field(DocNode map, llvm::StringRef key) {
  return !map.isEmpty() && map.isMap() ? map.getMap()[key] : DocNode();
}
bool is(DocNode node, llvm::msgpack::Type kind) {
  return !node.isEmpty() && node.getKind() == kind;
}
uint32_t number(DocNode map, llvm::StringRef key) {
  DocNode node = field(map, key);
  return is(node, llvm::msgpack::Type::UInt) ? node.getUInt() : 0;
}
std::string text(DocNode map, llvm::StringRef key) {
  DocNode node = field(map, key);
  return is(node, llvm::msgpack::Type::String) ? node.getString().str() : "";
}
std::vector<DocNode> items(DocNode map, llvm::StringRef key) {
  DocNode node = field(map, key);
  if (!is(node, llvm::msgpack::Type::Array))
    return {};
  return {node.getArray().begin(), node.getArray().end()};
}

/// LLVM's document reader crashes on a key that is a map or an array, so the keys are checked
/// first.
bool isPlainValue(llvm::msgpack::Reader &reader, bool isKey = false, unsigned depth = 0) {
  using llvm::msgpack::Type;
  llvm::msgpack::Object object;
  if (depth > 16 || !llvm::expectedToOptional(reader.read(object)).value_or(false))
    return false;
  if (isKey)
    return object.Kind == Type::String;
  bool isMap = object.Kind == Type::Map;
  for (size_t i = 0; (isMap || object.Kind == Type::Array) && i < object.Length << isMap; ++i)
    if (!isPlainValue(reader, isMap && i % 2 == 0, depth + 1))
      return false;
  return true;
}

class Loader {
public:
  Loader(const File &file, Program &program) : file(file), program(program) {}

  Status load() {
    for (auto step : {&Loader::mapSegments, &Loader::readSections, &Loader::readMetadata}) {
      Status status = (this->*step)();
      if (!damage.empty())
        return fail("the code object is damaged: ", damage);
      if (!status)
        return status;
    }
    return ok();
  }

private:
  /// The value, or an empty one after noting the damage.
  template <typename T>
  T take(llvm::Expected<T> value) {
    if (value)
      return *value;
    damage = llvm::toString(value.takeError());
    return T();
  }

  uint8_t *at(uint64_t address, uint64_t bytes) {
    void *pointer = program.storage.hostPointer(program.image.address + address, bytes);
    if (!pointer)
      damage = "it refers to an address outside its segments";
    return static_cast<uint8_t *>(pointer);
  }

  Status mapSegments() {
    auto segments = take(file.program_headers());
    for (const auto &segment : segments) {
      if (segment.p_vaddr > largestImage || segment.p_memsz > largestImage)
        return fail("the code object has a segment beyond 2 GiB");
      program.image.bytes = std::max(program.image.bytes, segment.p_vaddr + segment.p_memsz);
    }
    Result<uint64_t> address = program.storage.allocate(program.image.bytes);
    if (!address)
      return address.failure();
    program.image.address = *address;
    for (const auto &segment : segments)
      if (segment.p_type == elf::PT_LOAD) {
        llvm::ArrayRef<uint8_t> bytes = take(file.getSegmentContents(segment));
        if (uint8_t *to = at(segment.p_vaddr, bytes.size()))
          std::copy(bytes.begin(), bytes.end(), to);
      }
    return ok();
  }

  Status readSections() {
    uint64_t firstPc = largestImage, endPc = 0;
    for (const auto &section : take(file.sections())) {
      if (section.sh_type == elf::SHT_DYNSYM) {
        symbols = take(file.symbols(&section));
        symbolNames = take(file.getStringTableForSymtab(section));
      } else if (section.sh_type == elf::SHT_NOTE) {
        llvm::Error error = llvm::Error::success();
        for (const auto &note : file.notes(section, error))
          if (note.getType() == elf::NT_AMDGPU_METADATA)
            metadata = note.getDescAsStringRef(4);
        if (error)
          damage = llvm::toString(std::move(error));
      } else if (section.sh_flags & elf::SHF_EXECINSTR && at(section.sh_addr, section.sh_size)) {
        firstPc = std::min<uint64_t>(firstPc, section.sh_addr);
        endPc = std::max<uint64_t>(endPc, section.sh_addr + section.sh_size);
      }
    }
    for (const auto &section : take(file.sections()))
      if (section.sh_type == elf::SHT_RELA && section.sh_flags & elf::SHF_ALLOC)
        for (const auto &relocation : take(file.relas(section)))
          if (Status status = relocate(relocation); !status)
            return status;
    if (endPc <= firstPc)
      return fail("the code object holds no code");
    if (endPc - firstPc > file.getBufSize())
      return fail("the code object is damaged: its code is larger than the file");
    return decode(program, firstPc, endPc - firstPc);
  }

  Status relocate(const File::Elf_Rela &relocation) {
    uint64_t value = program.image.address + relocation.r_addend;
    uint32_t type = relocation.getType(false), symbol = relocation.getSymbol(false);
    if (type == elf::R_AMDGPU_ABS64 && symbol < symbols.size()) {
      if (symbols[symbol].isUndefined())
        return fail("the code object needs the undefined symbol '",
                    take(symbols[symbol].getName(symbolNames)).str(), "'");
      value += symbols[symbol].st_value;
    } else if (type != elf::R_AMDGPU_RELATIVE64) {
      return fail("the code object has a relocation of the unknown type ", type);
    }
    if (uint8_t *to = at(relocation.r_offset, sizeof value))
      std::memcpy(to, &value, sizeof value);
    return ok();
  }

  Status readMetadata() {
    for (const Instruction &instruction : program.code)
      for (std::span<const Registers> list : {instruction.reads(), instruction.writes()})
        for (Registers registers : list)
          usesAccumulators |= registers.first >= reg::firstAccumulator;
    llvm::msgpack::Document document;
    llvm::msgpack::Reader reader(metadata);
    if (!isPlainValue(reader) || !document.readFromBlob(metadata, false))
      return fail("the code object has no readable AMDGPU metadata note");
    for (DocNode kernel : items(document.getRoot(), "amdhsa.kernels"))
      if (Status status = readKernel(kernel); !status)
        return status;
    if (program.kernels.empty())
      return fail("the code object holds no kernel");
    return ok();
  }

  Status readKernel(DocNode node) {
    KernelInfo &info = program.kernels.emplace_back();
    KernelEntry &entry = program.entries.emplace_back();
    info.name = text(node, ".name");
    std::string descriptorName = text(node, ".symbol");
    const auto *symbol = llvm::find_if(symbols, [&](const auto &candidate) {
      return take(candidate.getName(symbolNames)) == descriptorName;
    });
    llvm::amdhsa::kernel_descriptor_t descriptor;
    if (symbol == symbols.end() || !at(symbol->st_value, sizeof descriptor))
      return fail("the kernel '", info.name, "' has no descriptor");
    std::memcpy(&descriptor, at(symbol->st_value, sizeof descriptor), sizeof descriptor);

    entry.rsrc1 = descriptor.compute_pgm_rsrc1;
    entry.rsrc2 = descriptor.compute_pgm_rsrc2;
    entry.properties = descriptor.kernel_code_properties;
    entry.preloadCount = descriptor.kernarg_preload & 0x7f;
    entry.preloadOffset = descriptor.kernarg_preload >> 7;
    uint32_t allocated = ((entry.rsrc1 & 63) + 1) * 8;
    // The offset only says where in the allocation a0 lies. With no AGPR in use, nothing does.
    uint32_t offset = usesAccumulators ? ((descriptor.compute_pgm_rsrc3 & 63) + 1) * 4 : 256;
    entry.vgprs = std::min(allocated, offset);
    entry.agprs = std::min(allocated - entry.vgprs, 256u);
    // Firmware that preloads arguments skips the 256 bytes that would load them.
    entry.firstInstruction =
        program.indexAt(symbol->st_value + descriptor.kernel_code_entry_byte_offset +
                        (entry.preloadCount ? 256 : 0));

    bool dynamicStack = entry.properties & llvm::amdhsa::KERNEL_CODE_PROPERTY_USES_DYNAMIC_STACK;
    info.kernargBytes = number(node, ".kernarg_segment_size");
    info.staticLdsBytes = descriptor.group_segment_fixed_size;
    info.scratchBytesPerLane =
        descriptor.private_segment_fixed_size + (dynamicStack ? dynamicStackBytes : 0);
    info.maxWorkgroupSize = number(node, ".max_flat_workgroup_size");
    info.vectorRegisters = number(node, ".vgpr_count");
    info.scalarRegisters = number(node, ".sgpr_count");
    info.spilledVectorRegisters = number(node, ".vgpr_spill_count");
    if (info.kernargBytes > 1 << 20 || info.scratchBytesPerLane > 1 << 17 ||
        entry.preloadCount > 16)
      damage = "the kernel '" + info.name + "' asks for more than the hardware has";
    if (entry.preloadCount &&
        4 * (entry.preloadOffset + entry.preloadCount) > llvm::alignTo(info.kernargBytes, 64))
      damage = "the kernel '" + info.name + "' preloads from outside its argument segment";
    for (DocNode item : items(node, ".args")) {
      ArgumentInfo argument{text(item, ".name"), text(item, ".value_kind"), number(item, ".offset"),
                            number(item, ".size")};
      if (uint64_t(argument.offset) + argument.size > info.kernargBytes)
        damage = "an argument of '" + info.name + "' lies outside its argument segment";
      (argument.kind.starts_with("hidden_") ? entry.hiddenArguments : info.arguments)
          .push_back(argument);
    }
    return ok();
  }

  const File &file;
  Program &program;
  File::Elf_Sym_Range symbols;
  llvm::StringRef symbolNames, metadata;
  std::string damage;
  bool usesAccumulators = false;
};

} // namespace

Result<CodeObject> CodeObject::load(std::string_view bytes) {
  if (bytes.starts_with("__CLANG_OFFLOAD_BUNDLE__") || bytes.starts_with("CCOB"))
    return fail("this is an offload bundle; give one chip's code object");
  if (!bytes.starts_with("\177ELF\2\1"))
    return fail("this is not a code object: it has no 64-bit ELF header");
  // LLVM reads the headers in place, so they must be aligned.
  std::vector<uint64_t> aligned(bytes.size() / 8 + 1);
  std::memcpy(aligned.data(), bytes.data(), bytes.size());
  llvm::Expected<File> file =
      File::create({reinterpret_cast<const char *>(aligned.data()), bytes.size()});
  if (!file)
    return fail("the code object is damaged: ", llvm::toString(file.takeError()));
  const auto &header = file->getHeader();
  if (header.e_machine != elf::EM_AMDGPU)
    return fail("this ELF file is not for an AMD GPU");
  if (header.e_type != elf::ET_DYN)
    return fail("the code object is not linked; link it with ld.lld -shared");
  if (header.e_ident[elf::EI_ABIVERSION] > elf::ELFABIVERSION_AMDGPU_HSA_V6)
    return fail("the code object's version is newer than 6");

  auto program = std::make_shared<Program>();
  for (const Chip &chip : chips())
    if (chip.machine == (header.e_flags & elf::EF_AMDGPU_MACH))
      program->chip = &chip;
  if (!program->chip)
    return fail("the code object is for none of ", nameChips(), " (its machine is 0x", std::hex,
                header.e_flags & elf::EF_AMDGPU_MACH, ")");
  if (Status status = Loader(*file, *program).load(); !status)
    return status.failure();
  CodeObject object;
  object.decoded = program;
  return object;
}

std::string CodeObject::chip() const { return std::string(decoded->chip->name); }

const std::vector<KernelInfo> &CodeObject::kernels() const { return decoded->kernels; }

Result<const KernelInfo *> CodeObject::kernel(std::string_view name) const {
  std::string names;
  for (const KernelInfo &info : kernels()) {
    if (info.name == name || (name.empty() && kernels().size() == 1))
      return &info;
    names += (names.empty() ? "" : ", ") + info.name;
  }
  if (name.empty())
    return fail("the code object holds several kernels; name one of: ", names);
  return fail("the code object has no kernel '", name, "'; it holds: ", names);
}

} // namespace rocmlir::sim
