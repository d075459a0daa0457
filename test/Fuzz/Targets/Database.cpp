// The tuning database, in any text encoding: read, searched, added to and read again. The same
// bytes are also read as a list of problems.

#include "rocmlir/Driver/Database.h"
#include "Fuzz.h"
#include "rocmlir/Support/Text.h"

#include <cmath>

bool rocmlir::fuzz::tryInput(std::string_view input) {
  std::string path = writeScratchFile(input);
  isAccepted(readProblemLines(path));
  Result<TuningDatabase> database = TuningDatabase::read(path);
  if (!isAccepted(database))
    return false;
  for (llvm::StringRef line : llvm::split(input, '\n'))
    if (Result<TuningKey> key = TuningKey::parse(line); isAccepted(key)) {
      require(std::isfinite(key->flops()), "a problem's work is a number");
      for (const TuningRecord *record : database->find(*key))
        require(record->key.chip() == key->chip(), "a row that is found is for the chip");
    }

  TuningRecord added{.key = {"gfx942", 304, 8, "-t f16 -m 64 -n 64 -k 64"}, .perfConfig = "v5:1"};
  size_t earlier = database->find(added.key).size();
  require(bool(TuningDatabase::append(path, {added})), "a database that reads can be added to");
  database = TuningDatabase::read(path);
  require(database && database->find(added.key).size() == earlier + 1,
          "adding a row keeps the others");
  return true;
}
