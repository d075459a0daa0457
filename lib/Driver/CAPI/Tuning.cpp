// Candidates, keys and the table of winners. A null handle acts like an empty one.

#include "mlir-c/Dialect/Rock.h"

#include "rocmlir/Compiler/Queries.h"

#include "mlir/CAPI/IR.h"
#include "mlir/CAPI/Support.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"
#include "llvm/Support/SHA256.h"

#include <cmath>
#include <mutex>

using namespace mlir;

namespace {

using Candidates = std::vector<std::string>;

struct Table {
  struct Entry {
    std::string perfConfig;
    float time;
  };
  std::mutex lock;
  llvm::StringMap<Entry> entries;
};

Candidates *get(MlirRockTuningSpace space) { return static_cast<Candidates *>(space.ptr); }
std::string *get(MlirRockTuningParam param) { return static_cast<std::string *>(param.ptr); }
Table *get(MlirRockTuningTable table) { return static_cast<Table *>(table.ptr); }

size_t copyText(StringRef text, char *buffer, size_t capacity) {
  if (buffer) {
    llvm::copy(text.take_front(capacity), buffer);
    if (text.size() < capacity)
      buffer[text.size()] = '\0';
  }
  return text.size();
}

/// MIGraphX takes a key's third field for the problem, and builds keys from three columns of its
/// database. So the chiplet count, which the command-line tools put there, is left out. An end that
/// would not fit its buffer is replaced by a digest.
std::string shortenKey(StringRef key) {
  SmallVector<StringRef> fields;
  key.split(fields, '\t');
  if (fields.size() == 4)
    fields.erase(fields.begin() + 2);
  std::string text = llvm::join(fields, "\t");
  if (text.size() < ROCMLIR_TUNING_KEY_BUFSZ)
    return text;
  return text.substr(0, ROCMLIR_TUNING_KEY_BUFSZ / 2) +
         llvm::toHex(llvm::SHA256::hash(llvm::arrayRefFromStringRef(text)));
}

std::optional<std::string> getKey(MlirModule module) {
  if (mlirModuleIsNull(module))
    return std::nullopt;
  FailureOr<std::string> key = rocmlir::getTuningKey(unwrap(module));
  return succeeded(key) ? std::optional(shortenKey(*key)) : std::nullopt;
}

} // namespace

MlirRockTuningSpace mlirRockTuningSpaceCreate(MlirModule module, RocmlirTuningParamSetKind kind) {
  using rocmlir::TuningSpace;
  TuningSpace space = kind == RocmlirTuningParamSetKindQuick  ? TuningSpace::Quick
                      : kind == RocmlirTuningParamSetKindFull ? TuningSpace::Full
                                                              : TuningSpace::Exhaustive;
  if (mlirModuleIsNull(module))
    return {};
  return {new Candidates(rocmlir::listTuningSpace(unwrap(module), space).value_or(Candidates()))};
}

void mlirRockTuningSpaceDestroy(MlirRockTuningSpace space) { delete get(space); }

unsigned mlirRockTuningGetNumParams(MlirRockTuningSpace space) {
  return space.ptr ? get(space)->size() : 0;
}

MlirRockTuningParam mlirRockTuningParamCreate() { return {new std::string}; }

void mlirRockTuningParamDestroy(MlirRockTuningParam param) { delete get(param); }

bool mlirRockTuningParamGet(MlirRockTuningSpace space, unsigned pos, MlirRockTuningParam param) {
  if (!param.ptr || pos >= mlirRockTuningGetNumParams(space))
    return false;
  *get(param) = (*get(space))[pos];
  return true;
}

size_t mlirRockTuningParamToString(MlirRockTuningParam param, char *buf, size_t bufLen) {
  return copyText(param.ptr ? StringRef(*get(param)) : "", buf, bufLen);
}

bool mlirRockTuningSetFromStr(MlirModule module, MlirStringRef perfConfig) {
  return !mlirModuleIsNull(module) &&
         succeeded(rocmlir::setPerfConfig(unwrap(module), unwrap(perfConfig)));
}

bool mlirRockTuningSetParam(MlirModule module, MlirRockTuningParam param) {
  return param.ptr && mlirRockTuningSetFromStr(module, wrap(*get(param)));
}

size_t mlirRockTuningGetKey(MlirModule module, char *buf, size_t bufLen) {
  std::optional<std::string> key = getKey(module);
  return key ? copyText(*key, buf, bufLen) : size_t(-1);
}

MlirRockTuningTable mlirRockTuningTableCreate() { return {new Table}; }

void mlirRockTuningTableDestroy(MlirRockTuningTable table) { delete get(table); }

bool mlirRockTuningUpdateTable(MlirRockTuningTable table, MlirStringRef key,
                               MlirStringRef perfConfig, float time) {
  if (!table.ptr || key.length == 0 || std::isnan(time))
    return false;
  Table::Entry entry{unwrap(perfConfig).str(), time};
  std::scoped_lock guard(get(table)->lock);
  auto [stored, isNew] = get(table)->entries.try_emplace(shortenKey(unwrap(key)), entry);
  if (!isNew && time >= stored->second.time)
    return false;
  stored->second = entry;
  return true;
}

bool mlirRockTuningSetFromTable(MlirRockTuningTable table, MlirModule module) {
  std::optional<std::string> key = table.ptr ? getKey(module) : std::nullopt;
  if (!key)
    return false;
  std::string perfConfig;
  {
    std::scoped_lock guard(get(table)->lock);
    perfConfig = get(table)->entries.lookup(*key).perfConfig;
  }
  return !perfConfig.empty() && mlirRockTuningSetFromStr(module, wrap(perfConfig));
}

bool mlirIsModuleFusible(MlirModule module, MlirStringRef perfConfig) {
  return !mlirModuleIsNull(module) && rocmlir::isFusible(unwrap(module), unwrap(perfConfig));
}
