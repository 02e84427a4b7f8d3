"""Rounds whole arrays to the very floats that Python gives one at a time. numpy's own `round` does not."""

from functools import cache

from ..contracts.arrays import Floats, Mask, np

_MOST_PLACES = 22  # a float holds no higher power of ten exactly
_HALVES_END = 2.0**52  # from here on, a float holds no half


def to_places(values: Floats, places: int) -> Floats:
    """Return `round(value, places)` of each value, for 0 to 22 places."""
    result, unsure = _nearest(values, powers_of_ten()[places])
    result[unsure] = [round(value, places) for value in values[unsure].tolist()]
    return result


def to_digits(values: Floats, digits: int) -> Floats:
    """Return each value as the format `%g` writes it with this many significant digits, up to 12."""
    with np.errstate(all="ignore"):
        places = digits - 1 - np.floor(np.log10(np.abs(values)))
    usable = np.fmin(np.fmax(places, 0), _MOST_PLACES)
    result, unsure = _nearest(values, powers_of_ten()[usable.astype(np.intp)])
    unsure |= (places < 0) | (places > _MOST_PLACES)
    result[unsure] = [float(f"{value:.{digits}g}") for value in values[unsure].tolist()]
    return result


def _nearest(values: Floats, power: Floats) -> tuple[Floats, Mask]:
    """Return the nearest multiples of 1 / `power`, and where the product's own rounding may have decided."""
    with np.errstate(all="ignore"):
        shifted = values * power
        whole = np.rint(shifted)
        # Rounding can carry a product onto a half, but never past one.
        return whole / power, (np.abs(shifted - whole) == 0.5) | (np.abs(shifted) >= _HALVES_END)


@cache
def powers_of_ten() -> Floats:
    """Return the exact powers of ten. On some processors, numpy's `power` is out by a bit."""
    return np.array([float(10**places) for places in range(_MOST_PLACES + 1)])
