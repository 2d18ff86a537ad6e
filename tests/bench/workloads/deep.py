"""Keeps CPython busy about 40 native frames deep: each call through map() re-enters the interpreter."""


def descend(levels):
    if levels:
        return sum(map(descend, [levels - 1]))
    return len(sorted(str(number * number) for number in range(2000)))


while True:
    descend(4)
