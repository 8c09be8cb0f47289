"""Other servers and clouds, and what a server refuses."""

import anthropic
import pydantic
import pytest

import rlm_frames as rlm
from tests.conftest import KINDS
from tests.models.scripts import label, orders, sent, supervisor_says
from tests.standin import Fault, Reply, text
from tests.standin.player import submit
from tests.standin.rows import answer_rows

BEDROCK_IDS = {"supervisor": "us.anthropic.claude-sonnet-5-6", "analyst": "us.anthropic.claude-haiku-5-5"}


def cloud_client(cloud, url):
    if cloud == "Vertex":
        return anthropic.AnthropicVertex(region="global", project_id="p", access_token="dummy", base_url=url)
    if cloud == "Foundry":
        return anthropic.AnthropicFoundry(api_key="dummy", base_url=url)
    kind = anthropic.AnthropicBedrockMantle if cloud == "Mantle" else anthropic.AnthropicBedrock
    return kind(api_key="dummy", aws_region="us-east-1", base_url=url)


@pytest.mark.parametrize("treatment", ["ignored", "refused"])
def test_an_analysis_does_without_output_config(standin, treatment):
    standin.output_config = treatment
    result = rlm.analyze(orders(days=3), "Why?")
    assert (result.level, set(result.partitions["status"])) == ("full", {"analysed"})


@pytest.mark.parametrize("batch", [False, True])
def test_output_config_is_left_out_once_it_was_refused(standin, tickets, batch):
    rows, standin.output_config = tickets(300), "refused"
    assert rlm.classify(rows["text"], KINDS, batch=batch).equals(rows["kind"])
    assert len(standin.requests) <= 6
    standin.requests.clear()
    rlm.matches(rows["text"], "is a bug")
    assert len(standin.requests) == 3


def test_a_schema_over_the_ceiling_is_stated_in_the_prompt_alone(standin):
    wide = pydantic.create_model("Wide", **{f"field_{i}": (int, ...) for i in range(80)})
    assert rlm.extract(["Some text"], wide).struct.field("field_79").to_list() == [1]
    assert list(standin.refused) == ["The compiled grammar is too large"]
    standin.refused.clear()
    rlm.matches(["Some text"], "is short")
    assert "format" in standin.requests[-1]["output_config"]


@pytest.mark.parametrize(
    "form", ["```\n{}\n```", "Here it is:\n```JSON\r\n{}\r\n```\r\nDone.", "```json {}```"]
)
def test_a_reply_may_stand_in_a_code_fence(standin, tickets, form):
    rows = tickets(5)
    standin.script = lambda r: Reply([text(form.format(text(answer_rows(r, standin.labels))["text"]))])
    assert rlm.classify(rows["text"], KINDS).equals(rows["kind"])
    assert len(standin.requests) == 1


@pytest.mark.parametrize("batch", [False, True])
@pytest.mark.parametrize("served_first", [0, 3])
def test_a_400_about_the_whole_request_raises_with_its_message(standin, tickets, batch, served_first):
    refusal = Fault(400, "system: this workspace forbids that")
    standin.script = lambda _: refusal if len(standin.requests) > served_first else None
    with pytest.raises(rlm.Error, match="this workspace forbids that"):
        rlm.classify(tickets(700)["text"], KINDS, batch=batch)
    assert len(standin.requests) <= 25


def test_a_400_about_labelling_reaches_the_reader_of_an_analysis(standin):
    script = supervisor_says([label()], [submit("Done.")])
    standin.script = lambda request: script(request) or Fault(400, "this workspace forbids that")
    result = rlm.analyze(orders(), "Why?")
    assert result.level == "partial"
    assert "this workspace forbids that" in result.notes[0]


def test_the_ids_of_a_cloud_are_priced_through_a_plain_client(standin, tickets):
    with pytest.raises(rlm.BudgetError):
        rlm.classify(tickets(5_000)["text"], KINDS, budget=0.01, analyst=BEDROCK_IDS["analyst"])
    result = rlm.analyze(orders(days=3), "Why?", **BEDROCK_IDS)
    assert result.level == "full"
    assert result.usage["dollars"].sum() >= standin.bill > 0


@pytest.mark.parametrize("cloud", ["Mantle", "Vertex", "Foundry"])
def test_the_clients_of_the_clouds_work(standin, tickets, cloud):
    rows = tickets(5)
    assert rlm.classify(rows["text"], KINDS, client=cloud_client(cloud, standin.url)).equals(rows["kind"])
    assert ("json_schema" in sent(standin)) == (cloud == "Foundry")


@pytest.mark.parametrize("cloud", ["Bedrock", "Mantle", "Vertex", "Foundry"])
def test_the_clouds_have_no_batches(standin, cloud):
    with pytest.raises(rlm.UsageError, match=f"{cloud.replace('Mantle', 'Bedrock')} has no Message Batches"):
        rlm.classify(["Charged twice"], 3, batch=True, client=cloud_client(cloud, standin.url))
    assert not standin.requests


def test_a_server_without_batches_is_not_taken_to_lack_the_model(standin):
    standin.batches.is_offered = False
    with pytest.raises(rlm.UsageError, match="no Message Batches"):
        rlm.classify(["Charged twice"], KINDS, batch=True)


def test_an_unknown_model_in_a_batch_raises(standin):
    with pytest.raises(rlm.AccessError, match="claude-nope"):
        rlm.classify(["Charged twice"], KINDS, batch=True, analyst="claude-nope")


@pytest.mark.parametrize("density", [1.5, 4])
def test_estimates_are_corrected_by_usage(standin, density):
    def planned():
        return (
            rlm.plan(orders(days=3), "Why?", analysts=True)
            .steps.filter(model="claude-haiku-5-5")["input_tokens"]
            .sum()
        )

    standin.bytes_per_token, before = density, planned()
    used = rlm.analyze(orders(days=3), "Why?", analysts=True).usage.filter(model="claude-haiku-5-5")
    tokens = used.select("input_tokens", "cache_write_tokens", "cache_read_tokens").sum_horizontal().item()
    assert before == pytest.approx(tokens * density / 2.5, rel=0.15)
    assert planned() == pytest.approx(tokens, rel=0.15)


def page(status, title):
    written = f"<!DOCTYPE html>\n<html><head><title>{title}</title><style>p {{}}</style></head></html>"
    return Fault(status, headers={"content-type": "text/html"}, page=written.encode())


@pytest.mark.parametrize(("status", "batch"), [(200, False), (200, True), (404, False)])
def test_a_page_in_place_of_the_api_is_quoted_and_costs_nothing(standin, status, batch):
    standin.proxy, before = lambda *_: page(status, "Please sign in"), rlm.usage()["dollars"].sum()
    with pytest.raises(rlm.AccessError, match=r"Something other than the API .* Please sign in$"):
        rlm.classify(["Charged twice"], KINDS, batch=batch)
    assert rlm.usage()["dollars"].sum() == pytest.approx(before)
    assert rlm.doctor().row(0)[:2] == ("credentials", "failed")


def test_a_proxy_that_blocks_one_row_costs_only_that_row(standin, tickets):
    rows = tickets(100)
    standin.proxy = lambda _, body: page(403, "Blocked by policy") if b"Ticket 12 " in body else None
    found = rlm.classify(rows["text"], KINDS, details=True)
    assert found["value"].equals(rows["kind"].scatter(12, None))
    assert found["reason"][12] == "HTTP 403, Blocked by policy"


def test_a_batch_whose_results_cannot_be_fetched_is_never_bought_again(standin, tickets):
    rows = tickets(100)
    rlm.configure(retries=0)
    standin.proxy = lambda path, _: page(404, "No route") if path.endswith("results") else None
    for _ in range(2):
        with pytest.raises(rlm.ModelError, match="No route"):
            rlm.classify(rows["text"], KINDS, batch=True)
    standin.proxy = None
    assert rlm.classify(rows["text"], KINDS, batch=True).equals(rows["kind"])
    assert len(standin.batches.results) == 1


def test_a_batch_that_may_exist_is_said_to(standin):
    standin.proxy = lambda *_: Fault(502)
    with pytest.raises(rlm.ModelError, match="may exist"):
        rlm.classify(["Charged twice"], KINDS, batch=True)


def test_a_budget_that_cannot_hold_is_warned_of(standin):
    with pytest.warns(UserWarning, match="budget= cannot hold"), pytest.raises(rlm.AccessError):
        rlm.classify(["Charged twice"], KINDS, analyst="our-alias", budget=0.01)
