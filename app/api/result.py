"""What every result of the Python API can do."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from rooftrace.annotations.exchange.exporting import in_crs
from rooftrace.annotations.exchange.formats.geojson import feature_texts
from rooftrace.annotations.exchange.formats.layer import Layer
from rooftrace.engine.runtime.errors import RooftraceError

if TYPE_CHECKING:
    import geopandas


class MapResult:
    """Buildings with their columns, in the forms that other libraries take."""

    def layer(self) -> Layer:
        """The buildings as the writers take them."""
        raise NotImplementedError

    @property
    def outlines(self) -> np.ndarray:
        """Shapely polygons in longitude and latitude, else in the site's grid or in pixels."""
        return self.layer().placed()

    @property
    def __geo_interface__(self) -> dict[str, Any]:
        """A GeoJSON FeatureCollection, as `save` would write it."""
        features = [json.loads(text) for text in feature_texts(self.layer())]
        return {"type": "FeatureCollection", "features": features}

    def to_geodataframe(self, crs: object = None) -> geopandas.GeoDataFrame:
        """A row for each building, in `crs` or else in the coordinates of `outlines`."""
        try:
            import geopandas
            import pandas
        except ImportError as error:
            raise RooftraceError(
                "This needs GeoPandas. Install it: pip install 'rooftrace[geopandas]'."
            ) from error
        layer = in_crs(self.layer(), crs)
        # So that ids with blanks between them stay whole numbers.
        columns = {
            name: pandas.array(column.tolist()) if np.ma.isMaskedArray(column) else column
            for name, column in layer.table().items()
        }
        return geopandas.GeoDataFrame(columns, geometry=layer.placed(), crs=layer.placed_crs())
