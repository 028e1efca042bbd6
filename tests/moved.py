"""What the vendors' tools say of an object, with each code address given as the instruction that it names.

An object and a copy with NOPs inserted must then read the same. Nothing here uses gpuisa.
"""

import bisect
import random
import re
import struct
from pathlib import Path

AMD_NOP, SASS_NOP = "s_nop 11", "[B------:R-:W-:-:S07] NOP"


def with_nops(source, seed=0):
    """Before a third of the instructions; but not in the fixed header of a kernel that preloads its arguments."""
    rng, is_amd = random.Random(seed), ".amdgcn_target" in source
    start = r"(?!\ts_code_end|\ts_nop 0)\t(?:[sv]|ds|global|flat|buffer|scratch)_" if is_amd else r"\t\[B"
    nop = f"\t{AMD_NOP if is_amd else SASS_NOP}\n"
    return re.sub(rf"(?m)^(?<!\.rept)(?=(?:\.Lat\w+:)?{start})", lambda _: nop * (rng.random() < 0.3), source)


class Places:
    def __init__(self, addresses):
        self.addresses = addresses

    def __call__(self, address):
        return f"<{bisect.bisect_left(self.addresses, address)}>"


def amd_view(tool, path):
    """Of a linked object."""
    table = tool("llvm-readelf", "-SW", path)
    sections = [
        (name, int(start, 16), int(size, 16))
        for name, start, size in re.findall(r"\] (\S+) +\S+ +(\w{16}) \w+ (\w+)", table)
    ]
    rows = re.findall(r"\t(\S.*?) *// (\w+): ([0-9A-F ]+)(?:<(\S+?)(?:\+(\w+))?>)?", tool("llvm-objdump", "-d", path))
    code = [
        (text, int(at, 16), words.split())
        for text, at, words, *_ in rows
        if not text.startswith(("s_nop", "s_code_end")) and words.strip("0 ")
    ]
    places = Places([at for _, at, _ in code])

    def name(address):
        homes = [
            (section, start)
            for section, start, size in sections
            if start and start <= address < start + size + (section == ".text")
        ]
        return (
            hex(address)
            if not homes
            else places(address)
            if homes[0][0] == ".text"
            else f"{homes[0][0]}+{address - homes[0][1]}"
        )

    view, counter = [], None
    for text, at, words in code:
        literal = int("".join(reversed(words[1:])) or "0", 16)
        if re.match("s_c?branch", text):
            text = f"{text.split()[0]} {name(at + 4 + 4 * ((int(words[0][4:], 16) ^ 0x8000) - 0x8000))}"
        elif re.match("s_get_?pc", text):
            counter = at + 4
        elif text.startswith("s_add_pc"):
            text = f"jump {name((at + 4 * len(words) + literal) % 2**64)}"
        elif counter and re.match("s_add(_co)?_u32|s_add_nc_u64", text):
            text, counter = f"address {name((counter + literal) % 2**32)}", None
        view.append(text)

    def named(text):
        return re.sub(
            r"\b(?:0x(?=0{8})|(?=0{8})|DW_OP_addr 0x)([0-9a-f]{16}|(?<=addr 0x)\w+)\b",
            lambda found: name(int(found[1], 16)),
            text,
        )

    for value, size, kind, symbol in re.findall(
        r"\d+: (\w{16}) +(\d+) (\w+) .* (\S+)\n", tool("llvm-readelf", "-sW", path)
    ):
        start = int(value, 16)
        view.append(f"{symbol} {name(start)} {name(start + int(size)) if kind == 'FUNC' else size}")
        if symbol.endswith(".kd"):
            home, offset = re.search(r"\.rodata +\S+ +(\w+) (\w+)", table).groups()
            field = Path(path).read_bytes()[start - int(home, 16) + int(offset, 16) + 16 :][:8]
            view.append(f"entry {name(start + int.from_bytes(field, 'little', signed=True))}")
    view += [
        named(line)
        for line in tool("llvm-readelf", "-rW", path).splitlines()
        if "R_AMDGPU" in line and "RELATIVE" not in line
    ]
    view += [
        name(int(each, 16))
        for line in re.findall(r"(\w+) .*RELATIVE64 +(\w+)", tool("llvm-readelf", "-rW", path))
        for each in line
    ]
    view += [
        name(int(each, 16))
        for each in re.findall(r"\((?:SYMTAB|STRTAB|HASH|GNU_HASH|RELA)\) +(\w+)", tool("llvm-readelf", "-dW", path))
    ]
    debug = tool("llvm-dwarfdump", "--debug-info", "--debug-line", "--debug-frame", "--eh-frame", path).partition("\n")[
        2
    ]
    debug = re.sub(
        r"(?m)(?<=pc=)\w{8}|(?<=\.\.\.)\w{8}|(?<=^  0x)\w+(?=: CFA)", lambda found: name(int(found[0], 16)), debug
    )
    # Offsets within the debug sections, and the steps by which an address is reached, may change.
    debug = re.sub(r"(?m)\b(0x)?[0-9a-f]{8}\b|.*DW_CFA_(advance_loc|nop).*\n", "", named(debug))
    return view + debug.splitlines()


def cubin_view(tool, nvidia, nvdisasm, path):
    view, places = [], {}
    for section in re.split(r"(?m)^\s*\.section\s+", nvdisasm("-novliw", "-c", "-g", "-gp", path))[1:]:
        code, labels, sources = [], {}, {}
        for line in (" ".join(each.split()) for each in section.splitlines()):
            if found := re.fullmatch(r"/\*(\w+)\*/ (?!NOP)(.*?) ?;", line):
                code.append((int(found[1], 16), found[2], sorted(sources.values())))
            elif line.startswith("//## File"):
                sources["ptx_txt" in line] = line
            elif line.endswith(":"):
                labels[line[:-1]] = f"<{len(code)}>"
        place = places[section.partition(",")[0].removeprefix(".text.")] = Places([at for at, *_ in code])
        size = 8 if any(at % 16 for at, *_ in code) else 16
        calls = {at + size: f"after {place(at)}" for at, text, _ in code if "CALL" in text}
        calls |= {at: f"at {place(at)}" for at, text, _ in code if "LEPC" in text}
        for at, text, source in code:
            move = re.fullmatch(r"(MOV R\d+, )(0x\w+)", text)
            if move and -0x100 < int(move[2], 16) - at < 0x400:
                text = move[1] + calls.get(int(move[2], 16), move[2])
            text = text.replace(hex(-at - size), "start") if "BRX" in text else text
            view.append(re.sub(r"\.L_x_\d+", lambda found, labels=labels: labels[found[0]], text) + str(source))
    return view + _tables(nvidia("cuobjdump", "-elf", path), tool("llvm-readelf", "-SsrW", path), places, path)


def _frame_starts(table, path):
    """cuobjdump prints what is in the place, which from sm_100 on is not what the relocation puts there."""
    found = re.search(r"\] \.debug_frame +\S+ +\w+ (\w+) (\w+)", table)
    data = Path(path).read_bytes()[int(found[1], 16) :][: int(found[2], 16)] if found else b""
    relocations = table.partition("'.rela.debug_frame'")[2].partition("Relocation section")[0]
    addends = {int(at, 16): int(addend, 16) for at, addend in re.findall(r"(?m)^(\w{16}) .* \+ (\w+)$", relocations)}
    offset = 0
    while offset < len(data):
        length, common, start = struct.unpack_from("<4xQqQ", data, offset)
        if common != -1:
            yield addends.get(offset + 20, start)
        offset += 12 + length


def _tables(text, symbols, places, path):
    view, targets = [], {}

    def all_named(function, line):
        return re.sub(r"0x\w+", lambda found: places[function](int(found[0], 16)), line)

    for name, body in re.findall(r"(?ms)^\.nv\.info\.(\S+)\n(.*?)(?=^\.)", text):
        for kind, value in (
            re.findall(r"(?s)Attribute:\t(\w+)\n[^\n]*\n\tValue:\t(.*?)(?=<0x|\Z)", body) if name in places else ()
        ):
            is_code = re.search("OFFSETS|TARGETS|ANNOTATIONS", kind)
            value = all_named(name, " ".join(value.split()[::2])) if "UNUSED_LOAD" in kind else value
            view.append(" ".join((all_named(name, value) if is_code else value).split()))
            targets.setdefault(name, set()).update(re.findall(r"0x\w+", value) if "TARGETS" in kind else ())
    sections, homes = dict(re.findall(r"\[ *(\d+)\] \.text\.(\S+)", symbols)), {}
    for value, size, section, name in re.findall(r"(\w{16}) +(\d+) FUNC .* (\d+) (\S+)\n", symbols):
        start, homes[name] = int(value, 16), sections[section]
        view.append(f"{name} {all_named(homes[name], f'{start:#x} {start + int(size):#x}')}")
        targets.setdefault(homes[name], set()).update([hex(start)] * bool(start))
    for name, body in re.findall(r"(?ms)^\.nv\.constant2\.(\S+)\n(.*?)\n\n", text):
        words = [hex(int(word, 16)) for word in body.split()]
        view += [all_named(name, word) if word in targets.get(name, ()) else word for word in words]
    for name, body in re.findall(
        r"(?s)Function Name: (\S+)\n(.*?)(?=Function Name|\n\.)", text.partition("nv_debug_info_reg_sass\n")[2]
    ):
        view += [all_named(name, pair) for pair in re.findall(r", (0x\w+, 0x\w+)\n", body) if name in places]
    frames = text.partition(".section .debug_frame")[2].partition("\n.section")[0]
    starts = iter(_frame_starts(symbols, path))
    for _, size, name, steps in re.findall(
        r"(?s)initial_location: +(\w+)\s+address_range: +(\w+)\s+function: +(\S+)(.*?)(?=CIE length|Debug Frame|\Z)",
        frames,
    ):
        addresses = [next(starts)]
        for step in re.findall(r"advance_loc4 delta (-?\d+)", steps):
            addresses.append((addresses[-1] + 4 * int(step)) % 2**32)
        view.append(all_named(homes[name], " ".join(map(hex, [*addresses, addresses[0] + int(size, 16)]))))
    return view
