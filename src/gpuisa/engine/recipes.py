"""A short cut for lines that differ from an earlier one only in their digits.

Such a line has the same operands in the same places, so the form is known and only the claims are looked up.
Wherever that might not hold, the answer is None, and the line goes the long way.
"""

import re
from collections.abc import Container, Sequence

from gpuisa.engine.codec import CACHE_LIMIT, Claim, Codec, Mismatch
from gpuisa.engine.expressions import Scope
from gpuisa.engine.fit import Encoded, Refusal, keyword_of, pair
from gpuisa.engine.form import Form, Slot

_DIGITS = b"0123456789"
_new = tuple.__new__  # twice as fast as a named tuple's own constructor


class _Claims(dict[str, Claim | None]):
    """What the texts in one place claim. None is for one that is refused there, or needs more care."""

    def __init__(self, slot: Slot, keywords: Container[str]) -> None:
        self._codec, self._keywords = slot.codec, keywords

    def __missing__(self, text: str) -> Claim | None:
        keyword, scope = keyword_of(text), Scope()
        is_own = keyword in self._codec.keywords if self._codec.keywords else keyword not in self._keywords
        claim = self._codec.claim(text, scope) if is_own else None
        if len(self) > CACHE_LIMIT:
            self.clear()
        self[text] = plain = claim if isinstance(claim, Claim) and not (claim.warning or scope.lookups) else None
        return plain


class _Recipe:
    __slots__ = ("allowed", "form", "is_plain", "places", "rivals", "shaped", "watched")

    def __init__(self, encoded: Encoded, form: Form, places: list[_Claims], rivals: list[tuple[int, Codec]]) -> None:
        self.form, self.places, self.rivals = form, places, rivals
        """Each earlier form has an operand that must go on refusing its text."""
        self.shaped = [(each.position, each.slot.codec) for each in encoded.operands if each.claim and each.claim.shape]
        self.is_plain = not (rivals or self.shaped)
        self.watched, self.allowed = 0, set[int]()
        """The bits that the rules depend on, and their values that have passed."""
        for rule in form.behaviour.rules:
            unseen = (each.claim.mask for each in encoded.operands if each.claim and re.match(rule.ignores, each.text))
            self.watched |= ~sum(set(unseen))

    def holds(self, pieces: list[str], word: int) -> bool:
        scope = Scope()
        if any(not isinstance(codec.claim(pieces[place], scope), Mismatch) for place, codec in self.rivals):
            return False
        try:
            for place, codec in self.shaped:
                codec.confirm(self.places[place][pieces[place]] or Claim(0, 0), word)
        except Mismatch:
            return False
        return not scope.lookups

    def obeys_rules(self, word: int) -> bool:
        if any(rule.check(self.form, word) for rule in self.form.behaviour.rules):
            return False
        if len(self.allowed) < CACHE_LIMIT:
            self.allowed.add(word & self.watched)
        return True


class Recipes:
    def __init__(self) -> None:
        self._recipes: dict[tuple[str, bytes], _Recipe] = {}
        self._places: dict[tuple[Codec, tuple[str, ...]], _Claims] = {}

    def learn(self, line: str, encoded: Encoded, pieces: list[str], refused: Sequence[tuple[Form, Refusal]]) -> None:
        """From a line without comments or a suffix, and the forms that it did not fit."""
        form, (mnemonic, _, rest) = encoded.form, line.strip().partition(" ")
        slots = [each.slot for each in encoded.operands]
        if not form or not rest.isascii() or rest.replace(",", " ").split() != pieces or len(set(slots)) != len(pieces):
            return
        rivals = []
        for rival, refusal in refused:
            slot = pair(rival, pieces)[refusal.position][0] if 0 <= refusal.position < len(pieces) else None
            if not slot or not isinstance(slot.codec.claim(pieces[refusal.position], Scope()), Mismatch):
                return
            rivals.append((refusal.position, slot.codec))
        keywords = tuple(form.named)
        places = [self._places.setdefault((slot.codec, keywords), _Claims(slot, keywords)) for slot in slots]
        if len(self._recipes) > CACHE_LIMIT:
            self._recipes.clear()
        self._recipes[mnemonic, rest.encode().translate(None, _DIGITS)] = _Recipe(encoded, form, places, rivals)

    def encode(self, line: str, shadowed: Container[str] = ()) -> Encoded | None:
        """The result does not list its operands. `shadowed` are the mnemonics that now mean something else."""
        mnemonic, _, rest = line.strip().partition(" ")
        recipe = self._recipes.get((mnemonic, rest.encode("ascii", "replace").translate(None, _DIGITS)))
        if recipe is None or mnemonic in shadowed:
            return None
        pieces, form, places = rest.replace(",", " ").split(), recipe.form, recipe.places
        if len(pieces) != len(places):
            return None
        mask, bits = form.mask, form.match
        for claim in map(dict.__getitem__, places, pieces):
            if claim is None:
                return None
            own_mask, own_bits = claim[0], claim[1]
            if (own_bits ^ bits) & own_mask & mask:
                return None
            mask |= own_mask
            bits |= own_bits & own_mask
        word = bits | form.defaults & ~mask
        if not (recipe.is_plain or recipe.holds(pieces, word)):
            return None
        if recipe.watched and word & recipe.watched not in recipe.allowed and not recipe.obeys_rules(word):
            return None
        size = form.size_of(word) if mask >> 8 * form.size or not recipe.is_plain else form.size
        return _new(Encoded, (word.to_bytes(size, "little"), form, (), 0, 0, 0))
