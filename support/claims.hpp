#pragma once

#include <map>

#include "support/ids.hpp"
#include "support/ranges.hpp"

namespace urr {

/// Which unfinished command will write each host address last.
class Claims {
 public:
  /// Takes the ranges over from any earlier command.
  void claim(const Ranges& ranges, CallId command);
  /// Ends the command's claim, and returns what it still held of the ranges.
  Ranges release(const Ranges& ranges, CallId command);

  Ranges claimed(const Ranges& within) const;
  std::map<CallId, Ranges> holders(const Ranges& within) const;

 private:
  struct Claim {
    Address end;
    CallId command;
  };
  template <typename Visit>
  void for_each(const Ranges& within, const Visit& visit) const;
  void erase(Range range);
  void split(Address at);

  std::map<Address, Claim> claims_;
};

}  // namespace urr
