"""What JOSM's validator says of a model's buildings, as a mapper would upload them.

    python -m benchmarks.josm GEOTIFF [DETECT OPTIONS]

It needs Debian's `josm` package, and runs with no screen and no network. The exit status is 1 if
there is any warning or error.
"""

import json
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

JOSM = "/usr/share/josm/josm.jar"


def validate(osm: Path) -> Counter[tuple[str, str]]:
    """How often the validator gives each severity and message."""
    faults = osm.with_name("faults.geojson")
    java = ["java", "-Djava.awt.headless=true", f"-Djosm.home={osm.parent / 'josm'}", "-jar", JOSM]
    command = ["unshare", "-rn", *java, "validate", "--input", str(osm), "--output", str(faults)]
    subprocess.run(command, check=True, capture_output=True)
    # A GeoJSON text sequence: each fault is a collection, on a line of its own.
    records = [json.loads(line.lstrip("\x1e")) for line in faults.read_text().split("\n") if line]
    firsts = [record["features"][0]["properties"] for record in records]
    return Counter((each["severity"], each["message"]) for each in firsts)


def main(image: str, *options: str) -> int:
    """Detect, validate, and print the faults."""
    with tempfile.TemporaryDirectory() as folder:
        osm = Path(folder) / "buildings.osm"
        detect = [sys.executable, "-m", "rooftrace.app.cli", "detect", image, "--out", str(osm)]
        subprocess.run([*detect, *options], check=True)
        faults = validate(osm)
    for (severity, message), count in faults.most_common():
        print(f"{count:5}  {severity}: {message}")
    serious = sum(count for (severity, _), count in faults.items() if severity != "Other")
    print(f"{serious} warnings and errors")
    return int(serious > 0)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
