"""Which sections may hold code addresses, and what reads each. One that is not known keeps the code from moving."""

import re
from collections.abc import Callable

from gpuisa.containers import elf
from gpuisa.containers.amdgpu import EM_AMDGPU
from gpuisa.errors import FormatError
from gpuisa.program.source import debug_entries, debug_tables
from gpuisa.program.source.debug_tables import Reader
from gpuisa.program.source.draft import Draft

_READERS: dict[str, Callable[[Reader], None]] = {
    ".debug_line": debug_tables.read_lines,
    ".nv_debug_line_sass": debug_tables.read_lines,
    ".debug_frame": debug_tables.read_frames,
    ".eh_frame": debug_tables.read_frames,
    ".debug_aranges": debug_tables.read_address_ranges,
    ".nv_debug_info_reg_sass": debug_tables.read_register_lives,
    ".debug_info": debug_entries.read_entries,
    ".debug_addr": debug_entries.read_addresses,
    ".debug_rnglists": debug_entries.read_list_lengths,
    ".debug_loclists": debug_entries.read_list_lengths,
}
_TABLES = (elf.SHT_SYMTAB, elf.SHT_DYNSYM, elf.SHT_STRTAB, elf.SHT_REL, elf.SHT_RELA, elf.SHT_NOTE, elf.SHT_GROUP)
_UNDERSTOOD = re.compile(
    r"""(?x) \.debug_(abbrev|str|str_offsets|line_str|names|(gnu_)?pub(names|types)|macinfo|macro|types|loc|ranges)
    | \.comment | \.llvm_addrsig | \.llvm(bc|cmd) | \.AMDGPU\.(csdata|gpr_maximums|config|disasm) | \.note\..*
    | \.nv\.(info|constant\d+|shared|global|local|callgraph|prototype|compat|rel\.action|merc|capmerc)(\..*)?
    | \.nv_debug(\.shared|_ptx_txt.*|_info_reg_type)"""
).fullmatch
"""They have no code addresses but those in relocations, or are read along with the code or with .debug_info."""


def read_sections(draft: Draft) -> None:
    for index, (name, section) in enumerate(zip(draft.section_names, draft.sections, strict=True)):
        is_plain_data = draft.file.machine == EM_AMDGPU and section.flags & elf.SHF_ALLOC and name != ".eh_frame_hdr"
        if not section.size or draft.has_no_bits(index) or index in draft.code:
            continue
        try:
            if section.flags & elf.SHF_COMPRESSED:
                raise FormatError("it is compressed")
            if name in _READERS:
                _READERS[name](Reader(draft, index))
            elif not (section.type in _TABLES or is_plain_data or _UNDERSTOOD(name)):
                raise FormatError("its format is not known")
        except FormatError as error:
            draft.freeze(f"section {draft.keys[index]} may hold code addresses, and {error}")
