// A value or a message for the user. Unlike llvm::Expected it needs no LLVM and never aborts when
// it is dropped unread.

#pragma once

#include <sstream>
#include <string>
#include <utility>
#include <variant>

namespace rocmlir {

struct Failure {
  std::string message;
};

/// `return fail("the tile needs ", bytes, " bytes");`
template <typename... Parts>
Failure fail(const Parts &...parts) {
  std::ostringstream text;
  (text << ... << parts);
  return {text.str()};
}

template <typename T>
class [[nodiscard]] Result {
public:
  Result(T value) : state(std::move(value)) {}
  Result(Failure failure) : state(std::move(failure)) {}

  explicit operator bool() const { return state.index() == 0; }
  T &operator*() { return std::get<0>(state); }
  const T &operator*() const { return std::get<0>(state); }
  T *operator->() { return &**this; }
  const T *operator->() const { return &**this; }
  const Failure &failure() const { return std::get<1>(state); }
  const std::string &message() const { return failure().message; }

private:
  std::variant<T, Failure> state;
};

using Status = Result<std::monostate>;
inline Status ok() { return std::monostate{}; }

} // namespace rocmlir
