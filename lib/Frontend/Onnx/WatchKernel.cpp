#include "WatchKernel.h"

#include "rocmlir/Runtime/Package.h"

#include "llvm/Support/FormatVariadic.h"

using namespace rocmlir;
using namespace rocmlir::model;

namespace {

constexpr int64_t threads = 256;

/// Reads element %i of %source{0} into %value. All eight loads are in flight at once.
std::string writeLoad(size_t entry) {
  std::string text = llvm::formatv(R"(
      %signed = arith.cmpi slt, %format{0}, %none : i32
      %size = math.absi %format{0} : i32
      %width = arith.index_cast %size : i32 to index
      %last = arith.subi %width, %one : index
      %first = arith.muli %i, %width : index
      %bits0 = arith.constant 0 : i64)",
                                   entry);
  for (int byte = 0; byte < 8; ++byte)
    text += llvm::formatv(R"(
      %number{1} = arith.constant {1} : index
      %within{1} = arith.minui %number{1}, %last : index
      %place{1} = arith.addi %first, %within{1} : index
      %byte{1} = memref.load %source{0}[%place{1}] : memref<0xi8>
      %wide{1} = arith.extui %byte{1} : i8 to i64
      %shift{1} = arith.constant {3} : i64
      %moved{1} = arith.shli %wide{1}, %shift{1} : i64
      %bits{2} = arith.ori %bits{1}, %moved{1} : i64)",
                          entry, byte, byte + 1, 8 * byte);
  return text + R"(
      %bytes = arith.extui %size : i32 to i64
      %spareBytes = arith.subi %shift1, %bytes : i64
      %spare = arith.muli %spareBytes, %shift1 : i64
      %top = arith.shli %bits8, %spare : i64
      %withSign = arith.shrsi %top, %spare : i64
      %withoutSign = arith.shrui %top, %spare : i64
      %value = arith.select %signed, %withSign, %withoutSign : i64)";
}

std::string writeCheck(const Watched &watched, const std::string &faults) {
  return llvm::formatv(R"(
      %least = arith.constant {0} : i64
      %most = arith.constant {1} : i64
      %lowest = arith.select %signed, %least, %bits0 : i64
      %bound = arith.maxsi %lowest, %least : i64
      %low = arith.cmpi slt, %value, %bound : i64
      %high = arith.cmpi sgt, %value, %most : i64
      %wrong = arith.ori %low, %high : i1
      scf.if %wrong {{
        %flag = arith.constant {2} : index
        %second = arith.addi %flag, %one : index
        %third = arith.addi %second, %one : index
        %position = arith.index_cast %i : index to i64
        %set = arith.constant 1 : i64
        memref.store %position, %faults[%second] : {3}
        memref.store %value, %faults[%third] : {3}
        memref.store %set, %faults[%flag] : {3}
      })",
                       watched.least, watched.most, watched.check * Watches::faultWords, faults);
}

} // namespace

std::string model::writeWatchKernel(const std::string &name, const std::string &arch,
                                    const std::vector<Watched> &entries) {
  // The types claim no elements, since the counts come at run time.
  std::string faults = "memref<0xi64>", buffers, scalars, symbols, body;
  for (auto [entry, watched] : llvm::enumerate(entries)) {
    buffers += llvm::formatv(", %source{}: memref<0xi8>", entry);
    scalars += llvm::formatv(", %count{0}: i32, %format{0}: i32", entry);
    symbols += llvm::formatv(", count{0}, format{0}", entry);
    body += llvm::formatv(R"(
    %end{0} = arith.index_cast %count{0} : i32 to index
    %inside{0} = arith.cmpi ult, %i, %end{0} : index
    scf.if %inside{0} {{)",
                          entry)
                .str() +
            writeLoad(entry) + writeCheck(watched, faults);
    if (int bits = watched.converted ? watched.converted->bits : 0) {
      buffers += llvm::formatv(", %converted{}: memref<0xi{}>", entry, bits);
      if (bits < 64)
        body += llvm::formatv("\n      %narrow = arith.trunci %value : i64 to i{}", bits);
      body += llvm::formatv("\n      memref.store %{}, %converted{}[%i] : memref<0xi{}>",
                            bits < 64 ? "narrow" : "value", entry, bits);
    }
    body += "\n    }";
  }
  return llvm::formatv(R"(module {{
  func.func @{0}(%faults: {1}{2}, %longest: i32{3})
      attributes {{rock.kernel, rock.arch = "{4}", block_size = {5} : i32,
                  grid_size = affine_map<()[longest{6}] -> (longest ceildiv {5})>} {{
    %none = arith.constant 0 : i32
    %one = arith.constant 1 : index
    %threads = arith.constant {5} : index
    %workgroup = rock.workgroup_id : index
    %thread = rock.workitem_id : index
    %start = arith.muli %workgroup, %threads : index
    %i = arith.addi %start, %thread : index{7}
    return
  }
}
)",
                       name, faults, buffers, scalars, arch, threads, symbols, body);
}
