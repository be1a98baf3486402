#include "replay/replay.hpp"

#include "analysis/accesses.hpp"
#include "replay/device_choice.hpp"
#include "replay/repeats.hpp"
#include "replay/supervisor.hpp"
#include "trace/cursor.hpp"

namespace urr::replay {
namespace {

/// How many runs in all may be spent, unasked, on finding that a difference is down to atomics.
constexpr std::uint64_t runs_for_atomics = 4;

bool has_failed(const Board& board) {
  return board.stop == Verdict::crashed || board.stop == Verdict::hung;
}

/// The command being waited for, or else the call being issued.
Suspect last_activity(const SharedBoard& board) {
  return board.suspect(board->awaited.call != CallId::none ? board->awaited : board->issuing);
}

/// With several commands in flight a crash could be any one's, so they are run one at a time.
std::optional<Suspect> find_crash(trace::Reader& reader, const Options& given,
                                  const SharedBoard& first) {
  if (given.serial) return last_activity(first);
  const Options options{.devices = given.devices,
                        .adapter = given.adapter,
                        .timeout = given.timeout,
                        .serial = true,
                        .timing = given.timing,
                        .fill = given.fill,
                        .against = given.against,
                        .against_adapter = given.against_adapter,
                        .on_progress = given.on_progress};
  const SharedBoard second(reader.summary(), options);
  supervise(reader, options, *second);
  if (second->stop == first->stop) return last_activity(second);
  first->add_caveat(CallId::none, "the failure did not recur with one command at a time");
  return std::nullopt;
}

/// A call that blocks, or a command of replay's own, may be held up by any command in flight.
bool may_be_held_up(const Board& board) {
  if (board.waits_for_queues) return true;
  if (board.awaited.call != CallId::none) return false;
  const schema::Role role = schema::info(board.function).role;
  return role != schema::Role::launch && role != schema::Role::build;
}

std::optional<Suspect> find_failure(trace::Reader& reader, const Options& options,
                                    const SharedBoard& board) {
  const bool is_unclear = board->stop == Verdict::crashed
                              ? !board->has_ended || board->waits_for_queues
                              : board->stop == Verdict::hung && may_be_held_up(*board);
  if (is_unclear) return find_crash(reader, options, board);
  return has_failed(*board) ? std::optional(last_activity(board)) : std::nullopt;
}

/// A kernel is to blame only if no other's unchecked results can have reached it.
void blame(Report& report, const SharedBoard& board, bool inputs_were_checked) {
  const auto all = board->mismatches.all();
  const auto first = std::ranges::find_if(all, [](const auto& found) { return found.bytes != 0; });
  if (first == all.end()) return;
  const auto is_other_kernel = [&](const Board::Candidate& other) {
    return other.command.kernel != no_kernel && other.command.call != first->command.call;
  };
  report.culprit.reset();
  if (inputs_were_checked || (first->made_them && !first->has_older_suspects &&
                              std::ranges::none_of(first->suspects.all(), is_other_kernel))) {
    report.culprit = board.suspect(first->command);
    return;
  }
  report.has_older_suspects = first->has_older_suspects;
  for (const Board::Candidate& candidate : first->suspects.all()) {
    report.suspects.push_back(board.suspect(candidate.command));
    report.suspects.back().wrote_there = candidate.wrote_there;
  }
}

Verdict judge(const Report& report, const Board& board, const Options& options) {
  if (report.differing_bytes != 0) return Verdict::diverged;
  if (report.stop) return *report.stop;
  const bool falls_short =
      board.has_unexplained_difference || (options.strict && !report.unchecked.empty());
  if (report.checked_bytes == 0 || falls_short) return Verdict::unchecked;
  return report.closeness.empty() ? Verdict::match : Verdict::close;
}

void check_types(trace::Reader& reader, const std::vector<TypeChoice>& types) {
  std::set<CallId> named;
  for (const TypeChoice& choice : types) named.insert(choice.memory);
  named.erase(CallId::none);
  if (named.empty()) return;
  analysis::Accesses accesses(reader);
  for (trace::Cursor cursor(reader); cursor.next();) {
    if (cursor.call() == nullptr) continue;
    if (cursor.call()->id > *named.rbegin()) break;
    accesses.add(*cursor.call());
  }
  for (const analysis::Memory& memory : accesses.memories()) named.erase(memory.created);
  if (named.empty()) return;
  throw Error(
      "--as names call {}, which made no allocation, buffer or image; a report gives that "
      "number as in \"the device USM from call 12\"",
      *named.begin());
}

}  // namespace

std::string_view name_of(Verdict verdict) {
  constexpr std::array names = {"match",     "close",   "diverged", "unsupported",
                                "unchecked", "partial", "crashed",  "hung"};
  return names.at(static_cast<int>(verdict));
}

int exit_status(Verdict verdict) {
  switch (verdict) {
    case Verdict::match:
    case Verdict::close: return 0;
    case Verdict::diverged: return 1;
    case Verdict::crashed:
    case Verdict::hung: return 4;
    default: return 3;
  }
}

Report replay(trace::Reader& reader, const Options& options) {
  check_selectors(reader.summary(), options);
  check_selectors(reader.summary(), {.devices = options.against});
  check_types(reader, options.types);

  Repeats repeats;
  std::list<SharedBoard> runs;
  Options current = options;
  const auto run_once = [&] {
    supervise(reader, current, *runs.emplace_back(reader.summary(), current));
  };
  const auto run = [&] {
    run_once();
    // Launches without events show no progress, so a queue full of them only looks hung.
    if (!current.timing && runs.back()->stop == Verdict::hung && runs.back()->waits_for_queues) {
      const CallId stopped_at = runs.back()->issuing.call;
      runs.pop_back();
      current.timing = true;
      run_once();
      runs.back()->add_caveat(stopped_at,
                              "a wait for a whole queue ran out of time here, so replay began "
                              "again, with timing, and followed each command");
    }
    const SharedBoard& board = runs.back();
    if (board->failed_to_save) throw Error("{}", board->stop_reason.text.str());
    repeats.add(board);
  };
  do {
    run();
  } while (runs.size() < options.runs && !has_failed(*runs.back()) &&
           !runs.back()->device.str().empty());
  // Not where each run has an effect, or where the reference would vary along with it.
  const bool may_repeat = options.runs == 1 && options.save.empty() && options.against.empty() &&
                          Repeats::may_be_unstable(*runs.front());
  while (may_repeat && runs.size() < runs_for_atomics && !has_failed(*runs.back()) &&
         repeats.stable_wrong_bytes(*runs.front()) != 0) {
    run();
  }

  const auto badness = [&](const SharedBoard& board) {
    return Badness{repeats.stable_wrong_bytes(*board) != 0, board->stop.has_value(),
                   board->differing_bytes != 0, board->mismatches.size != 0};
  };
  const SharedBoard& board =
      may_repeat ? runs.front() : *std::ranges::max_element(runs, {}, badness);
  // Only a user who asks for repeats has agreed to do without the unstable bytes.
  if (may_repeat && board->differing_bytes != 0) board->has_unexplained_difference = true;
  repeats.excuse(*board);

  // Replay may have had no use for a damaged frame.
  if (!board->stop) {
    if (const std::string damage = reader.check_rest(); !damage.empty()) {
      board->stop_at(CallId::none, Verdict::partial, format("the trace is damaged: {}", damage));
    }
  }

  const std::optional<Suspect> failure = find_failure(reader, options, board);
  Report report = board.report();
  report.runs = repeats.runs();
  report.variations = repeats.variations();
  if (failure && failure->call != CallId::none) {
    report.stop_reason.call = failure->call;
    report.culprit = failure;
  }
  const fb::Process* process = reader.summary().process();
  blame(report, board,
        (!options.against.empty() && !board->both_differ) ||
            (process != nullptr && process->all_outputs()));
  report.verdict = judge(report, *board, options);
  return report;
}

}  // namespace urr::replay
