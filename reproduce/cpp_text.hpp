// Recorded calls as C++ expressions, made from the API tables.
#pragma once

#include <map>

#include "schema/record.hpp"

namespace urr::reproduce {

/// A string literal of any bytes. It is printable ASCII, so it can stand in a comment too.
std::string literal(std::string_view text);

/// What stands in the generated program for the things that a call names.
class CppNames {
 public:
  /// These are never asked for a null value. They throw Unsupported if nothing does.
  virtual std::string handle(schema::HandleType type, Handle recorded) = 0;
  virtual std::string address(Address recorded) = 0;
  /// The bytes behind a void*.
  virtual std::string bytes(const schema::Record& owner, Bytes value) = 0;
  /// Where the call is to put a handle that it makes.
  virtual std::string output(schema::HandleType type) = 0;

 protected:
  ~CppNames() = default;
};

/// Expressions to use in place of the recorded arguments.
using Overrides = std::map<schema::Field, std::string>;

/// "urQueueFinish(queue[3])", for that release's header. Payloads must be overridden. Throws
/// Unsupported if that would lose a recorded input.
std::string call_text(const schema::Release& release, const schema::Record& call, CppNames& names,
                      const Overrides& overrides);

}  // namespace urr::reproduce
