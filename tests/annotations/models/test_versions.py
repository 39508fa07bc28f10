from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pyproj import Geod

from rooftrace.annotations.models.scope import NEAR_KM, SceneIndex, Scope
from rooftrace.annotations.store.scene_record import SceneRecord
from rooftrace.engine.models.catalogue import SHIPPED
from rooftrace.engine.models.specs import DEFAULT_MODEL
from rooftrace.engine.runtime.errors import RooftraceError

PHOTO = SceneRecord("photo", "photo", ("photo.png",), (9, 9))


@pytest.fixture
def versions(workspace):
    return workspace.versions


def add(versions, model, **options):
    name = versions.next_name(model)
    versions.add(f"id-{name}", SHIPPED[model], name, **options)
    return versions.get(name)


def test_each_model_numbers_its_own_versions_and_never_reuses_a_number(versions):
    made = [add(versions, model) for model in ("pcm", "pcm", "tqr-fast", "tqr")]
    assert [each.name for each in made] == ["pcm-v2", "pcm-v3", "tqr-fast-v2", "tqr-v2"]
    versions.rename(made[3], "hill town")
    versions.remove(made[1])
    versions.purge(*versions.in_bin())
    assert [versions.next_name(model) for model in ("pcm", "tqr")] == ["pcm-v4", "tqr-v3"]
    for taken in ("tqr", "pcm-v2", "id-pcm-v2", "x@current", " "):
        with pytest.raises(RooftraceError):
            versions.rename(made[3], taken)


def test_a_stale_roll_back_leaves_the_other_versions(versions):
    second, third = (add(versions, "pcm", current=True) for _ in range(2))
    assert [versions.roll_back(third), versions.roll_back(third)] == [True, False]
    assert versions.current("pcm") == second


def test_the_bin_restores_a_version_as_current_and_stale_clicks_do_nothing(versions):
    mine = add(versions, "pcm", current=True)
    assert not versions.purge(mine)
    assert [versions.remove(mine), versions.remove(mine)] == [True, False]
    assert versions.current("pcm").id == "pcm"
    with pytest.raises(RooftraceError, match="was deleted"):
        versions.make_current(mine)
    (binned,) = versions.in_bin()
    assert versions.restore(binned) and not versions.purge(binned)
    assert versions.current("pcm") == mine
    versions.remove(mine)
    assert versions.purge(*versions.in_bin()) and not mine.path.exists()
    assert not versions.restore(mine) and versions.in_bin() == []


def test_the_default_is_the_outline_version_that_was_last_made_current_on_the_scene(versions):
    add(versions, "unet", current=True), add(versions, "pcm", current=True)
    assert versions.default(PHOTO).id == DEFAULT_MODEL
    mine = add(versions, "tqr", current=True, scope=Scope.of([PHOTO]))
    assert versions.default(PHOTO) == mine
    assert versions.default(replace(PHOTO, id="other")).id == DEFAULT_MODEL
    versions.make_current(versions.get(DEFAULT_MODEL))
    assert versions.default(PHOTO).id == DEFAULT_MODEL and versions.current("tqr", PHOTO) == mine


@given(
    st.sampled_from([-179.99, -60.0, 0.0, 85.5, 179.99]),
    st.floats(-75, 75),
    st.floats(0, 360),
    st.sampled_from([0.0, 0.9, 1.1, 50.0, 3500.0]),
)
def test_near_means_kilometres_on_the_ground_anywhere(longitude, latitude, bearing, reach):
    def speck(key, *corner):
        corners = np.add(corner, [(0, 0), (1e-4, 0), (1e-4, 1e-4), (0, 1e-4)])
        return replace(PHOTO, id=key, footprint=tuple(map(tuple, corners.tolist())))

    there = Geod(ellps="WGS84").fwd(longitude, latitude, bearing, reach * NEAR_KM * 1000)[:2]
    scope = Scope.from_json(Scope.of([PHOTO, speck("a", longitude, latitude)]).to_json())
    assert any(scope.covered(SceneIndex([speck("b", *there)]))) == (reach < 1)


def test_there_is_a_current_model_at_every_moment_of_a_deletion(versions, monkeypatch):
    mine, listing = add(versions, "pcm", current=True), versions.all

    def list_and_then_delete():
        listed = listing()
        versions.remove(mine)
        return listed

    monkeypatch.setattr(versions, "all", list_and_then_delete)
    assert [versions.current("pcm").name for _ in range(2)] == ["pcm-v2", "pcm"]


def test_a_damaged_current_model_gives_way_to_the_one_before(versions):
    add(versions, "pcm", current=True).path.write_bytes(b"rot")
    assert versions.current("pcm").id == "pcm"
    assert [version.name for version in versions.damaged()] == ["pcm-v2"]
    with pytest.raises(RooftraceError, match="is damaged"):
        versions.get("pcm-v2")
