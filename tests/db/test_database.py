import os
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import Engine, event

from clinical.errors import CamseError
from db import engine
from db.database import Database
from db.schema import Base, Prediction


def prediction(token, hpi="咳嗽", **fields):
    blank = dict.fromkeys(("visit", "chief_complaint", "age", "sex", "top_diagnosis"), "")
    return Prediction(
        token=token,
        saved_at=datetime.now(UTC),
        hpi=hpi,
        model_version="v",
        result={},
        **blank | fields,
    )


@pytest.fixture
def path(tmp_path):
    return tmp_path / "病历 100% #1.sqlite"


def test_the_migrations_build_the_schema_in_a_private_file(path):
    with engine.open_database(path).connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    assert os.name == "nt" or path.stat().st_mode & 0o077 == 0


def test_saving_twice_keeps_one_row_with_the_later_final_diagnosis(path):
    saved = Database(path)
    assert saved.save(prediction("a")) == saved.save(prediction("a", final_name="肺炎"))
    assert [row.final_name for row in Database(path).search(limit=9)] == ["肺炎"]


def test_first_saves_from_many_threads_all_land(path):
    with ThreadPoolExecutor(8) as pool:
        ids = set(pool.map(lambda n: Database(path).save(prediction(str(n))), range(16)))
    assert len(ids) == len(list(Database(path).stream())) == 16


def test_a_search_is_text_and_not_sql(path):
    saved = Database(path)
    saved.save(prediction("a", "血氧95% 咳嗽"))
    saved.save(prediction("b", "咳嗽", visit="007"))
    searches = {"咳嗽": "ba", "%": "a", "_": "", "咳嗽 007": "b", "' OR 1=1 --": ""}
    assert {text: "".join(row.token for row in saved.stream(text)) for text in searches} == searches


def test_a_locked_database_says_so_and_loses_nothing(path, monkeypatch):
    monkeypatch.setattr(engine, "BUSY_SECONDS", 0.05)
    saved = Database(path)
    saved.save(prediction("a"))
    with closing(sqlite3.connect(path)) as other:
        other.execute("BEGIN EXCLUSIVE")
        with pytest.raises(CamseError, match="is locked") as caught:
            saved.save(prediction("b"))
    assert "咳嗽" not in str(caught.value.__cause__)
    saved.save(prediction("b"))
    assert len(saved.search(limit=9)) == 2


def test_a_full_database_says_so_and_loses_nothing(path):
    saved = Database(path)
    saved.save(prediction("a"))

    def cap(connection, _):
        connection.execute("PRAGMA max_page_count = 1")

    event.listen(Engine, "connect", cap)
    try:
        with pytest.raises(CamseError, match="full disk"):
            saved.save(prediction("b", "咳" * 9000))
    finally:
        event.remove(Engine, "connect", cap)
    assert [row.token for row in saved.search(limit=9)] == ["a"]


def test_a_newer_or_damaged_database_is_left_alone(path):
    Database(path)
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.execute("UPDATE alembic_version SET version_num = '9999'")
    with pytest.raises(CamseError, match="newer CAMSE"):
        Database(path)
    path.write_bytes(b"not a database" * 99)
    with pytest.raises(CamseError, match="damaged"):
        Database(path)
    assert path.read_bytes() == b"not a database" * 99
