"""The processors, and what sets their generations apart besides opcodes."""

from collections.abc import Callable, Mapping
from typing import NamedTuple

from gpuisa.engine.spelling import either, nearest
from gpuisa.errors import TargetError
from gpuisa.isa.amd import encodings

SYNTAXES = ("llvm", "llvm16")


class Generation(NamedTuple):
    level: int
    encodings: Callable[[], list[encodings.Encoding]]
    sgprs: int
    specials: Mapping[int, str]
    """The 32-bit registers with names of their own, by operand code."""
    absent: frozenset[str]
    """Of those, the ones that LLVM prints but the hardware lacks."""
    counters: Mapping[str, str]
    """The bits of each counter in `s_waitcnt`."""
    constant_bus: int
    features: Mapping[str, bool]
    """The features that can be switched, with their defaults."""


_SPECIALS = {
    106: "vcc_lo",
    107: "vcc_hi",
    126: "exec_lo",
    127: "exec_hi",
    230: "src_flat_scratch_base_lo",
    231: "src_flat_scratch_base_hi",
    235: "src_shared_base",
    236: "src_shared_limit",
    237: "src_private_base",
    238: "src_private_limit",
    239: "src_pops_exiting_wave_id",
    251: "src_vccz",
    252: "src_execz",
    253: "src_scc",
    254: "src_lds_direct",
}
_LATER = frozenset({"src_flat_scratch_base_lo", "src_flat_scratch_base_hi"})

GFX9 = Generation(
    level=9,
    encodings=encodings.gfx9,
    sgprs=102,
    specials=_SPECIALS
    | {
        102: "flat_scratch_lo",
        103: "flat_scratch_hi",
        104: "xnack_mask_lo",
        105: "xnack_mask_hi",
        124: "m0",
        125: "null",
    },
    absent=_LATER | {"null"},
    counters={"vmcnt": "0-3,14-15", "expcnt": "4-6", "lgkmcnt": "8-11"},
    constant_bus=1,
    features={},
)
GFX11 = Generation(
    level=11,
    encodings=encodings.gfx11,
    sgprs=106,
    specials=_SPECIALS | {124: "null", 125: "m0"},
    absent=_LATER | {"src_pops_exiting_wave_id", "src_vccz", "src_execz"},
    counters={"vmcnt": "10-15", "expcnt": "0-2", "lgkmcnt": "4-9"},
    constant_bus=2,
    features={"wavefrontsize64": False, "real-true16": True},
)

PROCESSORS = {"gfx900": GFX9, "gfx1100": GFX11}

# These change how code runs or is compiled, not how it is encoded.
_MODES = ("xnack", "sramecc")
_NEUTRAL = (*_MODES, "cumode")
_FIXED_FEATURES = {"wavefrontsize64": True, "real-true16": False}


class Chip(NamedTuple):
    """A processor with its features settled, in one syntax."""

    processor: str
    wave64: bool
    true16: bool
    syntax: str

    @property
    def generation(self) -> Generation:
        return PROCESSORS[self.processor]

    @property
    def level(self) -> int:
        return self.generation.level

    @property
    def features(self) -> str:
        """Those that differ from the processor's defaults."""
        settings = {"wavefrontsize64": self.wave64, "real-true16": self.true16}
        return ",".join(
            "-+"[settings[name]] + name for name, usual in self.generation.features.items() if settings[name] != usual
        )

    def lane_mask(self, name: str) -> tuple[str, ...]:
        """The halves of `vcc` or `exec` that a wave uses."""
        return (f"{name}_lo", f"{name}_hi") if self.wave64 else (f"{name}_lo",)


def lineage() -> dict[str, list[str]]:
    """The processors that differ, each with those that are the same."""
    return {name: [] for name in PROCESSORS}


def find_chip(name: str, features: str = "", syntax: str | None = None) -> Chip:
    """The chip for a target such as `gfx900:xnack-`, and features as llvm-mc's `-mattr` takes them."""
    processor, *modes = name.split(":")
    for mode in modes:
        if mode[:-1] not in _MODES or mode[-1] not in "+-":
            raise TargetError(
                f"unknown mode '{mode}' in target '{name}'; expected xnack or sramecc, with + or - after it"
            )
    syntax = (syntax or SYNTAXES[0]).lower()
    if syntax not in SYNTAXES:
        raise TargetError(f"unknown syntax '{syntax}' for {processor}; expected {either(SYNTAXES)}")
    switchable = PROCESSORS[processor].features
    settled = _FIXED_FEATURES | dict(switchable)
    asked: dict[str, bool] = {}
    for item in filter(None, features.lower().replace(",", " ").split()):
        feature = item[1:] if item[0] in "+-" else item
        known = [*_FIXED_FEATURES, "wavefrontsize32", *_NEUTRAL]
        if feature not in known:
            raise TargetError(f"unknown feature '{feature}'{nearest(feature, known)}")
        asked[feature] = item[0] != "-"
    if "wavefrontsize32" in asked:
        wave32 = asked.pop("wavefrontsize32")
        if asked.setdefault("wavefrontsize64", not wave32) and wave32:
            raise TargetError("wavefrontsize32 and wavefrontsize64 exclude each other")
    for feature in asked.keys() & settled.keys():
        if feature not in switchable and asked[feature] != settled[feature]:
            raise TargetError(f"{processor} cannot switch {feature} {'on' if asked[feature] else 'off'}")
        settled[feature] = asked[feature]
    return Chip(processor, settled["wavefrontsize64"], settled["real-true16"], syntax)
