// Changes one field of an ONNX model, through its schema.

#include "Fuzz.h"
#include "Mutation.h"

#include <onnx/onnx_pb.h>

#include <array>
#include <cmath>

using namespace rocmlir;
using google::protobuf::FieldDescriptor;
using google::protobuf::Message;

namespace {

/// One element of a field; `index` is -1 unless the field is repeated.
struct Place {
  Message *message;
  const FieldDescriptor *field;
  int index;
};

void listPlaces(Message &message, std::vector<Place> &places) {
  const auto *fields = message.GetReflection();
  std::vector<const FieldDescriptor *> present;
  fields->ListFields(message, &present);
  for (const FieldDescriptor *field : present) {
    bool isList = field->is_repeated();
    for (int i = isList ? 0 : -1; i < (isList ? fields->FieldSize(message, field) : 0); ++i) {
      places.push_back({&message, field, i});
      if (field->message_type())
        listPlaces(isList ? *fields->MutableRepeatedMessage(&message, field, i)
                          : *fields->MutableMessage(&message, field),
                   places);
    }
  }
}

std::string getText(Place place) {
  const auto *fields = place.message->GetReflection();
  return place.index < 0 ? fields->GetString(*place.message, place.field)
                         : fields->GetRepeatedString(*place.message, place.field, place.index);
}

/// Tensors get other numbers, and names become other names of the model.
std::string mutateText(Place place, const std::vector<Place> &places, fuzz::Dice &dice) {
  std::string text = getText(place);
  if (place.field->name() == "raw_data" && text.size() >= 8 && !dice.oneIn(4)) {
    int64_t number = dice.edgeNumber();
    std::memcpy(&text[dice.below(text.size() / 8) * 8], &number, 8);
    return text;
  }
  if (dice.oneIn(2))
    return getText(dice.pick(
        llvm::filter_to_vector(places, [&](Place other) { return other.field == place.field; })));
  size_t size = text.size();
  text.resize(size + 32);
  text.resize(LLVMFuzzerMutate(text.data(), size, text.size()));
  return text;
}

void mutate(onnx::ModelProto &model, fuzz::Dice &dice) {
  std::vector<Place> places;
  listPlaces(model, places);
  Place place = dice.pick(places);
  auto [message, field, index] = place;
  const auto *fields = message->GetReflection();
  bool isList = index >= 0, grows = isList && dice.oneIn(5);
  if (isList && dice.oneIn(5)) {
    fields->SwapElements(message, field, index, fields->FieldSize(*message, field) - 1);
    return fields->RemoveLast(message, field);
  }
#define SET(Kind, value)                                                                           \
  (grows    ? fields->Add##Kind(message, field, value)                                             \
   : isList ? fields->SetRepeated##Kind(message, field, index, value)                              \
            : fields->Set##Kind(message, field, value))
  switch (field->cpp_type()) {
  case FieldDescriptor::CPPTYPE_INT32:
    return SET(Int32, int32_t(dice.below(18)));
  case FieldDescriptor::CPPTYPE_INT64:
    return SET(Int64, dice.edgeNumber());
  case FieldDescriptor::CPPTYPE_FLOAT:
    return SET(Float, dice.pick(std::array{0.f, -1.f, 0.5f, 1e-40f, 3e38f, -INFINITY, NAN}));
  case FieldDescriptor::CPPTYPE_STRING:
    return SET(String, mutateText(place, places, dice));
  case FieldDescriptor::CPPTYPE_MESSAGE:
    if (isList)
      return fields->AddMessage(message, field)
          ->CopyFrom(fields->GetRepeatedMessage(*message, field, index));
    [[fallthrough]];
  default:
    fields->ClearField(message, field);
  }
}

} // namespace

extern "C" size_t LLVMFuzzerCustomMutator(char *data, size_t size, size_t capacity, unsigned seed) {
  fuzz::Dice dice(seed);
  google::protobuf::SetLogHandler(nullptr);
  onnx::ModelProto model;
  if (dice.oneIn(8) || !model.ParseFromArray(data, int(size)) || !model.has_graph())
    return LLVMFuzzerMutate(data, size, capacity);
  mutate(model, dice);
  return fuzz::deliver(model.SerializeAsString(), data, size, capacity);
}
