import gzip
import random
import re
from pathlib import Path

import pytest

from rankdeck.backup.dump_file import DumpFile
from rankdeck.errors import RankdeckError

# What the first release's runbook command wrote, from a database that also had a shop's table, view and trigger.
RELEASE_1 = Path(__file__).with_name("release_1.sql")
PLAIN = RELEASE_1.read_bytes()
PACKED = gzip.compress(PLAIN)


@pytest.fixture
def read(tmp_path):
    def read(contents):
        (tmp_path / "dump").write_bytes(contents)
        return DumpFile(tmp_path / "dump")

    return read


@pytest.mark.parametrize("contents", [PLAIN, PACKED, PLAIN.replace(b"\n", b"\r\n")], ids=["plain", "gzip", "crlf"])
def test_every_table_of_the_first_release_is_known_and_no_other(read, contents):
    dump = read(contents)
    assert dump.tables == set(re.findall(r"CREATE TABLE `(\w+)`", PLAIN.decode())) - {"shop_note"}
    assert (dump.version, dump.zone) == (1, "Asia/Seoul")
    assert [each.creates for each in dump.statements() if each.table == "carry_over_rate"] == [True]


@pytest.mark.parametrize("whole", [PLAIN, PACKED], ids=["plain", "gzip"])
def test_a_file_truncated_anywhere_is_refused(read, whole):
    line_ends = [found.end() for found in re.finditer(b"\n", whole[:-1])]
    for size in [*line_ends, *random.Random(1).sample(range(len(whole)), 100), 0, len(whole) - 1]:
        with pytest.raises(RankdeckError, match=r"cut off|not a file of"):
            read(whole[:size])


def test_a_changed_byte_in_a_backup_is_refused(read):
    for place in random.Random(1).sample(range(10, len(PACKED)), 100):
        with pytest.raises(RankdeckError):
            read(PACKED[:place] + bytes([PACKED[place] ^ 0x55]) + PACKED[place + 1 :])


@pytest.mark.parametrize(
    ("contents", "reason"),
    [
        (PLAIN.replace(b"INSERT INTO `event_batch`", b"INSE\0\0 INTO `event_batch`"), "damaged: line"),
        (PLAIN.replace(b"INSERT INTO `event_batch`", b"INSERT INTO `event_botch`"), "damaged: line"),
        (PLAIN * 2, "two tables"),
        (PLAIN.replace(b"rankdeck_ledger", b"other"), "no Rankdeck ledger"),
        (b"productId\n1\n", "not a file of"),
    ],
    ids=["keyword", "name", "two databases", "another program's", "csv"],
)
def test_anything_but_a_dump_of_one_ledger_is_refused(read, contents, reason):
    with pytest.raises(RankdeckError, match=reason):
        read(contents)
