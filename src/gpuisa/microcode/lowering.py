"""From what an instruction computes to the step that does it."""

import struct
from array import array
from collections.abc import Callable, Mapping, Sequence
from functools import cache, lru_cache
from typing import ClassVar

from gpuisa.microcode.micro_code import Located, location_in, number
from gpuisa.microcode.numbers import Numbers, bits_of, is_small, is_wide
from gpuisa.microcode.steps import (
    ALL_LANES,
    AREA_BITS,
    CONDITION,
    MOST_LANES,
    NO_QUEUE,
    ONE_NAN,
    PRODUCT_PLAN,
    SIDE_BITS,
    USE_KEPT,
    USE_PER_LANE,
    USE_SHIFT,
    VECTOR_BYTES,
    WORD_BYTES,
    Area,
    MachineStep,
    Micro,
    Primitive,
    Turns,
    format_detail,
)
from gpuisa.semantics.actions import (
    Action,
    Arrival,
    Computation,
    Departure,
    Fork,
    Jump,
    Push,
    RegisterWrite,
    Signal,
    Store,
    Unwinding,
)
from gpuisa.semantics.types import BF16, Rounding, Type, unsigned
from gpuisa.semantics.values import PER_LANE, UNIFORM, Arrangement, Term, Verb, from_bits

_MOST_TABLES = 256
_INTEGER = {
    Verb.ADD: Primitive.ADD,
    Verb.SUBTRACT: Primitive.SUBTRACT,
    Verb.MULTIPLY: Primitive.MULTIPLY,
}
_FLOAT = {
    Verb.ADD: Primitive.FLOAT_ADD,
    Verb.SUBTRACT: Primitive.FLOAT_SUBTRACT,
    Verb.MULTIPLY: Primitive.FLOAT_MULTIPLY,
    Verb.DIVIDE: Primitive.FLOAT_DIVIDE,
    Verb.FMA: Primitive.FMA,
    Verb.SQRT: Primitive.SQRT,
    Verb.SCALE: Primitive.SCALE,
    Verb.INTEGRAL: Primitive.INTEGRAL,
    Verb.MINIMUM: Primitive.MINIMUM,
    Verb.MAXIMUM: Primitive.MAXIMUM,
}
_FLOAT_COMPARISONS = {
    Verb.EQUAL: Primitive.FLOAT_EQUAL,
    Verb.LESS: Primitive.FLOAT_LESS,
    Verb.AT_MOST: Primitive.FLOAT_AT_MOST,
}
_OF_ANY_TYPE = (
    Verb.AND,
    Verb.OR,
    Verb.XOR,
    Verb.SELECT,
    Verb.COUNT_ONES,
    Verb.LEADING_ZEROS,
    Verb.REVERSE,
)
_LAZY = (Verb.RARELY, Verb.NAMED)
"""They do not always need all their operands."""
_APPROXIMATED = (Verb.EXP2, Verb.LOG2, Verb.SINE, Verb.COSINE)


class RegisterLayout:
    """A wave's registers: a word for each number, and then a vector for each. A register uses one of the two."""

    def __init__(self, unnamed: Sequence[str], named: Sequence[str], lanes: int, aliases: Mapping[str, str]) -> None:
        """The `unnamed` ones are not in the machine model. Each of `aliases` is another name for a register."""
        self.unnamed, self.names, self.lanes = frozenset(unnamed), [*unnamed, *named], lanes
        self.numbers = {name: number for number, name in enumerate(self.names)}
        for alias, name in aliases.items():
            self.numbers[alias] = self.numbers[name]
            self.names[self.numbers[name]] = alias
        self.vectors_start = -(-WORD_BYTES * len(self.names) // VECTOR_BYTES) * VECTOR_BYTES

    def offset(self, number: int, is_per_lane: bool) -> int:
        return self.vectors_start + VECTOR_BYTES * number if is_per_lane else WORD_BYTES * number


@cache
def _cells(arrangement: Arrangement) -> bytes:
    return b"".join(struct.pack("<HH", *cell) for cell in arrangement.cells)


@lru_cache(_MOST_TABLES)
def _entries(table: tuple[int, ...], type: Type) -> bytes:
    numbers = [bits_of(entry % (1 << type.bits), type).number for entry in table]
    return struct.pack(f"<{len(numbers)}{'Q' if is_wide(type) else 'I'}", *numbers)


class Lowering(Numbers):
    def __init__(self, layout: RegisterLayout) -> None:
        super().__init__()
        self._layout, self._lanes = layout, layout.lanes
        self._held: dict[int, Located] = {}
        self._reads: dict[int, int] = {}
        self._writes: list[int] = []
        self.copy_queue: int | None = None
        """That of its copies, unless it is the one that the step enters."""
        self.names: set[str] = set()
        """Of the registers that it uses."""

    def _count(self, extent: int) -> int:
        return self._lanes if extent == PER_LANE else max(extent, 1)

    def _use(self, register: Term) -> int:
        self.names.add(register.detail)
        return self._layout.numbers[register.detail] << USE_SHIFT | (USE_PER_LANE if register.extent else 0)

    def _location(self, register: Term) -> int:
        offset = self._layout.offset(self._layout.numbers[register.detail], register.extent != UNIFORM)
        return location_in(Area.REGISTERS, offset)

    def held(self, value: Term) -> Located:
        if id(value) not in self._held:
            operands = [self.held(operand) for operand in value.operands if value.verb not in _LAZY]
            self._held[id(value)] = self._METHODS[value.verb](self, value, *operands)
        return self._held[id(value)]

    def _constant(self, value: Term) -> Located:
        return bits_of(value.detail, value.type)

    def _table(self, value: Term) -> Located:
        return Located(self.pool(_entries(value.detail, value.type)), len(value.detail), is_wide(value.type))

    def _register(self, value: Term) -> Located:
        use = self._use(value)
        if value.verb is Verb.KEPT:
            self._reads.setdefault(use, use | USE_KEPT)
        else:
            self._reads[use] = use
        return Located(self._location(value), self._count(value.extent), False)

    def _named(self, value: Term) -> Located:
        return self.held(value.operands[0])

    def _of_any_type(self, value: Term, *operands: Located) -> Located:
        return self.apply(Primitive[value.verb.name], *operands)

    def _rarely(self, value: Term) -> Located:
        condition, rare, usual = value.operands
        holds, if_false = self.held(condition), self.held(usual)
        lanes = self.emit(Primitive.BALLOT, False, self._lanes, False, (self.place(holds, self._lanes),))
        held_before = dict(self._held)
        with self.unless_zero(lanes):
            if_true = self.held(rare)
        self._held = held_before
        return self.apply(Primitive.SELECT, holds, if_true, if_false)

    def _approximated(self, value: Term, a: Located) -> Located:
        return self.approximated(Primitive[value.verb.name], a, value.type)

    def _arithmetic(self, value: Term, *operands: Located) -> Located:
        type = value.type
        if not type.is_float:
            return self.fitted(self.apply(_INTEGER[value.verb], *operands), type)
        inputs = [
            self.float_operand(held, type) if operand.type.is_float else held
            for held, operand in zip(operands, value.operands, strict=True)
        ]
        detail = value.detail
        if detail is None:
            detail = type.rounding | (ONE_NAN if type.has_one_nan and not is_small(type) else 0)
        if value.verb is Verb.FMA and type.name == BF16.name and type.rounding is Rounding.NEAREST_EVEN:
            return self.float_result(self.fused_to_odd(*inputs), type)
        return self.float_result(self.apply(_FLOAT[value.verb], *inputs, detail=detail), type)

    def _extreme(self, value: Term, a: Located, b: Located) -> Located:
        type, is_minimum = value.type, value.verb is Verb.MINIMUM
        if not type.is_float:
            a_wins = self.less(a, b, type) if is_minimum else self.less(b, a, type)
            return self.apply(Primitive.SELECT, a_wins, a, b)
        result = self._arithmetic(value, a, b)
        if value.detail and is_small(type):  # to widen a signalling NaN is to quiet it
            for held in (b, a):
                result = self._unless_signalling(held, result, value)
        return result

    def _unless_signalling(self, held: Located, result: Located, value: Term) -> Located:
        quiet, magnitude = 1 << value.type.fraction_bits - 1, value.type.sign_bit - 1
        least_nan = magnitude - 2 * quiet + 2
        payload = self.apply(Primitive.SUBTRACT, self.apply(Primitive.AND, held, number(magnitude)), number(least_nan))
        signals = self.apply(Primitive.LESS, payload, number(quiet - 1))
        return self.apply(Primitive.SELECT, signals, self.apply(Primitive.OR, held, number(quiet)), result)

    def _not(self, value: Term, a: Located) -> Located:
        return self.apply(Primitive.XOR, a, bits_of((1 << value.type.bits) - 1, value.type))

    def _negate(self, value: Term, a: Located) -> Located:
        if value.type.is_float:
            return self.apply(Primitive.XOR, a, bits_of(value.type.sign_bit, value.type))
        return self.fitted(self.apply(Primitive.SUBTRACT, number(0, a.is_wide), a), value.type)

    def _absolute(self, value: Term, a: Located) -> Located:
        if value.type.is_float:
            return self.apply(Primitive.AND, a, bits_of(value.type.sign_bit - 1, value.type))
        is_negative = self.less(a, number(0, a.is_wide), value.type)
        return self.apply(Primitive.SELECT, is_negative, self._negate(value, a), a)

    def _shift(self, value: Term, a: Located, count: Located) -> Located:
        type = value.type
        if count.is_wide:
            count = self.apply(Primitive.LOW, count)
        if is_small(type):
            count = self.apply(Primitive.AND, count, number(type.bits - 1))
        if value.verb is Verb.SHIFT_LEFT:
            return self.fitted(self.apply(Primitive.SHIFT_LEFT, a, count), type)
        return self.apply(Primitive.SHIFT_SIGNED if type.is_signed else Primitive.SHIFT_RIGHT, a, count)

    def _comparison(self, value: Term, a: Located, b: Located) -> Located:
        type = value.operands[0].type
        if type.is_float:
            primitive = _FLOAT_COMPARISONS[value.verb]
            return self.apply(primitive, self.float_operand(a, type), self.float_operand(b, type))
        if value.verb is Verb.EQUAL:
            return self.apply(Primitive.EQUAL, a, b)
        if value.verb is Verb.LESS:
            return self.less(a, b, type)
        return self.apply(Primitive.XOR, self.less(b, a, type), number(1))

    def _convert(self, value: Term, a: Located) -> Located:
        return self.converted(a, value.operands[0].type, value.type)

    def _field(self, value: Term, a: Located) -> Located:
        return self.field(a, value.operands[0].type, value.detail, value.type)

    def _join(self, value: Term, *parts: Located) -> Located:
        if [operand.type.bits for operand in value.operands] == [32, 32]:
            low, high = parts
            is_uniform = low.length == high.length == 1
            if is_uniform and low.location is not None and high.location == low.location + (WORD_BYTES << AREA_BITS):
                return Located(low.location, 1, True)  # they lie side by side already
            return self.apply(Primitive.JOIN, low, high)
        result, start = number(0, is_wide(value.type)), 0
        for part, operand in zip(parts, value.operands, strict=True):
            bits = self.field(part, operand.type, 0, unsigned(operand.type.bits))
            if result.is_wide and not bits.is_wide:
                bits = self.apply(Primitive.WIDEN, bits)
            result = self.apply(Primitive.OR, self.apply(Primitive.SHIFT_LEFT, bits, number(start)), result)
            start += operand.type.bits
        return result

    def _mask(self, mask: Located) -> int:
        """The machine reads 64 bits, and ignores those beyond the last lane."""
        if not mask.is_wide and (self._lanes > 32 or mask.location is None):
            mask = self.apply(Primitive.WIDEN, mask)
        return self.place(mask, 1)

    def _lane_bit(self, value: Term, mask: Located) -> Located:
        return self.emit(Primitive.LANE_BIT, False, self._lanes, False, (self._mask(mask),))

    def _ballot(self, value: Term, condition: Located) -> Located:
        mask = self.emit(Primitive.BALLOT, False, self._lanes, False, (self.place(condition, self._lanes),))
        return Located(mask.location, 1, is_wide(value.type))

    def _from_lane(self, value: Term, a: Located, lane: Located) -> Located:
        if a.length == 1:
            return a
        locations = self.place(a, a.length), self.place(lane, lane.length)
        return self.emit(Primitive.GATHER, a.is_wide, lane.length, a.is_wide, locations, a.length)

    def _to_lane(self, value: Term, a: Located, lane: Located, senders: Located) -> Located:
        locations = self.place(a, self._lanes), self.place(lane, self._lanes), self._mask(senders)
        return self.emit(Primitive.SCATTER, a.is_wide, self._lanes, a.is_wide, locations)

    def _load(self, value: Term, address: Located, lanes: Located | None = None) -> Located:
        count, size = self._count(value.extent), value.detail
        mask = self._mask(number(1) if lanes is None else lanes)
        result = self.reserve(count * (size + -size % WORD_BYTES))
        self.add(Micro(Primitive.LOAD, False, count, result, self.place(address, count), mask, detail=size))
        return Located(result, count, False)

    def _word(self, value: Term, first: Located) -> Located:
        assert first.location is not None
        return first._replace(location=first.location + (value.detail * first.size << AREA_BITS))

    def _elements(self, value: Term, *words: Located) -> Located:
        type, lanes = value.type, number(self._lanes)
        locations = self.side_by_side(words, self._lanes), self.pool(_cells(value.detail)), self.place(lanes, 1)
        bits = self.emit(Primitive.UNPACK, is_wide(type), value.extent, is_wide(type), locations, type.bits)
        return self.fitted(bits, type) if type.is_signed else bits

    def _product(self, value: Term, *matrices: Located) -> Located:
        m, n, k, blocks = value.detail
        counts = blocks * m * k, blocks * k * n, blocks * m * n
        locations = tuple(map(self.place, matrices, counts))
        detail = (k << SIDE_BITS | n) << SIDE_BITS | m
        return self.emit(Primitive.PRODUCT, is_wide(value.type), counts[-1], is_wide(value.type), locations, detail)

    def _aligned_product(self, value: Term, *matrices: Located) -> Located:
        (m, n, k, blocks), summation = value.detail
        types = [operand.type for operand in value.operands]
        counts = blocks * m * k, blocks * k * n, blocks * m * n
        locations = tuple(map(self.place, map(self.to_double, matrices, types), counts))
        spare_bits = max(value.type.fraction_bits - summation.fraction_bits, 0)
        format = value.type._replace(
            bits=value.type.bits - spare_bits, fraction_bits=value.type.fraction_bits - spare_bits
        )
        least_exponents = [1 - type.bias for type in types]
        plan = PRODUCT_PLAN.pack(m, n, k, *summation, *least_exponents, format_detail(format), spare_bits)
        return self.emit(Primitive.ALIGNED_PRODUCT, False, counts[-1], False, locations, self.pool(plan))

    def _packed(self, value: Term, matrix: Located) -> Located:
        arrangement, words = value.detail
        count, size = len(arrangement.cells), words * self._lanes * WORD_BYTES
        locations = self.place(matrix, count), self.pool(_cells(arrangement))
        sizes = self.pool(struct.pack("<II", self._lanes, size))
        result, bits = self.reserve(size), value.operands[0].type.bits
        self.add(Micro(Primitive.PACK, matrix.is_wide, count, result, *locations, sizes, bits))
        return Located(result, self._lanes, False)

    def _store(self, store: Store, queue: int) -> Micro:
        count = self._lanes
        address, mask = self.place(self.held(store.address), count), self._mask(self.held(store.lanes))
        words = self.side_by_side([self.held(word) for word in store.words], count)
        return Micro(
            Primitive.STORE, False, count, queue if store.is_copy else NO_QUEUE, address, mask, words, store.size
        )

    def _assignment(self, assignment: RegisterWrite, may_be_overwritten: bool) -> Micro:
        register, value, lanes, is_mask = assignment
        held, count, use = self.held(value), self._count(register.extent), self._use(register)
        assert value.type.bits == 32 and held.length in (1, count), "it does not fit its register"
        source = self.place(held, count)
        if may_be_overwritten and source % (1 << AREA_BITS) == Area.REGISTERS:
            source = self.place(self.emit(Primitive.COPY, False, count, False, (source,)), count)
        self._writes.append(use)
        if lanes is None:
            return Micro(Primitive.SET, False, 1, self._location(register), source, 0, is_mask, use >> USE_SHIFT)
        mask = self._mask(self.held(lanes))
        return Micro(Primitive.SET_LANES, False, count, self._location(register), source, mask, 0, use >> USE_SHIFT)

    def _uniform(self, value: Term) -> int:
        return self.place(self.held(value), 1)

    def _flow(self, action: Action) -> Micro:
        if isinstance(action, Jump):
            return Micro(Primitive.JUMP, a=self._uniform(action.destination), b=self._uniform(action.condition))
        if isinstance(action, Fork):
            count, mask = self._count(action.destination.extent), self._mask(self.held(action.lanes))
            return Micro(Primitive.BRANCH, length=count, a=self.place(self.held(action.destination), count), b=mask)
        if isinstance(action, Departure):
            return Micro(Primitive.LEAVE, b=self._mask(self.held(action.lanes)))
        if isinstance(action, Push):
            return Micro(Primitive.PUSH, a=self._uniform(action.destination), c=action.repeats, detail=action.kind)
        if isinstance(action, Unwinding):
            return Micro(Primitive.UNWIND, b=self._mask(self.held(action.lanes)), detail=action.kind)
        if isinstance(action, Arrival):
            barrier, waves, tally = map(self._uniform, action)
            return Micro(Primitive.ARRIVE, a=barrier, b=waves, c=tally)
        assert isinstance(action, Signal)
        return Micro(Primitive[action.name])

    def _act(self, computation: Computation, copy_queue: int) -> None:
        """Uniform registers are set last, as masks and destinations are read from them."""
        if computation.meeting is not None:
            lanes = self._mask(self.held(computation.meeting))
            self.add(Micro(Primitive.MEET, a=lanes, detail=computation.is_impatient))
        stores, vectors, flows, uniforms = (list[Micro]() for _ in range(4))
        has_several = len(computation.actions) > 1
        for action in computation.actions:
            if isinstance(action, RegisterWrite):
                (uniforms if action.lanes is None else vectors).append(self._assignment(action, has_several))
            elif isinstance(action, Store):
                stores.append(self._store(action, copy_queue))
            else:
                flows.append(self._flow(action))
        for micro in (*stores, *vectors, *flows, *uniforms):
            self.add(micro)

    def wait(self, counter: int, most: int) -> None:
        self.add(Micro(Primitive.WAIT, a=counter, detail=most))

    def end_group(self, queue: int) -> None:
        """Unlike a step that enters the queue, it has no result to wait for."""
        self.add(Micro(Primitive.END_GROUP, a=queue))

    def step(
        self, computation: Computation, size: int, conditions: Mapping[str, tuple[int, int]], queues: Sequence[int] = ()
    ) -> MachineStep:
        """`conditions` has a mask and bits for each register that was known."""
        queue, other_queue = (*queues, NO_QUEUE, NO_QUEUE)[:2]
        self._act(computation, queue if self.copy_queue is None else self.copy_queue)
        lanes = ALL_LANES if computation.lanes is None else self._mask(self.held(computation.lanes))
        assert lanes == ALL_LANES or lanes % (1 << AREA_BITS) == Area.REGISTERS
        numbers = self._layout.numbers
        self._reads |= {numbers[name] << USE_SHIFT: numbers[name] << USE_SHIFT for name in conditions}
        return MachineStep(
            size,
            lanes,
            Turns[computation.atomicity.name],
            queue,
            other_queue,
            b"".join(CONDITION.pack(numbers[name], *condition) for name, condition in conditions.items()),
            array("i", self._reads.values()).tobytes(),
            array("i", self._writes).tobytes(),
            bytes(self.micros),
            bytes(self.constants),
        )

    _METHODS: ClassVar[Mapping[Verb, Callable[..., Located]]] = {
        Verb.CONSTANT: _constant,
        Verb.TABLE: _table,
        **dict.fromkeys((Verb.REGISTER, Verb.KEPT), _register),
        **dict.fromkeys(_FLOAT, _arithmetic),
        **dict.fromkeys((Verb.MINIMUM, Verb.MAXIMUM), _extreme),
        **dict.fromkeys(_OF_ANY_TYPE, _of_any_type),
        **dict.fromkeys(_APPROXIMATED, _approximated),
        Verb.RARELY: _rarely,
        Verb.NAMED: _named,
        Verb.NOT: _not,
        Verb.NEGATE: _negate,
        Verb.ABSOLUTE: _absolute,
        **dict.fromkeys((Verb.SHIFT_LEFT, Verb.SHIFT_RIGHT), _shift),
        **dict.fromkeys(_FLOAT_COMPARISONS, _comparison),
        Verb.CONVERT: _convert,
        Verb.FIELD: _field,
        Verb.JOIN: _join,
        Verb.LANE_BIT: _lane_bit,
        Verb.BALLOT: _ballot,
        Verb.FROM_LANE: _from_lane,
        Verb.TO_LANE: _to_lane,
        Verb.LOAD: _load,
        Verb.WORD: _word,
        Verb.ELEMENTS: _elements,
        Verb.PRODUCT: _product,
        Verb.ALIGNED_PRODUCT: _aligned_product,
        Verb.PACKED: _packed,
    }


def folded(term: Term) -> Term | None:
    """The constant that a term of constants comes to, if that needs no machine."""
    if term.type.bits > 64:
        return None
    held = Lowering(RegisterLayout((), (), MOST_LANES, {})).held(term)
    return from_bits(held.number, term.type) if held.location is None else None
