// random_program SEED: runs a random race-free UR program, and checks it against a model. It
// prints the number of a launch whose loss would change something that the program reads.
//
// random_program SEED N: runs that program, but every Nth command that has dependencies loses one.
// It prints the pairs of commands that then race, which count from 1 among those on its three own
// queues. Its results are not checked.
#include <algorithm>
#include <array>
#include <bitset>
#include <optional>
#include <random>
#include <string>

#include "tests/programs/bare/session.hpp"

namespace urr::programs {
namespace {

/// Each slab has two halves that are used apart, so that commands share allocations.
constexpr int slab_count = 6;
constexpr int half_count = 2 * slab_count;
constexpr int queue_count = 3;

enum class Action {
  reallocate,
  copy,
  fill,
  host_write,
  host_read,
  blend,
  add,
  add_in_struct,
  barrier
};
enum class Kind { device, host, shared, pageable };

struct Step {
  Action action;
  int target;
  int source;
  int queue;
  Word value;
  /// The words of the target that it covers.
  std::size_t begin;
  std::size_t end;
};

struct Plan {
  std::size_t words;
  std::array<Kind, slab_count> kinds;
  std::vector<Step> steps;

  Kind kind(int half) const { return kinds.at(half / 2); }
};

bool is_launch(const Step& step) {
  return step.action >= Action::blend && step.action <= Action::add_in_struct;
}

bool has_source(const Step& step) {
  return step.action == Action::copy || step.action == Action::blend;
}

bool is_possible(const Plan& plan, const Step& step) {
  if (has_source(step) && step.source == step.target) return false;
  if (step.action == Action::host_write || step.action == Action::host_read) {
    return plan.kind(step.target) != Kind::device;
  }
  if (step.action == Action::blend && plan.kind(step.source) == Kind::pageable) return false;
  return !(is_launch(step) || step.action == Action::fill) ||
         plan.kind(step.target) != Kind::pageable;
}

Plan make_plan(std::mt19937& random) {
  Plan plan{std::array<std::size_t, 4>{3, 100, 1500, 40001}.at(random() % 4)};
  for (int slab = 0; slab < slab_count; ++slab) {
    plan.kinds.at(slab) = static_cast<Kind>(slab < 4 ? slab : random() % 4);
  }
  for (const std::size_t length = 60 + random() % 140; plan.steps.size() < length;) {
    const std::size_t begin = random() % 2 == 0 ? 0 : random() % plan.words;
    const Step step{
        static_cast<Action>(random() % 9),
        static_cast<int>(random() % half_count),
        static_cast<int>(random() % half_count),
        static_cast<int>(random() % queue_count),
        static_cast<Word>(1 + random() % 3),  // Few values, so that some writes change nothing.
        begin,
        random() % 2 == 0 ? plan.words : begin + 1 + random() % (plan.words - begin)};
    const bool is_too_frequent = step.action == Action::reallocate && random() % 3 != 0;
    if (is_possible(plan, step) && !is_too_frequent) plan.steps.push_back(step);
  }
  plan.steps.push_back({Action::add, 0, 0, 0, 1, 0, plan.words});
  return plan;
}

/// Everything that the program reads, in order, if the launch of that number does nothing.
std::vector<Words> simulate(const Plan& plan, int lost_launch) {
  std::vector<Words> halves(half_count, Words(plan.words, 7));
  std::vector<Words> seen;
  int launches = 0;
  for (const Step& step : plan.steps) {
    Words& target = halves[step.target];
    if (is_launch(step) && ++launches == lost_launch) continue;
    if (step.action == Action::reallocate) {
      halves[step.target & ~1] = halves[step.target | 1] = Words(plan.words, 7);
    }
    if (step.action == Action::host_read) seen.push_back(target);
    for (std::size_t i = step.begin; i < step.end; ++i) {
      const Word source = halves[step.source][i];
      if (step.action == Action::copy) target[i] = source;
      if (step.action == Action::fill || step.action == Action::host_write) target[i] = step.value;
      if (step.action == Action::blend) target[i] = target[i] * 31 + source + step.value;
      if (step.action == Action::add || step.action == Action::add_in_struct)
        target[i] += step.value;
    }
  }
  seen.insert(seen.end(), halves.begin(), halves.end());
  return seen;
}

/// What happens before what, by brute force: each command has the set of all that precede it.
class Order {
 public:
  /// Returns the command's number. Queue 0 is in order.
  std::size_t add(const Step& step, const std::vector<std::size_t>& after) {
    const bool is_barrier = step.action == Action::barrier;
    Set past = known_ | barriers_.at(step.queue);
    if (step.queue == 0 || is_barrier) past |= queues_.at(step.queue);
    for (const std::size_t command : after) past |= commands_[command - 1].past;
    for (std::size_t earlier = 1; !is_barrier && earlier <= commands_.size(); ++earlier) {
      if (!past[earlier] && conflict(commands_[earlier - 1].step, step)) {
        races.emplace_back(earlier, commands_.size() + 1);
      }
    }
    past.set(commands_.size() + 1);
    commands_.push_back({step, past});
    queues_.at(step.queue) |= past;
    if (is_barrier) barriers_.at(step.queue) = past;
    return commands_.size();
  }
  void wait(std::size_t command) { known_ |= commands_[command - 1].past; }
  void finish(int queue) { known_ |= queues_.at(queue); }

  std::vector<std::pair<std::size_t, std::size_t>> races;

 private:
  using Set = std::bitset<256>;
  struct Command {
    Step step;
    Set past;
  };

  static bool conflict(const Step& first, const Step& second) {
    const auto reads = [](const Step& step, int half) {
      return has_source(step) && step.source == half;
    };
    return first.action != Action::barrier && first.begin < second.end &&
           second.begin < first.end &&
           (first.target == second.target || reads(first, second.target) ||
            reads(second, first.target));
  }

  std::vector<Command> commands_;
  Set known_;
  std::array<Set, queue_count> queues_;
  std::array<Set, queue_count> barriers_;
};

class Runner {
 public:
  Runner(const Plan& plan, std::mt19937& random, unsigned loss_period = 0)
      : plan_(&plan), random_(&random), loss_period_(loss_period) {
    for (int index = 0; index < queue_count; ++index) {
      queues_.push_back(
          session_.make_queue(index == 0 ? 0 : UR_QUEUE_FLAG_OUT_OF_ORDER_EXEC_MODE_ENABLE));
    }
    for (int slab = 0; slab < slab_count; ++slab) allocate(slab);
  }

  std::vector<Words> run() {
    std::vector<Words> seen;
    for (const Step& step : plan_->steps) {
      if (step.action == Action::host_read) {
        await(uses_.at(step.target), false);
        seen.emplace_back(half(step.target).begin(), half(step.target).end());
      } else {
        perform(step);
      }
    }
    outlast_lost_commands();
    for (int index = 0; index < half_count; ++index) {
      await(uses_.at(index), true);
      seen.push_back(session_.read(half(index)));
    }
    return seen;
  }

  const Order& order() const { return order_; }

 private:
  struct Use {
    Event event;
    int queue;
    bool writes;
    std::size_t command;
  };

  std::span<Word> half(int index) {
    return slabs_.at(index / 2).subspan(index % 2 * plan_->words, plan_->words);
  }

  void allocate(int slab) {
    const Kind kind = plan_->kinds.at(slab);
    usm_.at(slab).reset();
    if (kind == Kind::pageable) {
      slabs_.at(slab) = pageable_.at(slab) = Words(2 * plan_->words, 7);
      return;
    }
    constexpr std::array types = {UR_USM_TYPE_DEVICE, UR_USM_TYPE_HOST, UR_USM_TYPE_SHARED};
    slabs_.at(slab) = usm_.at(slab).emplace(
        session_.allocate(types.at(static_cast<int>(kind)), 2 * plan_->words));
    fill(session_.queue, slabs_.at(slab), 7);
    session_.finish();
  }

  /// With a dependency lost, the last uses of memory no longer stand for all before them.
  void outlast_lost_commands() {
    for (int index = 0; loss_period_ != 0 && index < queue_count; ++index) {
      check(urQueueFinish(queues_[index]));
      order_.finish(index);
    }
  }

  /// Lets the host know, in one of the ways that it can, that these commands have finished.
  void await(const std::vector<Use>& uses, bool readers_too) {
    for (const Use& use : uses) {
      if (!use.writes && !readers_too) continue;
      const auto way = (*random_)() % 4;
      if (way == 0) check(urQueueFinish(queues_[use.queue]));
      if (way == 0) order_.finish(use.queue);
      order_.wait(use.command);
      if (way == 1) check(urQueueFlush(queues_[use.queue]));
      if (way > 1) check(urEventWait(1, use.event.list()));
      while (way == 1 && query<ur_event_status_t>(urEventGetInfo, use.event,
                                                  UR_EVENT_INFO_COMMAND_EXECUTION_STATUS) !=
                             UR_EVENT_STATUS_COMPLETE) {
      }
    }
  }

  void perform(const Step& step) {
    const auto part = [&](int index) {
      return half(index).subspan(step.begin, step.end - step.begin);
    };
    const std::span<Word> target = part(step.target);
    if (step.action == Action::barrier) {
      order_.add(step, {});
      return check(urEnqueueEventsWaitWithBarrier(queues_[step.queue], 0, nullptr, nullptr));
    }
    if (step.action == Action::reallocate) {
      outlast_lost_commands();
      for (const int index : {step.target & ~1, step.target | 1}) await(uses_.at(index), true);
      return allocate(step.target / 2);
    }
    if (step.action == Action::host_write) {
      await(uses_.at(step.target), true);
      std::ranges::fill(target, step.value);
      return;
    }

    std::vector<const Use*> earlier;
    for (const Use& use : uses_.at(step.target)) earlier.push_back(&use);
    for (const Use& use : uses_.at(step.source)) {
      if (has_source(step) && use.writes) earlier.push_back(&use);
    }
    if (loss_period_ != 0 && !earlier.empty() && ++dependent_commands_ % loss_period_ == 0) {
      earlier.erase(earlier.begin() + (*random_)() % earlier.size());
    }
    WaitList after;
    std::vector<std::size_t> commands;
    for (const Use* use : earlier) {
      after.push_back(use->event);
      commands.push_back(use->command);
    }
    const std::size_t command = order_.add(step, commands);
    Event done;
    const Queue& queue = queues_[step.queue];
    if (step.action == Action::copy) {
      copy(queue, target.data(), part(step.source).data(), target.size(), after, done.out());
    } else if (step.action == Action::fill) {
      fill(queue, target, step.value, after, done.out());
    } else {
      const Kernel& kernel = step.action == Action::blend ? blend_
                             : step.action == Action::add ? add_
                                                          : add_in_struct_;
      if (step.action == Action::blend)
        set_arguments(kernel, target.data(), part(step.source).data(), step.value);
      if (step.action == Action::add) set_arguments(kernel, target.data(), step.value);
      if (step.action == Action::add_in_struct)
        set_arguments(kernel, Addition{step.value, 0, target.data()});
      launch(queue, kernel, target.size(), after, done.out());
    }
    if (has_source(step)) {
      check(urEventRetain(done));
      *uses_.at(step.source).emplace_back(Event(), step.queue, false, command).event.out() = done;
    }
    uses_.at(step.target).clear();
    uses_.at(step.target).emplace_back(std::move(done), step.queue, true, command);
  }

  const Plan* plan_;
  std::mt19937* random_;
  unsigned loss_period_;
  unsigned dependent_commands_ = 0;
  Order order_;
  Session session_;
  Kernel blend_ = session_.make_kernel("blend");
  Kernel add_ = session_.make_kernel("add");
  Kernel add_in_struct_ = session_.make_kernel("add_in_struct");
  std::vector<Queue> queues_;
  std::array<std::optional<Usm>, slab_count> usm_;
  std::array<Words, slab_count> pageable_;
  std::array<std::span<Word>, slab_count> slabs_;
  /// For each half: its last writer, and the readers since.
  std::array<std::vector<Use>, half_count> uses_;
};

int run_random_program(unsigned seed) {
  std::mt19937 random(seed);
  const Plan plan = make_plan(random);
  const std::vector<Words> expected = simulate(plan, 0);
  Runner runner(plan, random);
  expect(runner.run() == expected && runner.order().races.empty());

  const auto launches = std::ranges::count_if(plan.steps, is_launch);
  int launch = static_cast<int>(1 + random() % launches);
  while (simulate(plan, launch) == expected) ++launch;  // The last one always shows.
  std::printf("%d\n", launch);
  return 0;
}

int run_with_losses(unsigned seed, unsigned loss_period) {
  std::mt19937 random(seed);
  const Plan plan = make_plan(random);
  Runner runner(plan, random, loss_period);
  runner.run();
  for (const auto& [first, second] : runner.order().races) std::printf("%zu %zu\n", first, second);
  return 0;
}

}  // namespace
}  // namespace urr::programs

int main(int argc, char** argv) try {
  if (argc == 3) return urr::programs::run_with_losses(std::stoul(argv[1]), std::stoul(argv[2]));
  if (argc != 2) throw std::invalid_argument("usage: random_program SEED [N]");
  return urr::programs::run_random_program(std::stoul(argv[1]));
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
