"""GDAL's virtual rasters, which hold no pixels and name other files."""

from pathlib import Path
from xml.etree import ElementTree

from rooftrace.engine.runtime.errors import RooftraceError


def is_vrt(path: Path) -> bool:
    """By its name alone: a VRT under another name is never followed, and no upload has this one."""
    return path.suffix.lower() == ".vrt"


def vrt_sources(path: Path) -> list[Path]:
    """The files that a VRT reads. It is refused unless it is a plain mosaic or stack of them."""
    try:
        root = ElementTree.parse(path).getroot()
    except ElementTree.ParseError as error:
        raise RooftraceError(f"{path.name} is no VRT ({error}). Build it again.") from error
    sources = set()
    for element in root.iter():
        # GDAL ignores case, and takes an attribute where it expects an element.
        attributes = {name.lower(): value for name, value in element.attrib.items()}
        if root.tag != "VRTDataset" or {"subclass", "sourcefilename"} & set(attributes):
            raise RooftraceError(f"{path.name} is not a plain mosaic. Export it as GeoTIFF.")
        if element.tag.lower().endswith("sourcefilename"):
            folder = path.resolve().parent if attributes.get("relativetovrt") == "1" else Path()
            sources.add(folder / (element.text or ""))
    for source in sources:
        if not source.is_file() or is_vrt(source):
            raise RooftraceError(
                f"{path.name} reads {source}, which is not an image on this computer. "
                "Put it there, or build the VRT again."
            )
    return sorted(source.resolve() for source in sources)
