#include "rocmlir/Core/PerfConfig.h"

#include "rocmlir/Support/Try.h"

#include "llvm/ADT/SmallVectorExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/ADT/StringMap.h"

using namespace rocmlir;
using llvm::SmallVector;
using llvm::StringRef;

namespace {

struct Spelling {
  StringRef prefix;
  Recipe recipe;
  StringRef fields;
  bool isOurs = false;

  SmallVector<StringRef> names() const { return llvm::to_vector(llvm::split(fields, ' ')); }
};

// Spellings with one prefix differ in their number of fields. A released row never changes.
// clang-format off
const Spelling spellings[] = {
    {"v4", Recipe::Gemm, "mPerBlock nPerBlock kpackPerBlock mPerWave nPerWave mnPerXdl kpack splitKFactor scheduleVersion outputSwizzle wavesPerEU gridGroupSize forceUnroll unused"},
    {"v5", Recipe::Gemm, "mPerBlock nPerBlock kPerBlock mPerWave nPerWave atomRows splitKFactor scheduleVersion prefetch wavesPerEU gridGroupSize", true},
    {"v6", Recipe::Gemm, "mPerBlock nPerBlock kPerBlock mPerWave nPerWave atomRows splitKFactor scheduleVersion prefetch wavesPerEU gridGroupSize clusterM clusterN", true},
    {"attn:v3", Recipe::Attention, "mPerBlockG0 mPerBlockG1 nPerBlockG0 kpackPerBlock mPerWave nPerWave mnPerXdl kpack splitKFactor scheduleVersion outputSwizzle wavesPerEU forceUnroll"},
    {"attn:v4", Recipe::Attention, "mPerBlockG0 valueTile nPerBlockG0 headTile mPerWave nPerWave atomRows scheduleVersion prefetch wavesPerEU", true},
    {"rows:v1", Recipe::Rows, "mPerBlock nPerBlock mPerWave nPerWave", true},
    {"v4", Recipe::Gemm, "mPerBlock nPerBlock kpackPerBlock mPerWave nPerWave mnPerXdl kpack splitKFactor scheduleVersion outputSwizzle forceUnroll unused"},
    {"v3", Recipe::Gemm, "mPerBlock nPerBlock kpackPerBlock mPerWave mnPerXdl kpack splitKFactor scheduleVersion outputSwizzle forceUnroll unused"},
    {"v2", Recipe::Gemm, "mPerBlock nPerBlock kpackPerBlock mPerWave mnPerXdl kpack splitKFactor forceUnroll unused"},
    {"v1", Recipe::Gemm, "mPerBlock nPerBlock kpackPerBlock mPerWave mnPerXdl kpack forceUnroll unused"},
    {"v3", Recipe::Gemm, "blockSize mPerBlock nPerBlock kPerBlock mPerThread nPerThread splitKFactor scheduleVersion outputSwizzle"},
    {"v2", Recipe::Gemm, "blockSize mPerBlock nPerBlock kPerBlock mPerThread nPerThread splitKFactor"},
    {"v1", Recipe::Gemm, "blockSize mPerBlock nPerBlock kPerBlock mPerThread nPerThread"},
    {"attn:v3", Recipe::Attention, "mPerBlockG0 mPerBlockG1 nPerBlockG0 kpackPerBlock mPerWave nPerWave mnPerXdl kpack splitKFactor scheduleVersion outputSwizzle forceUnroll"},
    {"attn:v2", Recipe::Attention, "mPerBlockG0 mPerBlockG1 nPerBlockG0 kpackPerBlock mPerWave mnPerXdl kpack splitKFactor scheduleVersion outputSwizzle forceUnroll"},
    {"attn:v1", Recipe::Attention, "mPerBlockG0 mPerBlockG1 nPerBlockG0 kpackPerBlock mPerWave mnPerXdl kpack forceUnroll"},
    {"gemm:v1", Recipe::Gemm, "mPerBlock nPerBlock kPerBlock kpack numCTAs numWaves matrixInstrNonkdim splitKFactor numStages wavesPerEU gridGroupSize"},
    {"attn:v1", Recipe::Attention, "mPerBlockG0 nPerBlockG0 kPerBlock kpack numCTAs numWaves matrixInstrNonkdim splitKFactor numStages wavesPerEU gridGroupSize"},
};

// Lists of name=value, in any order, from which any may be missing.
const Spelling namedSpellings[] = {
    {"gemm", Recipe::Gemm, "mPerBlock nPerBlock kPerBlock kpack numCTAs numWaves matrixInstrNonkdim splitKFactor numStages wavesPerEU gridGroupSize"},
    {"attn", Recipe::Attention, "mPerBlockG0 nPerBlockG0 nPerBlockG1 kPerBlock kpack numCTAs numWaves matrixInstrNonkdim splitKFactor numStages wavesPerEU gridGroupSize"},
};
// clang-format on

using Fields = llvm::StringMap<int64_t>;

constexpr int64_t largest = 1 << 20;

/// The Triton-based compiler has many, and adds more. None means anything here.
bool isSwitch(StringRef field) { return field.starts_with("use"); }

std::pair<int64_t, int64_t> rangeOf(StringRef field) {
  if (field == "outputSwizzle")
    return {0, 2};
  if (field == "forceUnroll")
    return {0, 1};
  if (isSwitch(field))
    return {-1, largest};
  const StringRef optional[] = {"nPerBlockG1", "matrixInstrNonkdim", "unused",
                                "wavesPerEU",  "gridGroupSize",      "prefetch",
                                "atomRows",    "valueTile",          "headTile"};
  return {llvm::is_contained(optional, field) ? 0 : 1, largest};
}

Status readField(StringRef name, StringRef number, Fields &fields) {
  auto [least, most] = rangeOf(name);
  int64_t &value = fields[name];
  if (number.trim().getAsInteger(10, value) || value < least || value > most)
    return fail(name.str(), " is '", number.str(), "', but must be from ", least, " to ", most);
  return ok();
}

/// The Triton-based compiler counts waves, and its attention has queries along m, as we do.
PerfConfig interpretTriton(Recipe recipe, const Fields &fields) {
  auto field = [&](StringRef name, int64_t fallback) {
    return fields.lookup(name) ? fields.lookup(name) : fallback;
  };
  bool isGemm = recipe == Recipe::Gemm;
  PerfConfig config{.recipe = recipe,
                    .m = field(isGemm ? "mPerBlock" : "mPerBlockG0", 64),
                    .n = field(isGemm ? "nPerBlock" : "nPerBlockG0", 64),
                    .k = isGemm ? field("kPerBlock", 64) : 0,
                    .atomRows = field("matrixInstrNonkdim", 16),
                    .splitK = field("splitKFactor", 1),
                    .schedule = getSchedule(/*isDirect=*/false, field("numStages", 2) > 1),
                    .wavesPerSimd = field("wavesPerEU", 0),
                    .gridGroup = isGemm ? field("gridGroupSize", 0) : 0};
  config.mPerWave = config.m;
  config.nPerWave = config.n;
  for (int64_t waves = field("numWaves", 4); waves > 1; waves /= 2) {
    int64_t &side = isGemm && config.nPerWave > config.mPerWave ? config.nPerWave : config.mPerWave;
    if (side % (2 * config.atomRows) == 0)
      side /= 2;
  }
  return config;
}

/// Older spellings leave some of the waves' tile to be derived.
Status deriveWaveTile(const Fields &fields, int waveSize, PerfConfig &config) {
  if (int64_t threads = fields.lookup("blockSize")) {
    int64_t waves = threads / waveSize, wavesN = 1;
    while (wavesN * wavesN < waves && waves % (2 * wavesN) == 0)
      wavesN *= 2;
    if (threads % waveSize || config.n % wavesN || config.m % (waves / wavesN))
      return fail("the tile cannot be shared out among ", threads, " threads");
    config.mPerWave = config.m / (waves / wavesN);
    config.nPerWave = config.n / wavesN;
  } else if (!config.nPerWave) {
    if (config.mPerWave > config.m)
      return fail("mPerWave is larger than the workgroup's tile");
    int64_t wavesM = std::min<int64_t>(config.m / config.mPerWave, 4);
    config.mPerWave = config.m / wavesM;
    config.nPerWave = std::max(config.n / (4 / wavesM), config.atomRows);
  }
  return ok();
}

Result<PerfConfig> interpret(Recipe recipe, const Fields &fields, int waveSize) {
  auto field = [&](StringRef name, int64_t fallback = 0) {
    return fields.contains(name) ? fields.lookup(name) : fallback;
  };
  PerfConfig config{.recipe = recipe,
                    .m = field("mPerBlock", field("mPerBlockG0")),
                    .n = field("nPerBlock", field("nPerBlockG0")),
                    .k = field("kPerBlock", field("kpackPerBlock") * field("kpack")),
                    .mPerWave = field("mPerWave"),
                    .nPerWave = field("nPerWave"),
                    .atomRows = field("atomRows", field("mnPerXdl")),
                    .splitK = field("splitKFactor", 1),
                    .schedule = findSchedule(field("scheduleVersion", 1)),
                    .prefetch = field("prefetch"),
                    .wavesPerSimd = field("wavesPerEU"),
                    .gridGroup = field("gridGroupSize"),
                    .valueTile = field("valueTile"),
                    .clusterM = field("clusterM", 1),
                    .clusterN = field("clusterN", 1)};
  if (Status derived = deriveWaveTile(fields, waveSize, config); !derived)
    return derived.failure();
  auto canName = [&](const LoopSchedule &row) {
    return !row.isOurs || fields.contains("prefetch");
  };
  if (!config.schedule || !canName(*config.schedule))
    return fail("scheduleVersion is ", field("scheduleVersion"), ", but must be from 1 to ",
                llvm::count_if(allSchedules(), canName));
  if (recipe == Recipe::Attention) {
    if (field("mPerBlockG1") % config.m || config.m % field("kpack", 1))
      return fail("mPerBlockG1 must be a multiple of mPerBlockG0, and that a multiple of kpack");
    std::swap(config.m, config.n);
    std::swap(config.mPerWave, config.nPerWave);
    config.k = field("headTile");
  }
  if (config.k > largest)
    return fail("kpackPerBlock times kpack is ", config.k, ", but must be at most ", largest);
  return config;
}

Result<PerfConfig> parseNamed(const Spelling &spelling, StringRef list) {
  Fields fields;
  for (StringRef entry : llvm::split(list, ',')) {
    StringRef name = entry.split('=').first.trim();
    if (!isSwitch(name) && !llvm::is_contained(spelling.names(), name))
      return fail("'", name.str(), "' is not a field of ", spelling.prefix.str());
    if (fields.contains(name))
      return fail(name.str(), " is given twice");
    ROCMLIR_TRY(readField(name, entry.split('=').second, fields));
  }
  return interpretTriton(spelling.recipe, fields);
}

Result<PerfConfig> parse(StringRef text, int waveSize) {
  auto [prefix, list] = text.contains(':') ? text.rsplit(':') : std::pair(StringRef("v1"), text);
  for (const Spelling &spelling : namedSpellings)
    if (spelling.prefix == prefix)
      return parseNamed(spelling, list);
  SmallVector<StringRef> numbers = llvm::to_vector(llvm::split(list, ','));
  std::vector<std::string> counts;
  for (const Spelling &spelling : spellings) {
    if (spelling.prefix != prefix)
      continue;
    SmallVector<StringRef> names = spelling.names();
    counts.push_back(std::to_string(names.size()));
    if (names.size() != numbers.size())
      continue;
    Fields fields;
    for (auto [name, number] : llvm::zip(names, numbers))
      ROCMLIR_TRY(readField(name, number, fields));
    if (fields.contains("numWaves"))
      return interpretTriton(spelling.recipe, fields);
    return interpret(spelling.recipe, fields, waveSize);
  }
  if (counts.empty())
    return fail("unknown version '", prefix.str(),
                "'; this release reads v1 to v6, attn:v1 to attn:v4 and rows:v1, and gemm, attn "
                "and gemm:v1");
  return fail("it has ", numbers.size(), " fields, but ", prefix.str(), " needs ",
              llvm::join(counts, " or "));
}

std::string write(const Spelling &spelling, const PerfConfig &config) {
  bool isAttention = config.recipe == Recipe::Attention;
  int64_t kpack = (isAttention ? config.n : config.k) % 8 == 0 ? 8 : 1;
  const Fields fields{{"mPerBlock", config.m},
                      {"nPerBlock", config.n},
                      {"kPerBlock", config.k},
                      {"mPerBlockG0", config.n},
                      {"mPerBlockG1", config.n},
                      {"nPerBlockG0", config.m},
                      {"headTile", config.k},
                      {"valueTile", config.valueTile},
                      {"kpackPerBlock", isAttention ? 4 : config.k / kpack},
                      {"kpack", kpack},
                      {"mPerWave", isAttention ? config.nPerWave : config.mPerWave},
                      {"nPerWave", isAttention ? config.mPerWave : config.nPerWave},
                      {"mnPerXdl", config.atomRows},
                      {"atomRows", config.atomRows},
                      {"splitKFactor", config.splitK},
                      {"scheduleVersion", config.schedule->version},
                      {"prefetch", config.prefetch},
                      {"outputSwizzle", 2},
                      {"wavesPerEU", config.wavesPerSimd},
                      {"gridGroupSize", config.gridGroup},
                      {"clusterM", config.clusterM},
                      {"clusterN", config.clusterN},
                      {"forceUnroll", 1},
                      {"unused", 1}};
  auto numbers = llvm::map_to_vector(
      spelling.names(), [&](StringRef name) { return std::to_string(fields.lookup(name)); });
  return spelling.prefix.str() + ":" + llvm::join(numbers, ",");
}

} // namespace

Result<PerfConfig> rocmlir::parsePerfConfig(StringRef text, int waveSize) {
  Result<PerfConfig> config = parse(text.trim(), waveSize);
  return config ? config : fail("bad perf_config '", text.str(), "': ", config.message());
}

bool rocmlir::isOwnSpelling(StringRef text) {
  StringRef prefix = text.trim().rsplit(':').first;
  return llvm::any_of(spellings, [&](const Spelling &spelling) {
    return spelling.isOurs && spelling.prefix == prefix;
  });
}

std::string rocmlir::spell(const PerfConfig &config) {
  bool isOurs = !config.atomRows || config.schedule->isOurs || config.prefetch ||
                config.valueTile || (config.recipe == Recipe::Attention && config.k);
  const Spelling *first = llvm::find_if(
      spellings, [&](const Spelling &spelling) { return spelling.recipe == config.recipe; });
  if (config.clusterSize() > 1)
    return write(first[2], config);
  return write(first[isOurs && config.recipe != Recipe::Rows], config);
}
