"""GeoParquet and CSV."""

import csv
import json
import math
from pathlib import Path

import shapely
from pyproj import CRS

from rooftrace.annotations.exchange.formats.layer import Layer


def write_geoparquet(layer: Layer, path: Path) -> None:
    import pyarrow as pa
    from pyarrow import parquet

    columns = layer.columns()
    table = pa.table(
        {
            "score": pa.array(columns["score"], from_pandas=True),
            "area_m2": columns["area_m2"],
            "origin": pa.array(layer.origins, pa.string()),
            "tags": pa.array(layer.tags, pa.string()),
            "geometry": pa.array(shapely.to_wkb(layer.placed()), pa.binary()),
        }
    )
    crs = CRS("OGC:CRS84").to_json_dict() if layer.scene.georeference else None
    geometry: dict[str, object] = {"encoding": "WKB", "geometry_types": [], "crs": crs}
    geo = {"version": "1.1.0", "primary_column": "geometry", "columns": {"geometry": geometry}}
    metadata = {"geo": json.dumps(geo), "attribution": layer.credit}
    parquet.write_table(table.replace_schema_metadata(metadata), path)


def write_csv(layer: Layer, path: Path) -> None:
    columns, shapes = layer.columns(), layer.placed()
    centres = shapely.get_coordinates(shapely.centroid(shapes)).round(7).tolist()
    # A spreadsheet would run a cell that starts like a formula.
    credit = "'" * layer.credit.lstrip().startswith(("=", "+", "-", "@")) + layer.credit
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file)
        position = ("longitude", "latitude") if layer.scene.georeference else ("x", "y")
        writer.writerow([*position, *columns, "tags", "attribution", "WKT"])
        values = (column.tolist() for column in columns.values())
        rows = zip(centres, layer.tags, shapely.to_wkt(shapes, 9), *values, strict=True)
        for centre, tags, shape, score, area, origin in rows:
            writer.writerow(
                [*centre, "" if math.isnan(score) else score, area, origin, tags, credit, shape]
            )
