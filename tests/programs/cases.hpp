// The frame of a program made of self-checking cases, for the record and replay tests to run.
//
//   PROGRAM --list   prints "NAME<TAB>EXPECTATION" for each case, and does not touch the runtime
//   PROGRAM NAME     runs one: exits 0 if right, 1 if wrong, 77 if the device lacks a feature
//
// A case prints the same text and computes the same bits on every run.
#pragma once

#include <cstdint>
#include <cstdio>
#include <iterator>
#include <map>
#include <source_location>
#include <stdexcept>
#include <string>
#include <string_view>

/// Defines a case. The expectation says what its trace does:
/// - match: it replays exactly, and diverges if the kernels are skipped.
/// - unreplayable: after some ordinary work, it has a call that cannot be replayed.
/// - special: it needs a test of its own.
#define URR_CASE(name, expectation)                         \
  void name();                                              \
  [[maybe_unused]] const bool name##_is_listed =            \
      ::urr::programs::add_case(#name, #expectation, name); \
  void name()

namespace urr::programs {

using Word = std::uint32_t;

class Unsupported : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

struct Case {
  const char* expectation;
  void (*run)();
};

inline std::map<std::string_view, Case>& all_cases() {
  static std::map<std::string_view, Case> cases;
  return cases;
}

inline bool add_case(const char* name, const char* expectation, void (*run)()) {
  if (!all_cases().emplace(name, Case{expectation, run}).second) {
    throw std::logic_error(std::string("two cases are named ") + name);
  }
  return true;
}

[[noreturn]] inline void fail(const std::string& cause, std::source_location where) {
  throw std::runtime_error(where.file_name() + (':' + std::to_string(where.line())) + ": " + cause);
}

inline void expect(bool holds, std::source_location where = std::source_location::current()) {
  if (!holds) fail("the condition is false", where);
}

inline void require_feature(bool present, const char* feature) {
  if (!present) throw Unsupported(feature);
}

/// Checks a number and prints it.
inline void expect_value(long long found, long long expected,
                         std::source_location where = std::source_location::current()) {
  if (found != expected) {
    fail("found " + std::to_string(found) + ", expected " + std::to_string(expected), where);
  }
  std::printf("%lld\n", found);
}

/// Checks that element `i` is `expected(i)`, and prints the sum.
template <typename Values, typename Expected>
void expect_each(const Values& values, const Expected& expected,
                 std::source_location where = std::source_location::current()) {
  Word index = 0;
  long long sum = 0;
  for (const auto found : values) {
    if (const auto wanted = static_cast<decltype(found + 0)>(expected(index)); found != wanted) {
      fail("element " + std::to_string(index) + " is " + std::to_string(found) + ", expected " +
               std::to_string(wanted),
           where);
    }
    sum += static_cast<long long>(found);
    ++index;
  }
  expect(index > 0, where);
  std::printf("%u values, sum %lld\n", index, sum);
}

template <typename Values>
void expect_all(const Values& values, Word expected,
                std::source_location where = std::source_location::current()) {
  expect_each(values, [=](Word) { return expected; }, where);
}

inline int run_cases(int argc, char** argv) {
  const std::string_view name = argc == 2 ? argv[1] : "";
  if (name == "--list") {
    for (const auto& [listed, entry] : all_cases()) {
      std::printf("%s\t%s\n", std::string(listed).c_str(), entry.expectation);
    }
    return 0;
  }
  const auto found = all_cases().find(name);
  if (found == all_cases().end()) {
    std::fprintf(stderr, "usage: %s CASE; see --list for the cases\n", argv[0]);
    return 2;
  }
  try {
    found->second.run();
    return 0;
  } catch (const Unsupported& lack) {
    std::fprintf(stderr, "%s: not supported here: %s\n", argv[1], lack.what());
    return 77;
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s: %s\n", argv[1], error.what());
    return 1;
  }
}

}  // namespace urr::programs
