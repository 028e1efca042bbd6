"""One kernel or function, with what the analyses have found out about it."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property

from gpuisa import catalog
from gpuisa.analysis.facts import Facts, facts_of, register_set
from gpuisa.analysis.flow import Graph
from gpuisa.analysis.liveness import live_registers
from gpuisa.binary import demangle
from gpuisa.catalog import Target
from gpuisa.containers.code import GpuObject, References, Region
from gpuisa.instruction import Instruction
from gpuisa.program.source.amd_code import summed_address
from gpuisa.program.source.draft import Code

_BANKS = {
    "gfx": {"v": "vgprs", "a": "agprs", "s": "sgprs"},
    "sm_": {"R": "registers", "P": "predicates", "UR": "uniform"},
}


class Function:
    """`owner` is None for bare code."""

    def __init__(self, owner: GpuObject | None, region: Region, target: Target | None = None) -> None:
        assert owner or target
        self.owner, self.region, self.name = owner, region, region.name
        self.target = target or catalog.target(owner.target if owner else "", owner.features(region) if owner else "")
        self.is_amd = self.target.name.startswith("gfx")
        self.is_sass = bool(self.target._table.reuse_bits)
        self.banks = _BANKS[self.target.name[:3]]
        """The files of registers that are counted, the main one first, each with its name."""

    @cached_property
    def demangled(self) -> str:
        return demangle(self.name)

    @cached_property
    def code(self) -> Code:
        return Code([(self.target, self.region.address, self.region.code)])

    @cached_property
    def instructions(self) -> list[Instruction]:
        """Without the headers of bundles."""
        bundle, every = self.target._table.bundle, self.code.instructions
        return [each for each in every if each._form is not bundle.header] if bundle else every

    @cached_property
    def facts(self) -> list[Facts]:
        return list(map(facts_of, self.instructions))

    @cached_property
    def references(self) -> References:
        return self.region.references()

    @cached_property
    def sums(self) -> dict[int, tuple[int, list[Instruction]]]:
        """On AMD, by the index of each instruction that reads the program counter: the address made, and its terms."""
        readers = (index for index, each in enumerate(self.facts) if each.mnemonic.startswith(("s_getpc", "s_get_pc")))
        return {index: found for index in readers if (found := summed_address(self.code, index))} if self.is_amd else {}

    @cached_property
    def indirect_targets(self) -> Mapping[int, Sequence[int]]:
        """Where jumps through a register go, by their address."""
        if not self.is_amd:
            return self.references.targets
        targets, starts, facts = {}, self.code.indices, self.facts
        for index, (address, terms) in self.sums.items():
            after = starts[terms[-1].address] + 1
            user = next(
                (
                    at
                    for at in range(after, len(facts))
                    if (facts[at].reads | facts[at].writes) & facts[index].writes or facts[at].flow != "next"
                ),
                None,
            )
            if user is not None and facts[user].flow == "indirect" and facts[user].reads == facts[index].writes:
                targets[self.instructions[user].address] = [address]
        for each in (
            each for each, own in zip(self.instructions, facts, strict=True) if own.mnemonic == "s_add_pc_i64"
        ):
            if each.size > 4:
                targets[each.address] = [
                    each.address + each.size + int.from_bytes(each.bytes[4:], "little", signed=True)
                ]
        return targets

    @cached_property
    def graph(self) -> Graph:
        return self._graph_with(())

    def _graph_with(self, cuts: Iterable[int]) -> Graph:
        subroutines = self.references.symbols if self.is_sass and self.owner else None
        return Graph(self.instructions, self.facts, self.indirect_targets, subroutines, cuts)

    @cached_property
    def live(self) -> list[int]:
        """The registers that are in use at each instruction: those whose value may yet be read, and those it writes."""
        stack_pointer = register_set("R1") * self.is_sass
        # nvdisasm also ends a block before each instruction that the file marks.
        marked = (*self.references.marked, *self.references.spills)
        cuts = {index for address in marked if (index := self.graph.index_of(address))}
        live = live_registers(self._graph_with(cuts) if cuts else self.graph, self.facts)
        return [each | stack_pointer for each in live]

    @cached_property
    def resources(self) -> dict[str, int | None]:
        return self.owner.resources(self.region) if self.owner and self.region.kind == "kernel" else {}
