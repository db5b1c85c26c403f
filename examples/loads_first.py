from dataclasses import dataclass

from mirtools import Analyses, Context, MachineFunction, Pass, Stage, option


@dataclass(frozen=True)
class LoadsFirst(Pass):
    """Issue each load as early as its dependences allow, to hide its latency."""

    name = "loads-first"
    stage = Stage.POST_RA
    needs_final_order = True
    prefix: str = option("GLOBAL_LOAD", "the opcodes to move start with this")

    def run(self, function: MachineFunction, context: Context) -> None:
        analyses = Analyses.of(function, context.target)
        for region in [item for block in function.blocks for item in analyses.regions(block)]:
            graph, order = analyses.dependences(region), list[int]()
            for node, instr in enumerate(region.instructions):
                is_load = any(part.opcode.startswith(self.prefix) for part in instr.walk())
                place = node
                while is_load and place and not graph.orders(order[place - 1], node):
                    place -= 1
                order.insert(place, node)
                if place < node:
                    context.applied(instr, f"moved up by {node - place}")
            analyses.reorder(region, order)
