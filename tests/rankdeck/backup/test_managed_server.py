"""Against a MySQL with GTIDs and TLS, as a user with an awkward password and only the documented rights."""

import subprocess

import pytest

from rankdeck.backup import clients, loading, resetting, saving
from rankdeck.doctor.mysql import RIGHTS
from rankdeck.errors import RankdeckError
from rankdeck.ledger.migrations.schema import UPGRADE_RIGHTS
from rankdeck.stack import programs
from tests.end_to_end.own_servers.secured import PASSWORD, PIECES, SecuredStack, append
from tests.rankdeck.backup.conftest import views
from tests.shop import Shop

AWKWARD = PASSWORD + "\\n\"' #\n\\"


class ManagedStack(SecuredStack):
    def _secure_mysql(self, server):
        super()._secure_mysql(server)
        append(server.root / "my.cnf", "gtid_mode=ON", "enforce_gtid_consistency=ON", "sql_require_primary_key=ON")


@pytest.fixture(scope="module")
def servers(tmp_path_factory):
    servers = ManagedStack(tmp_path_factory.mktemp("managed"))
    servers.up(["mysql", "redis"])
    yield servers
    servers.down()


@pytest.fixture
def shop(servers, tmp_path):
    shop = Shop(servers, tmp_path)
    servers.sql(f"CREATE USER {shop.name} IDENTIFIED BY %s REQUIRE X509", AWKWARD)
    servers.sql(f"GRANT {', '.join(RIGHTS)} ON {shop.name}.* TO {shop.name}")
    shop.configure(mysql_url=servers.mysql_url(shop, AWKWARD))
    views(shop.prepare(topics=False), 3)
    return shop


def allow_upgrades(servers, shop):
    servers.sql(f"GRANT {', '.join(UPGRADE_RIGHTS)} ON {shop.name}.* TO {shop.name}")


def test_all_three_work_with_the_documented_rights_and_show_no_password(servers, shop, tmp_path, monkeypatch):
    shown, start = [], subprocess.Popen.__init__

    def watched(process, command, **options):
        shown.append(f"{command} {options.get('env')}")
        start(process, command, **options)

    monkeypatch.setattr(subprocess.Popen, "__init__", watched)
    monkeypatch.delenv("PYTEST_CURRENT_TEST")
    saving.save(shop.values["mysql_url"], tmp_path / "backup")
    with pytest.raises(RankdeckError, match="GRANT ALTER, DROP"):
        loading.load(shop.stores, tmp_path / "backup", True, print)
    with pytest.raises(RankdeckError, match="GRANT ALTER, DROP"):
        resetting.reset(shop.stores, print)
    allow_upgrades(servers, shop)
    resetting.reset(shop.stores, print)
    shop.counts(applied=0)
    loading.load(shop.stores, tmp_path / "backup", False, print)
    shop.counts(applied=3)
    assert "mysqldump" in str(shown) and not [piece for piece in PIECES if piece in str(shown)]


def test_a_plain_dump_with_gtids_in_it_is_loaded(servers, shop, tmp_path):
    (tmp_path / "options").write_bytes(clients.option_file(servers.url("mysql")))
    command = [programs.mysql_client("mysqldump"), "--defaults-file=options", "--single-transaction", "--hex-blob"]
    dump = subprocess.run([*command, "--no-tablespaces", shop.name], capture_output=True, check=True).stdout
    assert b"GTID_PURGED" in dump
    (tmp_path / "plain.sql").write_bytes(dump)
    views(shop, 2)
    allow_upgrades(servers, shop)
    loading.load(shop.stores, tmp_path / "plain.sql", True, print)
    shop.counts(applied=3)


def test_the_programs_check_the_server_as_the_url_says(servers, shop):
    def dump(password=AWKWARD, **changes):
        with clients.dumping(servers.mysql_url(shop, password, **changes), shop.name, ["journal"]) as output:
            return output.read()

    for changes in [{"mode": "REQUIRED", "ca": None}, {"mode": "VERIFY_CA", "host": "localhost"}]:
        assert b"Dump completed" in dump(**changes)
    for changes, reason in [
        ({"ca": servers.files / "other-ca.pem"}, "SSL"),
        ({"ca": None}, "SSL"),
        ({"host": "localhost"}, "SSL"),
        ({"cert": None, "key": None}, "Access denied"),
        ({"password": PASSWORD}, "Access denied"),
    ]:
        with pytest.raises(RankdeckError, match=reason) as refusal:
            dump(**changes)
        assert not [piece for piece in PIECES if piece in str(refusal.value)]
