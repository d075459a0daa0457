// The i32 attribute causalWindow of both attention ops. It is no property of theirs, because
// bytecode that was written without a property cannot be read with it.

#ifndef ROCK_CAUSAL_WINDOW_TD
#define ROCK_CAUSAL_WINDOW_TD

def Rock_CausalWindow {
  code accessors = [{
    static constexpr ::llvm::StringLiteral causalWindowName = "causalWindow";
    /// With causalQueries, a key's index plus both lengths must fit i32.
    static constexpr int64_t longestWithCausalQueries = int64_t(1) << 27;
    /// How many keys a query sees at most, its last one included; 0 for no limit.
    int64_t getCausalWindow() {
      auto size = (*this)->getAttrOfType<::mlir::IntegerAttr>(causalWindowName);
      return size && size.getType().isSignlessInteger(32) ? size.getInt() : 0;
    }
    void setCausalWindow(int32_t size) {
      (*this)->setAttr(causalWindowName, ::mlir::IntegerAttr::get(
          ::mlir::IntegerType::get(getContext(), 32), size));
    }
  }];
}

#endif // ROCK_CAUSAL_WINDOW_TD
