"""Finding the guide to a table."""

from gpuisa.engine.table import Table
from gpuisa.isa.amd.guide import AmdGuide
from gpuisa.isa.amd.table import AmdTable
from gpuisa.isa.guide import Guide
from gpuisa.isa.sass.guide import SassGuide
from gpuisa.isa.sass.table import SassTable
from gpuisa.isa.tesla.guide import TeslaGuide


def guide_to(target: str, table: Table) -> Guide:
    kind = AmdGuide if isinstance(table, AmdTable) else SassGuide if isinstance(table, SassTable) else TeslaGuide
    return kind(target, table)
