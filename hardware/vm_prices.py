"""Azure's list prices for Linux VMs, in dollars an hour."""

from functools import cache
from pathlib import Path

PRICED_ON = "2026-06-18"


@cache
def vm_prices(region: str) -> dict[str, float]:
    """By size. One that has no price there is absent."""
    # It has a row for each region, so that only one need be taken apart.
    sizes, *rows = Path(__file__).with_name("vm_prices.csv").read_text(encoding="utf-8").splitlines()
    prices = next((row for row in rows if row.startswith(f"{region},")), "")
    cells = zip(sizes.split(",")[1:], prices.split(",")[1:], strict=False)
    return {size: float(price) for size, price in cells if price}
