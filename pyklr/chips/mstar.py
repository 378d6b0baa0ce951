"""MSTAR's vehicles, as its headers and its folders name them."""

from typing import NamedTuple


class Vehicle(NamedTuple):
    label: str
    target_type: str
    serial: str | None  # Where the public discs have only one.


VEHICLES = {
    vehicle.label: vehicle
    for vehicle in (
        Vehicle("2S1", "2s1_gun", "B01"),
        Vehicle("BMP2", "bmp2_tank", None),
        Vehicle("BRDM2", "brdm2_truck", "E-71"),
        Vehicle("BTR60", "btr60_transport", "K10YT7532"),
        Vehicle("BTR70", "btr70_transport", "C71"),
        Vehicle("D7", "d7_bulldozer", "92V13015"),
        Vehicle("SLICY", "slicey", "1"),
        Vehicle("T62", "t62_tank", "A51"),
        Vehicle("T72", "t72_tank", None),
        Vehicle("ZIL131", "zil131_truck", "E12"),
        Vehicle("ZSU234", "zsu23-4_gun", "D08"),
    )
}
LABELS_BY_TYPE = {vehicle.target_type: label for label, vehicle in VEHICLES.items()}
T72_VARIANTS = frozenset({"A04", "A05", "A07", "A10", "A32", "A62", "A63", "A64"})
