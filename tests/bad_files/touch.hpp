#pragma once

#include <functional>

#include "schema/decoder.hpp"

namespace urr::tests {

/// Every handle stands for itself, and every payload is zeros.
struct AnyResolver final : schema::Resolver {
  Handle resolve(schema::HandleType /*type*/, Handle recorded) override { return recorded; }
  std::vector<std::byte> payload(schema::Extents extents) override {
    return std::vector<std::byte>(extents.empty() ? 0 : extents.front().size % 4096);
  }
};

/// Reads each input that a call's or a struct's pointers lead to, and clears each output, as a
/// driver would: by the counts, the tags and the stypes that it finds there. Calls `use` for each
/// handle that is not null. Returns false if a list that has a count is null.
bool touch_arguments(const schema::Native& arguments, const std::function<void(Handle)>& use);

}  // namespace urr::tests
