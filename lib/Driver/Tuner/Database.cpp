#include "rocmlir/Driver/Database.h"

#include "rocmlir/Core/PerfConfig.h"
#include "rocmlir/Support/Files.h"
#include "rocmlir/Support/Text.h"
#include "rocmlir/Support/Try.h"

#include "llvm/ADT/ScopeExit.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/FormatVariadic.h"

#include <cmath>
#include <cstring>
#include <ctime>
#include <fcntl.h>
#include <map>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

using namespace rocmlir;
using llvm::ArrayRef;
using llvm::SmallVector;
using llvm::StringRef;

namespace {

constexpr int formatVersion = 1;
constexpr llvm::StringLiteral kind = "tuning database";
constexpr llvm::StringLiteral header =
    "# arch\tnumCUs\tnumChiplets\ttestVector\tperfConfig\tTFlops\t"
    "tuningSpace\tcommitId\ttimestamp\tdurationSec\ttiming\n";

using Flags = std::map<StringRef, StringRef>;

/// A problem's flags without those that older keys leave out, so that equal problems compare equal.
Flags significantFlags(StringRef problem) {
  SmallVector<StringRef> words;
  // Text from a web page may have no-break spaces.
  llvm::SplitString(problem, words, " =\xC2\xA0");
  Flags flags;
  StringRef name;
  for (StringRef word : words) {
    if (word.starts_with("-"))
      flags[name = word.ltrim('-')] = "true";
    else
      flags[name] = word;
  }
  if (auto window = flags.extract("sliding_window_look_back"))
    flags["sliding_window_size"] = window.mapped();
  // Our key of a GEMM does not say how its result is stored.
  if (flags.contains("k") && !flags.contains("gemmO"))
    flags.erase("transO");
  // rocMLIR's lists of convolutions keep `-m conv -t 1` from MIOpen's driver.
  if (flags.contains("F"))
    for (StringRef fromDriver : {"m", "t"})
      flags.erase(fromDriver);
  const StringRef onlyInScripts[] = {"with-attn-scale", "with-attn-bias", "transBias", "operation"};
  const StringRef oneByDefault[] = {"g", "split_kv", "num_heads_q", "num_heads_kv"};
  StringRef type = flags["t"];
  std::erase_if(flags, [&](const auto &flag) {
    auto [key, value] = flag;
    return llvm::is_contained(onlyInScripts, key) ||
           (value == "1" && llvm::is_contained(oneByDefault, key)) ||
           (key == "out_datatype" && value == type) ||
           (value == "false" && key != "fusible_split_k");
  });
  return flags;
}

size_t hashFlags(const Flags &flags) { return llvm::hash_combine_range(flags); }

SmallVector<StringRef> splitCells(StringRef line) {
  return llvm::map_to_vector(llvm::split(line, '\t'), [](StringRef cell) {
    // Spreadsheets quote the cells that hold commas.
    return cell.trim().trim('"');
  });
}

/// A data frame writes 304 as 304.0 if another row leaves that cell empty.
bool readCount(StringRef cell, int64_t &count) {
  cell.consume_back(".0");
  return cell.empty() || !cell.getAsInteger(10, count);
}

/// The forms differ in how many numbers stand between the arch and the problem.
Result<TuningKey> takeKey(ArrayRef<StringRef> &cells) {
  constexpr const char *expected = "expected an arch and a problem, separated by tabs";
  if (cells.size() == 1)
    return fail(expected, ", but the line has no tab; a title or comment starts with '#'");
  TuningKey key{cells.consume_front().str()};
  for (int64_t *count : {&key.computeUnits, &key.chiplets})
    if (!cells.empty() && readCount(cells.front(), *count))
      cells.consume_front();
  if (key.arch.empty() || cells.empty())
    return fail(expected);
  if (!cells.front().contains('-'))
    return fail(expected, ", but '", cells.front().take_front(40).str(),
                "' stands where the problem's flags belong");
  key.problem = cells.consume_front();
  return key;
}

/// Of the cells after the key.
enum Column { Config, Teraflops, Space, Commit, Timestamp, Seconds, Timing };

Result<TuningRecord> parseRecord(ArrayRef<StringRef> cells, StringRef headerSpace) {
  Result<TuningKey> key = takeKey(cells);
  ROCMLIR_TRY(key);
  if (cells.empty())
    return fail("expected a perf_config after the problem");
  auto cell = [&](size_t index) { return index < cells.size() ? cells[index] : ""; };
  TuningRecord record{.key = *key,
                      .perfConfig = cell(Config).str(),
                      .space = (cell(Space).empty() ? headerSpace : cell(Space)).str(),
                      .isMeasured = cell(Timing) != "estimated"};
  cell(Teraflops).getAsDouble(record.teraflops);
  cell(Seconds).getAsDouble(record.tuningSeconds);
  return record;
}

/// For a last row without a line end. An editor may have saved it so, but then it is whole. One of
/// our own that had lost its last cell would pass for a measurement.
bool isCut(ArrayRef<StringRef> cells, bool followsOurHeader) {
  (void)takeKey(cells);
  if (cells.size() == 1)
    return cells[Config] != "None" && !parsePerfConfig(cells[Config]) &&
           !cells[Config].starts_with("gemm:");
  return followsOurHeader && cells.size() > Space &&
         (cells.size() <= Timing || (cells[Timing] != "measured" && cells[Timing] != "estimated"));
}

Result<std::vector<TuningRecord>> parseRecords(StringRef text, const std::string &path) {
  std::vector<TuningRecord> records;
  StringRef headerSpace;
  bool followsOurHeader = false;
  int number = 0;
  for (StringRef line : llvm::split(text, '\n')) {
    ++number;
    // A crash leaves runs of these, and a file that is written again with them may pass for binary.
    if (line.contains('\0'))
      return fail(path, ":", number, ": the file is damaged: this line holds a zero byte");
    bool isLast = line.end() == text.end();
    ROCMLIR_TRY(checkVersionLine(line, StringRef(kind), formatVersion, path));
    SmallVector<StringRef> cells = splitCells(line.trim());
    if (cells.front().ltrim("# ") == "arch" && cells.size() > 1) {
      headerSpace = line.split("perfConfig (").second.split(')').first;
      followsOurHeader = cells.back() == "timing";
      continue;
    }
    if (llvm::all_of(cells, std::mem_fn(&StringRef::empty)) || cells.front().starts_with("#"))
      continue;
    std::string place = path + ":" + std::to_string(number);
    Result<TuningRecord> record = parseRecord(cells, headerSpace);
    if (!record)
      return fail(place, ": ", record.message(), isLast ? "; the file may be cut short" : "");
    if (isLast && isCut(cells, followsOurHeader))
      return fail(place, ": the file is cut short inside this row; complete or delete the row");
    record->place = place;
    // rocMLIR's scripts write this for a problem on which every candidate failed.
    if (record->perfConfig != "None" && !record->perfConfig.empty())
      records.push_back(std::move(*record));
  }
  return records;
}

std::string formatRecord(const TuningRecord &record) {
  std::time_t now = std::time(nullptr);
  std::tm parts{};
  char timestamp[32];
  std::strftime(timestamp, sizeof timestamp, "%FT%TZ", gmtime_r(&now, &parts));
  const TuningKey &key = record.key;
  return llvm::formatv("{}\t{}\t{}\t{}\t{}\t{:F3}\t{}\t{}\t{}\t{:F1}\t{}\n", key.arch,
                       key.computeUnits, key.chiplets, key.problem, record.perfConfig,
                       record.teraflops, record.space, ROCMLIR_VERSION, timestamp,
                       record.tuningSeconds, record.isMeasured ? "measured" : "estimated");
}

/// A descriptor that holds the lock. Writers replace the file, so one that had to wait may find
/// that it has locked a predecessor, and tries again.
Result<int> lockFile(const std::string &path) {
  while (true) {
    int file = open(path.c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    struct stat held{}, current{};
    int error = file < 0 || flock(file, LOCK_EX) || fstat(file, &held) ? errno : 0;
    if (!error && !stat(path.c_str(), &current) && held.st_ino == current.st_ino)
      return file;
    if (file >= 0)
      close(file);
    if (error && error != EINTR)
      return fail("cannot write '", path, "': ", std::strerror(error));
  }
}

} // namespace

Result<TuningKey> TuningKey::parse(StringRef text) {
  SmallVector<StringRef> cells = splitCells(text);
  ArrayRef<StringRef> rest = cells;
  return takeKey(rest);
}

StringRef TuningKey::chip() const {
  for (StringRef part : llvm::split(arch, ':'))
    if (part.starts_with("gfx") || part.starts_with("sm_"))
      return part;
  return arch;
}

double TuningKey::flops() const {
  Flags flags = significantFlags(problem);
  auto size = [&](StringRef name, double fallback = 0) {
    int64_t value = 0;
    return flags[name].getAsInteger(10, value) ? fallback : double(value);
  };
  if (flags.contains("F")) {
    // The outputs along one axis, times the taps of each.
    auto along = [&](StringRef input, StringRef window, StringRef low, StringRef high,
                     StringRef stride, StringRef dilation) {
      double padded = size(input, 1) + size(low) + size(high, size(low)), taps = size(window, 1);
      return (std::floor((padded - 1 - (taps - 1) * size(dilation, 1)) / size(stride, 1)) + 1) *
             taps;
    };
    return 2 * size("n") * size("c") * size("k") / size("g", 1) *
           along("H", "y", "p", "padding_h_r", "u", "l") *
           along("W", "x", "q", "padding_w_r", "v", "j") *
           along("in_d", "fil_d", "padding_d", "padding_d_r", "conv_stride_d", "dilation_d");
  }
  double pairs = size("num_heads_q", 1) * size("seq_len_q") * size("seq_len_k") /
                 (flags.contains("causal") ? 2 : 1);
  return 2 * size("g", 1) *
         (size("m") * size("n") * (size("k") + size("gemmO")) +
          pairs * (size("head_dim_qk") + size("head_dim_v")));
}

Result<TuningDatabase> TuningDatabase::read(const std::string &path) {
  Result<std::string> text = readTextFile(path);
  ROCMLIR_TRY(text);
  Result<std::vector<TuningRecord>> records = parseRecords(*text, path);
  if (!records)
    return records.failure();
  TuningDatabase database;
  database.records = std::move(*records);
  for (auto [place, record] : llvm::enumerate(database.records))
    database.index.emplace(hashFlags(significantFlags(record.key.problem)), place);
  return database;
}

Status TuningDatabase::append(const std::string &path, const std::vector<TuningRecord> &records) {
  Result<int> lock = lockFile(path);
  ROCMLIR_TRY(lock);
  llvm::scope_exit unlock([&] { close(*lock); });
  Result<std::string> text = readTextFile(path);
  ROCMLIR_TRY(text);
  ROCMLIR_TRY(parseRecords(*text, path));
  if (records.empty())
    return ok();
  if (!text->empty() && !text->ends_with('\n'))
    *text += '\n';
  size_t lastHeader = text->rfind("# arch\t");
  if (lastHeader == std::string::npos || !StringRef(*text).substr(lastHeader).starts_with(header))
    *text += llvm::formatv("# rocmlir {} {}\n{}", kind, formatVersion, header);
  for (const TuningRecord &record : records)
    *text += formatRecord(record);
  return writeFile(path, *text);
}

std::vector<const TuningRecord *> TuningDatabase::find(const TuningKey &key) const {
  Flags flags = significantFlags(key.problem);
  auto agrees = [](int64_t stated, int64_t wanted) { return !stated || stated == wanted; };
  std::vector<const TuningRecord *> found;
  for (auto [hash, place] : llvm::make_range(index.equal_range(hashFlags(flags))))
    if (const TuningRecord &record = records[place];
        record.key.chip() == key.chip() && agrees(record.key.computeUnits, key.computeUnits) &&
        agrees(record.key.chiplets, key.chiplets) && significantFlags(record.key.problem) == flags)
      found.push_back(&record);
  llvm::sort(found, [](const TuningRecord *a, const TuningRecord *b) {
    return std::tie(a->isMeasured, a->key.computeUnits, a->key.chiplets, a) >
           std::tie(b->isMeasured, b->key.computeUnits, b->key.chiplets, b);
  });
  return found;
}
