// NumPy files: read, converted to every element type, written and read again.

#include "rocmlir/Runtime/Npy.h"
#include "Fuzz.h"

bool rocmlir::fuzz::tryInput(std::string_view input) {
  Result<NpyArray> array = parseNpy(input);
  if (!isAccepted(array))
    return false;
  for (const ElementType &type : ElementType::all()) {
    Result<std::string> data = convertElements(*array, type);
    if (!isAccepted(data))
      continue;
    require(std::ssize(*data) == type.countBytes(countElements(array->shape)),
            "converted data fills its shape");
    Result<NpyArray> again = parseNpy(formatNpy(type, array->shape, *data));
    require(again && again->shape == array->shape && (again->type != &type || again->data == *data),
            "an array reads as it was written");
  }
  return true;
}
