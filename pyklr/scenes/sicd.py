"""SICD scenes, read by windows, with the optional sarkit package."""

from functools import partial

import numpy as np

from pyklr.chips.convention import Convention
from pyklr.chips.sicd import Product
from pyklr.errors import SceneError, import_extra
from pyklr.scenes.flat_files import Opener, read_window
from pyklr.scenes.scene import Locator, Scene, Window

_SHADOWS_DOWN = Convention(shadow="down")  # Range grows with the row.


def open_sicd(opened: Opener) -> Scene:
    with opened() as file:
        product = Product(file)
        whole = None if product.is_plain else Scene.of_image(product.magnitudes(file))

    def read(window: Window) -> np.ndarray:
        parts, first = [], 0
        with opened() as file:
            for segment in product.segments:
                top, bottom = max(window.top - first, 0), min(window.bottom - first, segment.rows)
                if top < bottom:
                    own = window._replace(top=top, bottom=bottom)
                    stored = read_window(file, segment.offset, product.shape[1], product.pixel, own)
                    parts.append(product.magnitude_of(stored))
                first += segment.rows
        return (np.concatenate(parts) if parts[1:] else parts[0])[None]

    return Scene(
        product.shape,
        1,
        whole.read if whole else read,
        convention=_SHADOWS_DOWN,
        spacing=product.facts.spacing,
        locator=partial(_locator, product.text),
    )


def _locator(text: bytes) -> Locator:
    """Onto the ground at the height of the scene's centre."""
    sicd, wgs84 = (import_extra(f"sarkit.{name}", "sicd") for name in ("sicd", "wgs84"))
    text = text.replace(b"urn:SICD:1.2.0", b"urn:SICD:1.2.1")  # sarkit has only the second name.
    xml = import_extra("lxml.etree", "sicd").fromstring(text).getroottree()
    if (namespace := xml.getroot().tag[1:].partition("}")[0]) not in sicd.VERSION_INFO:
        raise SceneError(f"sarkit cannot place {namespace} on the map: write CSV instead")

    def numbers(parent: str, *names: str) -> np.ndarray:
        paths = (
            "/".join(f"{{*}}{part}" for part in f"{parent}/{name}".split("/")) for name in names
        )
        return np.array([float(xml.findtext(path)) for path in paths])

    middle = numbers("ImageData/SCPPixel", "Row", "Col") - numbers(
        "ImageData", "FirstRow", "FirstCol"
    )
    steps, (height,) = numbers("Grid", "Row/SS", "Col/SS"), numbers("GeoData/SCP/LLH", "HAE")

    def locate(points: np.ndarray) -> np.ndarray:
        metres = (points[:, ::-1] - 0.5 - middle) * steps
        ground, _, is_found = sicd.image_to_constant_hae_surface(xml, metres, height)
        if not is_found:
            raise SceneError("the SICD's geometry does not meet the ground: write CSV instead")
        return wgs84.cartesian_to_geodetic(ground)[:, 1::-1]

    return locate
