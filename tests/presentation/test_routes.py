"""The routes for charts, reports and forms."""

import httpx
import pytest

from tests.presentation.helpers import extract_svg_text


@pytest.fixture(scope="module")
def job_url(server):
    return f"/v1/jobs/{server.client.simulate('rating', participants=3).job_id}"


def test_chart_is_served_in_three_formats(server, job_url):
    chart_name = server.http.get(f"{job_url}/result").json()["charts"][0]
    url = f"{job_url}/charts/{chart_name}"
    spec, svg, png = (
        server.http.get(url, params={"format": chart_format}) for chart_format in ("vega-lite", "svg", "png")
    )
    assert "vega-lite" in spec.json()["$schema"] and spec.json()["datasets"]
    assert "Mean rating" in extract_svg_text(svg.text)
    assert svg.headers["content-security-policy"].startswith("sandbox")
    assert (png.headers["content-type"], png.content[:4]) == ("image/png", b"\x89PNG")
    assert server.http.get(f"{job_url}/charts/comparison").status_code == 404
    assert server.http.get(f"{job_url}/charts/parameters", params={"model": "other"}).status_code == 422


def test_dashboard_files_are_public_and_job_routes_need_the_token(server, job_url):
    with httpx.Client(base_url=server.url, trust_env=False) as unauthorised_client:
        assert (
            unauthorised_client.get("/").status_code
            == unauthorised_client.get("/dashboard/main.js").status_code
            == 200
        )
        for path in (
            f"{job_url}/report",
            f"{job_url}/charts/parameters",
            f"{job_url}/spec",
            "/dashboard/other.js",
        ):
            assert unauthorised_client.get(path).status_code == 401


@pytest.mark.parametrize(
    ("text", "line", "message"),
    [
        ("a: &x [1]\nb: [*x, *x]", 2, "alias"),
        ("a: 1\nb 2\nc: 3", 2, "expected"),
        ("a: 1\na: 2", None, "given 2 times"),
        ("[" * 5000, 1, "30 levels"),
        ("a: !!python/name:os.system", 1, "tag"),
        ('a: "\\ud800"', None, "cannot be read"),
    ],
    ids=["alias", "colon", "duplicate", "deep", "tag", "surrogate"],
)
def test_invalid_yaml_is_reported_with_its_cause_and_line(server, text, line, message):
    problem = server.http.post("/v1/yaml", json={"text": text}).json()["problem"]
    assert problem["line"] == line
    assert message in problem["detail"]
