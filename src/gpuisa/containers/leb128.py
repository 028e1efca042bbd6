"""Numbers of variable length, as DWARF has them."""


def unsigned_leb(number: int, least: int = 1) -> bytes:
    count = max((number.bit_length() + 6) // 7, least)
    return bytes(number >> 7 * index & 0x7F | 0x80 * (index < count - 1) for index in range(count))


def signed_leb(number: int) -> bytes:
    count = (number if number >= 0 else ~number).bit_length() // 7 + 1
    return unsigned_leb(number % (1 << 7 * count), count)
