// What the back end can write.

#pragma once

namespace rocmlir {

enum class BinaryFormat { Binary, Assembly, LLVMIR };

} // namespace rocmlir
