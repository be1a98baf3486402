#pragma once

#include "adapters/core/answer.hpp"

namespace urr::adapters {

/// For backend::Device::describe. Each function gives the answer, and returns true for having one.
class Reply {
 public:
  explicit Reply(const Answer& answer) : answer_(&answer) {}

  template <class T>
  bool give(const T& value) const {
    answer_->set<T>(value);
    return true;
  }
  bool u32(std::uint32_t value) const { return give(value); }
  bool u64(std::uint64_t value) const { return give(value); }
  bool truth(bool value) const { return give(ur_bool_t{value}); }
  bool text(const std::string& value) const {
    answer_->text(value);
    return true;
  }

 private:
  const Answer* answer_;
};

}  // namespace urr::adapters
