"""The cosines and sines of evenly spaced knots, at one multiply-add each.

With θ = step·x, both cos kθ and sin kθ follow Chebyshev's recurrence

    F(k + 2) = 2·cos 2θ·F(k) − F(k − 2)

Its rounding error grows with the square of the number of steps. So it runs as four chains, the odd
and the even knots of each wave, and starts afresh for every block of 16 knots.

A table holds the chains' first values for a few vectors of x. Three of its rows advance together:
fewer would wait for the multiplier, and more would spill out of 16 registers.
"""

from typing import Any

from lejepa._kernels.simd import (
    VECTOR_BYTES,
    fma,
    inlined,
    lanes_of,
    load,
    prefetch,
    store,
    unit_rotation,
)

BLOCK = 16
# A row has cos kθ at the four knots around the start of a block, sin kθ there, and 2·cos 2θ.
WIDTH = 9
# As many rows as fill half of a level-1 cache.
ROWS = 1536 // VECTOR_BYTES


@inlined
def get(vectors: Any, index: int) -> Any:
    return load(vectors, index * lanes_of(vectors), lanes_of(vectors))


@inlined
def put(vectors: Any, index: int, vector: Any) -> None:
    store(vectors, index * lanes_of(vectors), lanes_of(vectors), vector)


@inlined
def recur(twice_cos: Any, current: Any, previous: Any) -> Any:
    """(F(k + 2), F(k)) from (F(k), F(k − 2))."""
    return fma(twice_cos, current, previous * -1.0), current


@inlined
def tabulate(table: Any, x: Any, span: Any, count: int, step: float, knot: int) -> int:
    """Fill the table for the block that follows `knot`, and return its number of rows.

    The rows are vectors of `count` numbers of x.flat, along the (start, stop, stride) of `span`.
    Zeros fill the last vector, and make the rows a multiple of three.
    """
    start, stop, stride = span
    rows = min(ROWS, -(-(stop - start) // (3 * stride)) * 3)
    for row in range(rows):
        at = start + row * stride
        prefetch(x, at + ROWS * stride)
        angle = load(x, at, min(count, stop - at)) * step
        cos_less_one, sin = unit_rotation(angle)
        cos, twice_sin = cos_less_one + 1, sin + sin
        cos2 = fma(twice_sin, sin * -1.0, 1)
        zero = load(x, 0, 0)
        cosines, sines = (cos, zero + 1, cos, cos2), (sin * -1.0, zero, sin, twice_sin * cos)
        for i in range(4):
            put(table, row * WIDTH + i, cosines[i])
            put(table, row * WIDTH + 4 + i, sines[i])
        put(table, row * WIDTH + 8, cos2 + cos2)
        if knot:
            _turn(table, row * WIDTH, angle * knot)
    return rows


@inlined
def _turn(table: Any, at: int, angle: Any) -> None:
    """Add an angle to the four of a row."""
    cos_less_one, sin = unit_rotation(angle)
    for i in range(at, at + 4):
        real, imag = get(table, i), get(table, i + 4)
        put(table, i, fma(imag, sin * -1.0, fma(real, cos_less_one, real)))
        put(table, i + 4, fma(real, sin, fma(imag, cos_less_one, imag)))


@inlined
def _start(table: Any, row: int, wave: int, parity: int) -> Any:
    """A chain's first value in the block, and the one before."""
    at = row * WIDTH + 4 * wave + parity
    return get(table, at + 2), get(table, at)


@inlined
def add_waves(sums: Any, table: Any, rows: int) -> None:
    """Add all rows' cosines and sines at the block's knots to the 2·BLOCK vectors of `sums`."""
    for row in range(0, rows, 3):
        at = row * WIDTH + 8
        u, v, w = get(table, at), get(table, at + WIDTH), get(table, at + 2 * WIDTH)
        for chain in range(4):
            wave, parity = chain >> 1, chain & 1
            a = _start(table, row, wave, parity)
            b = _start(table, row + 1, wave, parity)
            c = _start(table, row + 2, wave, parity)
            for i in range(BLOCK // 2):
                k = wave * BLOCK + parity + 2 * i
                put(sums, k, get(sums, k) + a[0] + b[0] + c[0])
                a, b, c = recur(u, a[0], a[1]), recur(v, b[0], b[1]), recur(w, c[0], c[1])


@inlined
def add_series(results: Any, terms: Any, table: Any, rows: int) -> None:
    """Add to each row's result its waves times the 2·BLOCK vectors of `terms`: Clenshaw's rule."""
    for row in range(0, rows, 3):
        at = row * WIDTH + 8
        u, v, w = get(table, at), get(table, at + WIDTH), get(table, at + 2 * WIDTH)
        for chain in range(4):
            wave, parity = chain >> 1, chain & 1
            last = wave * BLOCK + parity + BLOCK - 2
            a = b = c = get(terms, last), load(terms, 0, 0)
            for i in range(1, BLOCK // 2):
                term = get(terms, last - 2 * i)
                a = recur(u, a[0], a[1] - term)
                b = recur(v, b[0], b[1] - term)
                c = recur(w, c[0], c[1] - term)
            chains = a, b, c
            for i in range(3):
                first, before = _start(table, row + i, wave, parity)
                result = fma(chains[i][0], first, get(results, row + i))
                put(results, row + i, fma(chains[i][1], before * -1.0, result))
