import csv

import pytest

from hardpoint.cli.report import report_of
from hardpoint.hardware.vm_prices import vm_prices
from hardpoint.plan import make_plan
from hardpoint.plan.cost import cost_change, cost_in_words, costs_of
from hardpoint.spec import read_stack
from support import ROOT, SHIPPED, shared
from support.stacks import APP, config, on_aks, planned, pool

D4 = {"vmSize": "Standard_D4s_v5"}


def test_the_prices_are_the_sources():
    with shared("reference", "azure-vm-prices.csv").open() as file:
        for row in csv.DictReader(file):
            size = row.pop("name")
            ours = {region: vm_prices(region).get(size) for region in row if region != "newzealandnorth"}
            assert ours == {region: float(row[region]) if row[region] else None for region in ours}


def test_a_pool_costs_its_nodes_at_their_fewest_as_needed_and_at_their_most():
    work = {"web": APP | {"pool": "cpu", "replicas": 3, "resources": {"cpu": 3}}}
    costs = costs_of(planned(on_aks({"cpu": D4 | {"autoscale": {"min": 1, "max": 5}}}, workloads=work)))
    assert costs["cpu"] == pytest.approx([nodes * 0.192 * 730 for nodes in (1, 3, 5)])


@pytest.mark.parametrize(
    ("keys", "price"),
    [
        ({"hourlyPrice": 0.05}, 0.05),
        ({"hourlyPrice": 0}, 0),
        ({"spot": True}, 0.192),
        ({"spot": True, "spotMaxPrice": 0.1}, 0.1),
    ],
)
def test_a_pool_may_state_its_price_and_spot_counts_at_its_most(keys, price):
    assert costs_of(planned(on_aks({"cpu": D4 | {"count": 1} | keys})))["cpu"].needed == pytest.approx(
        price * 730
    )


def test_a_stated_price_changes_nothing_that_is_deployed():
    plain, priced = (planned(on_aks({"cpu": D4 | {"count": 1} | keys})) for keys in ({}, {"hourlyPrice": 1}))
    assert plain.render() == priced.render()


def test_an_unknown_price_is_never_nothing():
    def metal(count):
        return planned(config({"priced": pool(1, hourlyPrice=1), "own": pool(count)}))

    assert report_of(planned(config())).json()["cost"] is None
    assert report_of(metal(1)).json()["cost"] == {"min": 730, "needed": 730, "max": 730, "unpriced": ["own"]}
    assert cost_in_words(metal(1)) == "at least $730 a month"
    assert (cost_change(metal(1), metal(9)).unpriced, cost_change(metal(1), metal(1)).unpriced) == (
        ["own"],
        [],
    )
    assert costs_of(planned(on_aks(cluster={"location": "atlantis"}))) == {"system": None}


def test_the_shipped_stacks_are_safe_to_try_and_the_dear_example_says_so():
    def monthly(file):
        return report_of(make_plan(read_stack(file))).json()["cost"]["needed"]

    assert monthly(ROOT / "Pulumi.staging.yaml") < 1_000 and monthly(ROOT / "Pulumi.prod.yaml") < 10_000
    assert round(monthly(SHIPPED["prod"]) - monthly(ROOT / "Pulumi.prod.yaml"), -3) == 237_000
    assert "$237,000" in SHIPPED["prod"].read_text().partition("\n")[0]
