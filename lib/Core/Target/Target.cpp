#include "Chips.h"

#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace rocmlir;
using llvm::StringRef;

std::string MmaAtom::name() const {
  return (llvm::Twine(shape.m()) + "x" + llvm::Twine(shape.n()) + "x" + llvm::Twine(shape.k()) +
          "_" + aType + "_" + bType)
      .str();
}

const BankRule &Chip::bankRule(bool write, int64_t bytes) const {
  return (write ? writeRules : readRules)[(bytes > 4) + (bytes > 8)];
}

const MmaAtom *Chip::findAtom(StringRef atomName) const {
  auto found = llvm::find_if(atoms, [&](const MmaAtom &atom) { return atom.name() == atomName; });
  return found == atoms.end() ? nullptr : &*found;
}

int Chip::occupancy(int64_t registers) const {
  return std::min<int>(wavesPerSimd, registersPerSimd / llvm::alignTo(registers, 8));
}

void rocmlir::addVectorAtoms(Chip &chip) {
  int64_t rows = chip.waveSize / 8;
  MmaShape shape{
      {{}, {{8}, {rows, 0, 1}}}, {{}, {{8, 0, 1}, {rows}}}, {{}, {{8, 1, 1}, {rows, 0, 1}}}};
  for (StringRef type : {"f32", "i32"})
    chip.atoms.push_back({type, type, type, shape, chip.aluCycles, MmaAtom::Unit::Vector});
}

llvm::ArrayRef<const Chip *> rocmlir::allChips() {
  // Never destroyed: a host's own static destructors may still compile.
  static const auto &chips = *[] {
    auto *list = new std::vector<const Chip *>;
    for (const std::vector<Chip> &family : {makeAmdChips(), makeNvidiaChips()})
      for (const Chip &chip : family)
        list->push_back(new Chip(chip));
    return list;
  }();
  return chips;
}

std::string Target::canonical() const {
  std::string text = triple + ":" + chip->name.str();
  for (const std::string &feature : features)
    text += ":" + feature;
  return text;
}

std::string Target::llvmFeatures() const {
  std::vector<std::string> flags;
  flags.reserve(features.size());
  for (StringRef feature : features)
    flags.push_back(feature.back() + feature.drop_back().str());
  return llvm::join(flags, ",");
}

Result<Target> rocmlir::parseTarget(StringRef text) {
  llvm::SmallVector<StringRef> parts;
  text.trim().split(parts, ':');
  StringRef triple;
  if (parts.size() > 1 && parts[0].count('-') >= 2) {
    triple = parts[0].rtrim('-');
    parts.erase(parts.begin());
  }

  Target target;
  std::vector<StringRef> known;
  for (const Chip *chip : allChips()) {
    known.push_back(chip->name);
    if (chip->name == parts[0])
      target.chip = chip;
  }
  if (!target.chip)
    return fail("unknown chip '", parts[0].str(), "'; the chips are ", llvm::join(known, ", "));

  bool isAmd = target.chip->vendor == Vendor::AMD;
  target.triple = isAmd ? "amdgcn-amd-amdhsa" : "nvptx64-nvidia-cuda";
  if (!triple.empty() && triple != target.triple)
    return fail("chip ", parts[0].str(), " needs the triple ", target.triple, ", not ",
                triple.str());
  for (StringRef feature : llvm::drop_begin(parts)) {
    if (!feature.ends_with("+") && !feature.ends_with("-"))
      return fail("target feature '", feature.str(), "' must end in + or -");
    StringRef name = feature.drop_back();
    if (!isAmd || (name != "sramecc" && name != "xnack"))
      return fail("chip ", parts[0].str(), " has no feature '", name.str(), "'");
    if (llvm::any_of(target.features, [&](StringRef seen) { return seen.starts_with(name); }))
      return fail("target feature '", name.str(), "' is given twice");
    target.features.push_back(feature.str());
  }
  llvm::sort(target.features);
  return target;
}
