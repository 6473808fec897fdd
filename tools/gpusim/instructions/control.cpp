// Branches, the end of a thread, and instructions that only steer the hardware's scheduling.
#include "tools/gpusim/instructions/decoder.h"

namespace gpusim {
namespace {

uint32_t statement_of(const Operand& label) {
  if (label.kind != Operand::label) throw Unsupported("the branch target {}", label.text);
  return label.index;
}

void run_exit(Warp& warp, const Instruction& /*in*/, Mask lanes) {
  warp.exit(lanes);
  if (warp.alive != 0) return;
  leave_barriers(warp);
  if (warp.block.living_warps != 0) return;
  for (const Warp& other : warp.block.warps) {
    if (other.tma_stores.all_awaited(warp.cluster.timeline)) continue;
    throw Fault(first_lane(lanes),
                "asynchronous data used before its wait: the block ends, and gives up its shared memory, while a TMA "
                "store may still be reading it");
  }
}

bool decode_indexed_branch(Decoder& d) {
  d.ignore({"idx", "uni"});
  std::vector<uint32_t> targets;
  for (const Operand& label : d.operand(1).parts) targets.push_back(statement_of(label));
  d.run([targets, index = d.source(0)](Warp& warp, const Instruction& in, Mask lanes) {
    bool diverges = false;
    for (const int lane : each(lanes)) {
      const auto chosen = warp.get<uint32_t>(index, lane);
      if (chosen >= targets.size()) throw Fault(lane, "out of bounds: branch {} of {}", chosen, targets.size());
      diverges |= targets[chosen] != targets[warp.get<uint32_t>(index, first_lane(lanes))];
      warp.jump(bit(lane), in, targets[chosen]);
    }
    if (diverges) ++in.details->counts.divergent_branches;
  });
  return true;
}

}  // namespace

bool decode_control(Decoder& d) {
  const std::string_view op = d.opcode();
  Handler& run = d.instruction.run;
  if (op == "brx") return decode_indexed_branch(d);
  if (op == "bra") {
    d.ignore({"uni"});
    d.instruction.mode = statement_of(d.operand(0));
    run = [](Warp& warp, const Instruction& in, Mask lanes) {
      if (lanes != warp.running()) ++in.details->counts.divergent_branches;
      warp.jump(lanes, in, in.mode);
    };
  } else if (op == "ret" || op == "exit") {
    d.ignore({"uni"});
    run = run_exit;
  } else if (op == "trap" || op == "brkpt") {
    run = [](Warp&, const Instruction&, Mask lanes) { throw Fault(first_lane(lanes), "the kernel trapped"); };
  } else if (op == "nanosleep") {
    d.take_type();
    run = [](Warp& warp, const Instruction& in, Mask lanes) {
      ++warp.cluster.progress;
      warp.send(lanes, &in + 1, Wait::next_turn);
    };
  } else if (op == "griddepcontrol" && d.take("wait")) {
    run = [](Warp& warp, const Instruction&, Mask lanes) { warp.early &= ~lanes; };
  } else if (op == "setmaxnreg" || op == "griddepcontrol") {
    // Registers are not scarce here, and the next kernel is taken to start early whether or not this one lets it.
    d.ignore({"inc", "dec", "sync", "aligned", "u32", "launch_dependents"});
    run = do_nothing;
  }
  return run != nullptr;
}

}  // namespace gpusim
