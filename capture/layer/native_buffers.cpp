#include "capture/layer/native_buffers.hpp"

#include <cstdlib>

#include "support/format.hpp"

namespace urr::capture {
namespace {

bool is_xpti_on() {
  const char* value = std::getenv("XPTI_TRACE_ENABLE");
  return value != nullptr && std::string_view(value) != "0";
}

}  // namespace

NativeBuffers::NativeBuffers(Journal& journal) : journal_(&journal), is_traced_(is_xpti_on()) {}

void NativeBuffers::add(Handle mem) {
  if (is_traced_) new_.insert(mem);
}

void NativeBuffers::refuse(CallId call) {
  journal_->problem(
      fb::Severity::unreplayable, call,
      format("urMemGetNativeHandle: {}", info(Function::urQueueGetNativeHandle).reason));
}

void NativeBuffers::hand_out(Call& call) {
  const Handle mem = call.given.get(Field::hMem);
  if (!is_traced_ || call.given.get(Field::hDevice) != 0) return refuse(call.place());
  if (new_.erase(mem) != 0) return;
  doubts_.try_emplace(mem, call.place());
  has_doubts_ = true;
}

void NativeBuffers::settle(const Call& call) {
  if (call.function == Function::urMemRelease) {
    doubts_.erase(call.given.get(Field::hMem));
  } else {
    look_for_uses(call.record());
  }
  has_doubts_ = !doubts_.empty();
}

void NativeBuffers::look_for_uses(const Record& record) {
  for (const FieldInfo& field : record.table().fields) {
    if (field.type.kind == Kind::structure) {
      for (const Record& child : record.children(field.name)) look_for_uses(child);
    } else if (field.type.kind == Kind::handle && field.is_inline()) {
      if (const auto doubt = doubts_.extract(record.get(field.name))) refuse(doubt.mapped());
    }
  }
}

}  // namespace urr::capture
