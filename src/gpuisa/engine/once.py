"""`cache` and `cached_property`, except that threads that race all get the same object.

Tables are built on first use, and their fields, codecs and forms are compared by identity. With functools, each racing
thread would keep the one that it made. For the same reason, a dictionary of such objects is filled with `setdefault`.
"""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from functools import cache, cached_property
else:

    def cache(function):
        made = {}

        @functools.wraps(function, updated=())
        def first(*arguments, **named):
            return made.setdefault((*arguments, *named.items()), function(*arguments, **named))

        return functools.cache(first)

    class cached_property:
        def __init__(self, function):
            self._function, self.__doc__ = function, function.__doc__

        def __set_name__(self, owner, name):
            self._name = name

        def __get__(self, instance, owner=None):
            return self if instance is None else instance.__dict__.setdefault(self._name, self._function(instance))


__all__ = ["cache", "cached_property"]
