"""Where imagery for an area can be had: open services, OpenAerialMap's catalogue, an address."""

import math
import re
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

import shapely

from rooftrace.engine.runtime.errors import RooftraceError
from rooftrace.engine.runtime.web import TIMEOUT_SECONDS, services, web_session

#: West, south, east, north in degrees.
Area = tuple[float, float, float, float]
_WORLD: Area = (-180, -85, 180, 85)
_MOST_CATALOGUE_ITEMS = 60


@dataclass(frozen=True)
class Source:
    """One place to download imagery from."""

    name: str
    #: A tile template, or else the address of a Cloud-Optimized GeoTIFF.
    url: str
    credit: str = ""
    licence: str = ""
    max_zoom: int = 22
    bounds: Area = _WORLD

    def __post_init__(self) -> None:
        if urlsplit(self.url).scheme not in ("http", "https"):
            raise RooftraceError("An imagery address starts with https:// or http://.")
        tiled = all(part in self.url.replace("{-y}", "{y}") for part in ("{z}", "{x}", "{y}"))
        if self.is_template and not (tiled or "{bbox}" in self.url):
            raise RooftraceError("A tile template needs {z}, {x}, and {y} or {-y}.")

    @property
    def is_template(self) -> bool:
        """True for a tile service, false for one GeoTIFF."""
        return "{" in self.url

    @property
    def attribution(self) -> str:
        """The credit and licence, as they go into exports."""
        credit = self.credit or urlsplit(self.url).hostname
        return f"Imagery: {credit}. Licence: {self.licence or 'not stated'}."


def parse_place(text: str) -> tuple[float, float]:
    """Longitude and latitude, from text with latitude first: `27.6, 85.5` or `36.2°N 115.2°W`."""
    number = r"([-+]?\d+(?:\.\d+)?)\s*°?\s*"
    match = re.fullmatch(
        rf"\s*{number}([NS]?)[\s,;]+{number}([EW]?)\s*", text.upper().replace("−", "-")
    )
    if not match or abs(float(match[1])) > 85 or abs(float(match[3])) > 180:
        raise RooftraceError("Write latitude, then longitude, in decimal degrees: 27.633, 85.522.")
    latitude = -abs(float(match[1])) if match[2] == "S" else float(match[1])
    longitude = -abs(float(match[3])) if match[4] == "W" else float(match[3])
    return longitude, latitude


def open_services(area: Area) -> list[Source]:
    """The listed services that cover some of `area`, the most local first."""
    listed = [Source(**entry) for entry in services()["imagery"]]
    near = [each for each in listed if shapely.box(*each.bounds).intersects(shapely.box(*area))]
    return sorted(near, key=lambda each: shapely.box(*each.bounds).area)


def search_catalogue(area: Area) -> list[Source]:
    """OpenAerialMap's images that touch `area`, finest first."""
    from pystac_client import ItemSearch
    from pystac_client.exceptions import APIError
    from pystac_client.stac_api_io import StacApiIO

    connection = StacApiIO(timeout=TIMEOUT_SECONDS)
    connection.session = web_session()
    search = ItemSearch(
        services()["catalogue"],
        stac_io=connection,
        collections=["openaerialmap"],
        bbox=area,
        limit=_MOST_CATALOGUE_ITEMS,
        max_items=_MOST_CATALOGUE_ITEMS,
    )
    try:
        items = [item for item in search.items_as_dicts() if "visual" in item["assets"]]
    except (APIError, ValueError, KeyError) as error:
        raise RooftraceError(
            "OpenAerialMap's catalogue did not answer. Check the network and try again."
        ) from error
    items.sort(key=lambda item: item["properties"].get("gsd") or math.inf)
    return [_source_of(item) for item in items]


def _source_of(item: dict[str, Any]) -> Source:
    facts = item["properties"]
    date = (facts.get("datetime") or facts.get("start_datetime") or "")[:10]
    resolution = f"{facts['gsd']:.2f} m" if facts.get("gsd") else ""
    name = ", ".join(filter(None, [facts.get("title") or item["id"], date, resolution]))
    credit = ", ".join(filter(None, [facts.get("oam:producer_name"), "OpenAerialMap"]))
    bounds = shapely.geometry.shape(item["geometry"]).bounds
    # Older items have http:// addresses in S3 buckets, which serve the same files over TLS.
    address = re.sub(
        r"^http(?=://[^/]+\.amazonaws\.com/)", "https", item["assets"]["visual"]["href"]
    )
    return Source(name, address, credit, facts.get("license") or "", bounds=bounds)
