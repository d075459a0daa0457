// The rock dialect and the base classes of its ops and attributes.

#ifndef ROCK_BASE_TD
#define ROCK_BASE_TD

include "mlir/IR/AttrTypeBase.td"
include "mlir/IR/OpBase.td"

def Rock_Dialect : Dialect {
  let name = "rock";
  let summary = "Matrix products, convolutions, attention and the views around them";
  let cppNamespace = "::mlir::rock";
  let useDefaultAttributePrinterParser = 1;
  let extraClassDeclaration = [{
    /// Explains why ops of related compilers, such as rock.store, are not accepted.
    std::optional<ParseOpHook> getParseOperationHook(StringRef opName) const override;

  private:
    void registerAttributes();
    void registerGraphOps();
    void registerGridwiseOps();
    void registerTileOps();
    void registerThreadOps();

  public:
  }];
}

class Rock_Op<string mnemonic, list<Trait> traits = []> : Op<Rock_Dialect, mnemonic, traits>;

class Rock_Attr<string name, string attrMnemonic, list<Trait> traits = []>
    : AttrDef<Rock_Dialect, name, traits> {
  let mnemonic = attrMnemonic;
}

#endif // ROCK_BASE_TD
