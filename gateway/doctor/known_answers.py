"""Questions whose answers never change, with those answers.

Each figure comes from vendors' replies or tables that other people saved. A comment names the vendors. Closes
are as traded, volumes in shares and amounts in whole currency units.
"""

from datetime import date
from typing import NamedTuple

from ...contracts.instrument import ServedType


class KnownDay(NamedTuple):
    day: date
    close: float
    volume: int | None = None
    amount: float | None = None


class KnownEvent(NamedTuple):
    day: date
    ratio: float
    cash: float | None = None
    split: float | None = None
    slack: float = 0.005  # how far the cash may be from the true figure, as a share of it
    close_before: float | None = None  # of a distribution in kind, which a source may value in cash


class KnownHistory(NamedTuple):
    """What is known of one instrument over a range. Without `rows`, only the shape can be checked."""

    symbol: str
    type: ServedType
    start: date
    end: date
    rows: int | None = None
    days: tuple[KnownDay, ...] = ()
    events: tuple[KnownEvent, ...] | None = None  # all in the range; None if they are not known
    size_slack: float = 0.1  # vendors count different trades, whereas a wrong unit is out by 10 times
    doubtful_rows: int = 0  # days for which the saved tables have only a filler, so a vendor may lack them


def _day(iso: str) -> date:
    return date.fromisoformat(iso)


# A provider is asked the first entry that it offers, of each type on each exchange.
# fmt: off
KNOWN_HISTORIES = (
    # BaoStock and Tushare agree on every figure, and on the reference price that gives the dividend.
    KnownHistory("600519.SH", "stock", _day("2019-01-01"), _day("2019-12-31"), 244,
                 (KnownDay(_day("2019-01-02"), 598.98, 6_228_649, 3_754_387_984),
                  KnownDay(_day("2019-12-31"), 1183.0, 2_258_881, 2_666_705_100)),
                 (KnownEvent(_day("2019-06-28"), 1.014809, cash=14.54),)),
    # BaoStock. Sina has the same rows and sizes, and a step on that day. The reference price is in cents.
    KnownHistory("000001.SZ", "stock", _day("2019-01-01"), _day("2019-12-31"), 244,
                 (KnownDay(_day("2019-01-02"), 9.19, 53_938_632, 498_695_110),),
                 (KnownEvent(_day("2019-06-26"), 1.010534, cash=0.14, slack=0.05),)),
    # Sina and Eastmoney agree. The amounts are Eastmoney's.
    KnownHistory("000300.SH", "index", _day("2024-09-01"), _day("2024-09-30"), 19,
                 (KnownDay(_day("2024-09-02"), 3265.01, 14_761_235_300, 194_409_996_348),
                  KnownDay(_day("2024-09-30"), 4017.85, 51_021_770_700, 862_528_807_419))),
    # Sina and Tushare agree. The amount is Tushare's.
    KnownHistory("000001.SH", "index", _day("2019-09-01"), _day("2019-09-30"), 20,
                 (KnownDay(_day("2019-09-02"), 2924.11, 20_278_680_700, 226_044_000_000),)),
    # TDX and finshare agree. The payout is what Eastmoney's NAV lost against the index, so it is rough.
    KnownHistory("510300.SH", "etf", _day("2024-01-01"), _day("2024-01-31"), 22,
                 (KnownDay(_day("2024-01-02"), 3.453, 942_930_578, 3_269_676_800),
                  KnownDay(_day("2024-01-31"), 3.222, 1_909_099_700, 6_157_214_208)),
                 (KnownEvent(_day("2024-01-18"), 1.0217, cash=0.07, slack=0.05),)),
    # finshare alone, for providers whose ETFs begin later.
    KnownHistory("510300.SH", "etf", _day("2026-01-05"), _day("2026-01-16"), 10,
                 (KnownDay(_day("2026-01-05"), 4.844, 1_017_132_500, 4_902_061_805),)),
    # Eastmoney's script of 2026, which still had the events' sizes. Its table of 2020 has the first NAV too.
    KnownHistory("161725.OF", "fund", _day("2020-01-01"), _day("2021-12-31"), 486,
                 (KnownDay(_day("2020-01-02"), 0.9966), KnownDay(_day("2021-12-31"), 1.3083)),
                 (KnownEvent(_day("2020-08-26"), 1.498173, split=1.498173),
                  KnownEvent(_day("2020-12-15"), 1.005444, split=1.005444),
                  KnownEvent(_day("2021-09-07"), 1.009658, cash=0.012),
                  KnownEvent(_day("2021-12-09"), 1.019397, cash=0.028),
                  KnownEvent(_day("2021-12-31"), 1.034396, cash=0.045))),
    # Eastmoney alone, for fund companies that list these funds.
    KnownHistory("510300.OF", "fund", _day("2024-01-01"), _day("2024-01-31"), 22,
                 (KnownDay(_day("2024-01-02"), 3.4553), KnownDay(_day("2024-01-31"), 3.2121))),
    KnownHistory("510500.OF", "fund", _day("2024-01-01"), _day("2024-01-31"), 22,
                 (KnownDay(_day("2024-01-02"), 5.5041), KnownDay(_day("2024-01-31"), 4.7766))),
    # The first close is from Yahoo's table of 2021, before it was restated, with Eastmoney's volume and
    # amount. Yahoo and Tencent agree on the second. The ratios are Sina's and the dividends Yahoo's.
    KnownHistory("00700.HK", "stock", _day("2021-01-01"), _day("2024-12-31"), 982,
                 (KnownDay(_day("2021-10-29"), 481.0, 16_440_521, 7_948_322_816),
                  KnownDay(_day("2024-05-16"), 397.0, 58_430_778)),
                 (KnownEvent(_day("2021-05-24"), 1.002726, cash=1.6),
                  KnownEvent(_day("2022-01-20"), 1.030289, close_before=455.8),
                  KnownEvent(_day("2022-05-20"), 1.004703, cash=1.6),
                  KnownEvent(_day("2023-01-05"), 1.052877, close_before=361.0),
                  KnownEvent(_day("2023-05-19"), 1.007113, cash=2.4),
                  KnownEvent(_day("2024-05-17"), 1.008638, cash=3.4)),
                 doubtful_rows=4),
    # Yahoo and LEAN agree on the closes, and with Sina on the events. The volume is Yahoo's.
    KnownHistory("AAPL.US", "stock", _day("2020-01-01"), _day("2020-12-31"), 253,
                 (KnownDay(_day("2020-01-02"), 300.35, 33_870_100), KnownDay(_day("2020-12-31"), 132.69)),
                 (KnownEvent(_day("2020-02-07"), 1.002373, cash=0.77),
                  KnownEvent(_day("2020-05-08"), 1.002707, cash=0.82),
                  KnownEvent(_day("2020-08-07"), 1.001803, cash=0.82),
                  KnownEvent(_day("2020-08-31"), 4.0, split=4.0),
                  KnownEvent(_day("2020-11-06"), 1.001725, cash=0.205))),
    # LEAN alone, whose volumes run well below other vendors'.
    KnownHistory("SPY.US", "etf", _day("2020-01-01"), _day("2020-12-31"), 253,
                 (KnownDay(_day("2020-01-02"), 324.87, 48_912_531), KnownDay(_day("2020-12-31"), 373.88)),
                 (KnownEvent(_day("2020-03-20"), 1.005878, cash=1.4056),
                  KnownEvent(_day("2020-06-19"), 1.004401, cash=1.3662),
                  KnownEvent(_day("2020-09-18"), 1.004004, cash=1.3392),
                  KnownEvent(_day("2020-12-18"), 1.004263, cash=1.58)),
                 size_slack=0.5),
    # No saved reply gives an answer for these.
    KnownHistory("920002.BJ", "stock", _day("2024-09-01"), _day("2024-09-30")),
    KnownHistory("H30269.CSI", "index", _day("2024-09-01"), _day("2024-09-30")),
    KnownHistory("HSI.HK", "index", _day("2024-09-01"), _day("2024-09-30")),
    KnownHistory("^GSPC.US", "index", _day("2024-09-01"), _day("2024-09-30")),
)
# fmt: on
