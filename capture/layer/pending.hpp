#pragma once

#include <algorithm>
#include <ranges>
#include <span>
#include <vector>

#include "support/ids.hpp"

namespace urr::capture {

/// One queue's unfinished commands, by their `call`. They mostly come at the back and go at the
/// front, which costs no allocation here. Any change may move them.
template <typename Command>
class Pending {
 public:
  bool empty() const { return size_ == 0; }
  std::size_t size() const { return size_; }
  Command& back() { return items_.back().command; }
  /// Oldest first.
  auto all(CallId from = CallId::none) {
    return std::span(first_from(from), items_.end()) | std::views::filter(&Item::is_live) |
           std::views::transform(&Item::command);
  }
  Command* find(CallId call) {
    const auto at = first_from(call);
    return at != items_.end() && at->command.call == call && at->is_live ? &at->command : nullptr;
  }

  void add(Command&& command) {
    const bool is_last = empty() || back().call < command.call;
    items_.emplace(is_last ? items_.end() : first_from(command.call), std::move(command));
    ++size_;
  }
  /// Moves out the commands from one call to another, both included.
  void take(CallId from, CallId to, std::vector<Command>& into) {
    const auto begin = first_from(from);
    const auto end = first_from(CallId{number(to) + 1});
    if (into.empty()) into.reserve(end - begin);
    for (auto at = begin; at != end; ++at) {
      if (!std::exchange(at->is_live, false)) continue;
      into.push_back(std::move(at->command));
      --size_;
    }
    while (!items_.empty() && !items_.back().is_live) items_.pop_back();
    if (items_.size() > 2 * size_ || items_.empty()) {
      std::erase_if(items_, [](const Item& item) { return !item.is_live; });
      first_ = 0;
    }
    while (first_ < items_.size() && !items_[first_].is_live) ++first_;
  }

 private:
  struct Item {
    explicit Item(Command&& given) : command(std::move(given)) {}
    /// It keeps its `call` when it has been moved out.
    Command command;
    bool is_live = true;
  };

  std::vector<Item>::iterator first_from(CallId call) {
    return std::ranges::lower_bound(items_.begin() + first_, items_.end(), call, {},
                                    [](const Item& item) { return item.command.call; });
  }

  /// The last is live, and none before `first_` is.
  std::vector<Item> items_;
  std::size_t first_ = 0;
  std::size_t size_ = 0;
};

}  // namespace urr::capture
