from datetime import datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest

from rankdeck.errors import RankdeckError


@pytest.fixture
def times(read_events):
    def read(*cells, **flags):
        result = read_events("sku\ttimestamp\n" + "".join(f"1\t{c}\n" for c in cells), constants=("type=pv",), **flags)
        moments = [datetime.fromtimestamp(event.at / 10**6, ZoneInfo("Asia/Seoul")) for event in result.events]
        return [f"{moment:%Y-%m-%d %H:%M}" for moment in moments], result.notes

    return read


@pytest.fixture
def prices(read_events):
    def read(*cells, delimiter=";", **flags):
        rows = "".join(f'1{delimiter}"{cell}"\n' for cell in cells)
        result = read_events(f"sku{delimiter}price\n{rows}", constants=("type=buy", "timestamp=2026-04-13"), **flags)
        return [Decimal(event.lines[0][2]) / 10**4 for event in result.events], result.notes

    return read


@pytest.mark.parametrize(
    "text",
    [
        *("2026-04-13T15:30", "2026/4/13 15:30", "2026.04.13 15:30:00", "2026. 4. 13. 오후 3:30:00"),
        *("2026년 4월 13일 15:30", "13/04/2026 15:30", "4/13/26 3:30 PM", "13.04.2026, 15:30", "13-Apr-26 15:30"),
        *("April 13th, 2026 at 3:30pm", "Mon, 13 Apr 2026 06:30:00 GMT", "Mon Apr 13 15:30:00 KST 2026"),
        *("13/Apr/2026:08:30:00 +0200", "2026-04-13 06:30:00.123 UTC", "2026-04-13 01:30:00-05", "20260413153000"),
        *("20260413T063000Z", "1776061800", "1776061800000.0", "1,776,061,800", "46125.645833"),
        *("[2026,4,13,15,30]", "[2026, 4, 13, 15, 30, 0, 5]", "2026-04-13T06:30:00.123456789Z[UTC]"),
        *("2026-04-13T08:30[Europe/Paris]", "13.04.2026 08:30 [Europe/Paris]", "Apr 12, 2026 11:30 PM PDT"),
    ],
)
def test_a_usual_spelling_of_a_time_is_read(times, text):
    assert times(text) == (["2026-04-13 15:30"], [])


@pytest.mark.parametrize("text", ["2026-02-30", "2026-04-13 25:00", "2026-04-13 10:30 IST", "1.77606E+12", "10:30"])
def test_a_time_that_is_not_known_exactly_is_rejected(times, text):
    assert times(text)[0] == []


def test_midnight_and_noon_on_a_twelve_hour_clock(times):
    assert times("2026-04-13 12:05 AM", "2026-04-13 12:05 p.m.")[0] == ["2026-04-13 00:05", "2026-04-13 12:05"]


@pytest.mark.parametrize("cells", [["04/05/2026 10:00"], ["13/04/26"], ["04/05/2026", "25/04/2026", "04/25/2026"]])
def test_a_date_that_is_ambiguous_stops_the_import(times, cells):
    with pytest.raises(RankdeckError, match=r"line 2 .*--date-format"):
        times(*cells)


def test_a_later_date_settles_the_order_and_is_named(times):
    read, notes = times("04/05/2026", "25/04/2026")
    assert read == ["2026-05-04 00:00", "2026-04-25 00:00"]
    assert notes == ["dates are day first, as '25/04/2026' on line 3 shows"]


@pytest.mark.parametrize("date_format", ["MDY", "mm/dd/yyyy", "%m/%d/%Y", "%m/%d/%Y %H:%M"])
def test_date_format_settles_the_order_and_rejects_the_other(times, date_format):
    assert times("04/05/2026 10:00", "25/04/2026 10:00", date_format=date_format)[0] == ["2026-04-05 10:00"]


def test_a_pattern_reads_an_unusual_spelling(times):
    assert times("05042026 01h00 UTC", date_format="%d%m%Y %Hh%M %Z")[0] == ["2026-04-05 10:00"]


@pytest.mark.parametrize(
    "text",
    ["12500.5", "12,500.50", "12.500,50", "12\u202f500,5 €", "CHF 12’500.50", "$12,500.50", "R$ 12500,5", "1.25005e4"],
)
def test_a_usual_spelling_of_a_number_is_read(prices, text):
    assert prices(text) == ([Decimal("12500.5")], [])


@pytest.mark.parametrize("text", ["-5", "−5", "(5.00)", "5-", "-$5", "$-5", "($5)"])
def test_any_spelling_of_minus_is_kept(read_events, text):
    result = read_events(f"sku,qty\n1,{text}\n", constants=("type=order", "timestamp=2026-04-13"))
    assert result.events[0].lines == (("1", -5, 0),)


@pytest.mark.parametrize(("cells", "delimiter"), [(["1.234"], ","), (["1,234"], ";"), (["1,234", "1,5", "1.5"], ",")])
def test_a_number_that_is_ambiguous_stops_the_import(prices, cells, delimiter):
    with pytest.raises(RankdeckError, match=r"line 2 .*--decimal"):
        prices(*cells, delimiter=delimiter)


def test_the_file_or_the_flag_settles_the_decimal_mark(prices):
    assert prices("1.234", "2,5") == ([1234, 2.5], ["numbers have a decimal comma, as '2,5' on line 3 shows"])
    assert prices("1.234", "2.5")[0] == [Decimal("1.234"), 2.5]
    assert prices("1.234", "2.5", decimal="comma")[0] == [1234]
    assert prices("12,500", delimiter=",")[0] == [12500]
    assert prices("12,500원", "₩1,000")[0] == [12500, 1000]


IN_OTHER_LANGUAGES = {
    "pt": ["14 de outubro de 2025 15:30 hs.", "terça-feira, 14 de out. de 2025 às 15h30", "14/10/2025 15:30 hs."],
    "es-MX": ["mar, 14 oct 2025, 3:30 p. m.", "14 de octubre de 2025 a las 03:30 de la tarde"],
    "de": ["Di., 14. Oktober 2025 um 15:30 Uhr", "14-OKT-2025 06:30:00 UTC", "2025-10-14T06:30:00Z"],
    "fr": ["14 octobre 2025 à 15 h 30", "14 oct. 2025 08:30 +0200"],
    "fi": ["14. lokakuuta 2025 klo 15.30"],
    "ru": ["14 октября 2025 г., 15:30"],
    "pl": ["14 października 2025 15:30", "14 paz 2025 15:30"],
    "tr": ["14 Ekim 2025 Salı 15:30"],
    "vi": ["14 tháng 10, 2025 15:30"],
    "ko": ["2025년 10월 14일 오후 3:30"],
    "ja": ["2025年10月14日 午後3:30"],
    "it": ["14 ottobre 2025 ore 15:30", "Oct 14, 2025 3:30 PM"],
}


@pytest.mark.parametrize("locale", IN_OTHER_LANGUAGES)
def test_locale_reads_a_language_s_dates(times, locale):
    cells = IN_OTHER_LANGUAGES[locale]
    assert times(*cells, locale=locale)[0] == ["2025-10-14 15:30"] * len(cells)


def test_without_locale_the_message_names_it(read_events):
    contents = "type,sku,timestamp\nview,A,14 de março de 2025 10:30 hs.\nview,A,14. marraskuuta 2025\n"
    assert ["--locale" in reason for reason in read_events(contents).rejected.values()] == [True, True]
    assert not read_events("type,sku,timestamp\nview,A,14 de marzo de 2025 10:30 de la noche\n", locale="es").events
    with pytest.raises(RankdeckError, match="--locale xx: unknown"):
        read_events(contents, locale="xx")
