import pickle

import pytest
from crossquote.contracts.outcomes import Outcome, VendorFailure
from crossquote.gateway import Gateway, StrictError
from support.command import crossquote
from support.fixed import bars, day, factors, fixed
from support.frozen import END, START, frozen

CODE = "600519.SH"
DOWN = VendorFailure(Outcome.VENDOR_ERROR, "down")


@pytest.mark.parametrize(
    ("providers", "status", "words"),
    [
        ([fixed("a", bars(without=["2024-09-10"]))], "partial", "days are missing"),
        ([fixed("a", bars()), fixed("b", bars(on={"2024-09-10": 105.0}))], "partial", "disagree"),
        ([fixed("a", DOWN)], "unavailable", "Could not read"),
        ([fixed("a", bars(), factors=DOWN)], "available", "period_return is withheld"),
        ([fixed("a", bars(), factors=factors(end="2024-09-20"))], "available", "to 2024-09-20"),
    ],
)
def test_a_strict_read_raises_with_the_answer(clock, providers, status, words):
    with (
        Gateway(clock=clock, providers=providers) as gateway,
        pytest.raises(StrictError, match=words) as caught,
    ):
        gateway.price_history(CODE, START, END, strict=True)
    assert caught.value.answer.status == status
    assert pickle.loads(pickle.dumps(caught.value)).answer == caught.value.answer


def test_a_figure_that_does_not_exist_is_no_flaw(clock):
    provider = fixed("a", bars(start="2024-09-30"), listed=day("2024-09-30"))
    with Gateway(clock=clock, providers=[provider], strict=True) as gateway:
        answer = gateway.price_history(CODE, START, END)
    assert answer.metrics["period_return"].value is answer.metrics["volatility"].value is None


def test_a_strict_gateway_refuses_stale_rows_whatever_the_read_says(clock):
    with Gateway(clock=clock, providers=[fixed("a", bars())], strict=True) as gateway:
        assert gateway.price_history(CODE, START, END).status == "available"
        clock.advance(days=2)
        with pytest.raises(StrictError) as caught:
            gateway.price_history(CODE, START, END, cache="only", strict=False)
    assert caught.value.answer.cache.state == "stale"


def test_the_command_prints_no_rows_when_it_refuses(tmp_path):
    made = frozen(tmp_path / "one", bars(without=["2024-09-10"]))
    run = crossquote("history", CODE, "--snapshot", made.folder, "--strict", "--format", "csv")
    assert (run.returncode, run.stdout) == (3, "")
    assert "2024-09-10" in run.stderr
