#pragma once

#include "replay/kernels.hpp"
#include "replay/transfers.hpp"

namespace urr::replay {

/// Command buffers. Each is built on the device if that can hold all of it. Otherwise its commands
/// are enqueued one by one at each run, in the order in which they were appended. A graph that was
/// captured from a queue always runs so.
class Graphs {
 public:
  Graphs(Context& context, Commands& commands, Inputs& inputs, Buffers& buffers,
         Transfers& transfers, Kernels& kernels)
      : context_(&context),
        commands_(&commands),
        inputs_(&inputs),
        buffers_(&buffers),
        transfers_(&transfers),
        kernels_(&kernels) {}

  void create(const Call& call);
  void append(const Call& call);
  void finalize(const Call& call);
  void update(const Call& call);
  void run(const Call& call);
  /// After the program's last reference has gone.
  void forget(Handle recorded);

 private:
  struct Node {
    /// As the recording named it.
    Handle recorded_command = 0;
    std::uint32_t recorded_sync_point = 0;
    /// The call that appends it, if the device has the command buffer, and the one that enqueues
    /// it alone, unless it is a hint.
    std::unique_ptr<Invocation> appending;
    std::unique_ptr<Invocation> enqueuing;
    std::vector<Rename> renames;
    Operands operands;
    std::optional<Kernel> kernel;
    Handle live_command = 0;
  };
  struct Graph {
    /// Null where the commands run one by one.
    Handle live = 0;
    std::vector<Node> nodes;
    HostMemory host;
    /// References to the objects that it uses.
    std::vector<std::shared_ptr<void>> held;
    CallId last_run{};
    bool is_closed = false;
  };

  /// Only an open one takes commands, and only a closed one runs or is updated.
  Graph& graph_of(const Call& call, bool is_closed);
  void create_on_device(Graph& graph, const Call& call);
  void hold_arguments(Graph& graph, const Kernel& kernel);
  Result build_on_device(Graph& graph);
  void update_node(Graph& graph, Node& node, const Record& change);
  void note_fallback(const Call& call);
  Result update_on_device(const Call& call, const std::vector<Node*>& nodes);
  bool run_without_profiling(const Invocation& run);
  void run_one_by_one(Graph& graph, const Call& call, Command& command);

  Context* context_;
  Commands* commands_;
  Inputs* inputs_;
  Buffers* buffers_;
  Transfers* transfers_;
  Kernels* kernels_;
  /// By recorded handle.
  std::unordered_map<Handle, std::shared_ptr<Graph>> graphs_;
};

}  // namespace urr::replay
