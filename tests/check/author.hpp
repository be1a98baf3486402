// Writes traces of made-up runs, with no runtime: a stand-in for a program and the recorder, for
// runs that would be slow, crash, or depend on the timing of threads.
#pragma once

#include <map>

#include "schema/encoder.hpp"
#include "trace/payloads.hpp"
#include "trace/writer.hpp"

namespace urr::tests {

using schema::Field;
using schema::Function;
using Events = std::vector<Handle>;

class Author {
 public:
  /// Handles and allocations lie at addresses that count up from `origin`.
  explicit Author(const std::string& path, Address origin = 0x7f1200000000);

  /// A call whose output handle, if it names one, is returned. A wait list is added to commands.
  Handle call(Function function, schema::Arguments arguments, Field output = {},
              const Events& after = {});
  Handle queue(bool in_order, Handle device = 1);
  Address allocate(std::uint64_t bytes, Function function = Function::urUSMDeviceAlloc);
  void free(Address address);
  /// One of kernels.cl, or with another name a kernel that has no SPIR-V.
  Handle kernel(const std::string& name);

  /// Numbers from 2^32 on are pointers, and others 32-bit values.
  Handle launch(Handle queue, const std::string& name, std::uint64_t items,
                std::initializer_list<std::uint64_t> arguments, const Events& after = {});
  Handle copy(Handle queue, Address to, Address from, std::uint64_t bytes,
              const Events& after = {});
  Handle fill(Handle queue, Address to, std::uint64_t bytes, const Events& after = {});
  Handle barrier(Handle queue, const Events& after = {});
  void wait(const Events& events);
  void finish(Handle queue);
  void poll(Handle event, bool is_complete);
  /// Lets a later command have this event's handle.
  void release(Handle event);

  /// Notes of recorded memory. The last two are about the latest call.
  void input(Address address, Bytes bytes);
  void download(Address address, Bytes bytes);
  void output(Address address, Bytes bytes);
  void end(bool is_clean = true);

  /// These hold for the calls that follow.
  std::uint32_t thread = 1;
  std::optional<schema::Result> result = ur::result::success;
  CallId latest{};
  /// The handle or address that the next call gives, if it is not to be a new one.
  std::vector<Handle> reused;

 private:
  flatbuffers::Offset<fb::Contents> contents(Address address, Bytes bytes);
  template <typename Body>
  void note(flatbuffers::Offset<Body> body);

  trace::Writer writer_;
  trace::PayloadStore payloads_{[this](Bytes bytes) { writer_.add_data(bytes); }};
  schema::Encoder encoder_{payloads_};
  flatbuffers::FlatBufferBuilder builder_;
  Address next_;
  Handle program_ = 0;
  std::map<std::string, Handle> kernels_;
};

}  // namespace urr::tests
