from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hardpoint.kube import quantity
from hardpoint.kube.images import Image, mirrored
from hardpoint.kube.taints import EFFECTS, Taint


@pytest.mark.parametrize(
    ("text", "thousandths"),
    [
        ("1", 1000),
        ("500m", 500),
        (".5", 500),
        ("1.5Ki", 1536_000),
        ("1e3", 10**6),
        ("1E", 10**21),
        ("35M", 35 * 10**9),
        ("1n", 1),
    ],
)
def test_quantities(text, thousandths):
    assert quantity.parse(text) == thousandths


@pytest.mark.parametrize("text", ["", "-1", "1GB", "1 Gi", "1ki", "1e999", "٣", "NaN", "1\n", "9" * 5000])
def test_what_is_no_quantity(text):
    with pytest.raises(ValueError, match="not a quantity"):
        quantity.parse(text)


@given(st.sampled_from(["cpu", "memory"]), st.integers(0, 2**70), st.integers(0, 4))
def test_exact_parses_back(resource, amount, scale):
    amount = amount * (1000 * 1024**scale if amount < 2**20 else 1)
    assert quantity.parse(quantity.exact(resource, amount)) == amount


@given(st.text("0123456789.+-eEKMGimn ", max_size=12) | st.text())
def test_any_text_is_a_quantity_or_a_value_error(text):
    with suppress(ValueError):
        assert quantity.parse(text) >= 0


@given(
    st.builds("{}:{}".format, st.text("ab/=.:- ", max_size=8), st.sampled_from([*EFFECTS, "noschedule", ""]))
    | st.text()
)
def test_any_text_is_a_taint_or_a_value_error(text):
    try:
        taint = Taint.parse(text)
    except ValueError as cause:
        assert repr(text) in str(cause)
    else:
        assert Taint.parse(str(taint)) == taint


@pytest.mark.parametrize(
    ("image", "copy"),
    [
        ("nginx", "m.io/docker.io/library/nginx"),
        ("grafana/k6:2", "m.io/docker.io/grafana/k6:2"),
        ("localhost:5000/a@sha256:00", "m.io/localhost-5000/a@sha256:00"),
        ("m.io/own:1", "m.io/own:1"),
    ],
)
def test_a_mirror_keeps_the_whole_name(image, copy):
    assert mirrored(image, "m.io") == copy == mirrored(copy, "m.io")
    assert ":" not in Image.parse(copy).repository
