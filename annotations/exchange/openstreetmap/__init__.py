"""The round trip: what people have changed, as edits of OpenStreetMap's own objects."""
