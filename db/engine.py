"""Opening the database, bringing it up to date, and saying plainly why it cannot be used."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import URL, Engine, NullPool, create_engine, event
from sqlalchemy.exc import DBAPIError

from clinical.errors import CamseError
from db.files import writing

BUSY_SECONDS = 5.0

_PROBLEMS = {
    sqlite3.SQLITE_BUSY: (
        "is locked: close the other program that is using it and try again",
        "被占用：请关闭正在使用它的程序后重试",
    ),
    sqlite3.SQLITE_FULL: (
        "is on a full disk: free some space and try again",
        "所在磁盘已满：请清理空间后重试",
    ),
    sqlite3.SQLITE_CORRUPT: (
        "is damaged: restore it from a backup, or move it away to start a new one",
        "已损坏：请从备份恢复，或将其移走以新建数据库",
    ),
}
_PROBLEMS[sqlite3.SQLITE_NOTADB] = _PROBLEMS[sqlite3.SQLITE_CORRUPT]
_OTHER_PROBLEM = (
    "cannot be used: check its permissions and the free space on its disk",
    "无法读写：请检查文件权限和磁盘空间",
)


def sqlite_engine(path: Path) -> Engine:
    """It keeps SQLite's rollback journal: WAL has a corruption race before SQLite 3.51.3."""
    engine = create_engine(
        URL.create("sqlite", database=str(path)),
        poolclass=NullPool,
        hide_parameters=True,  # they are patient text, and errors get logged
        connect_args={"timeout": BUSY_SECONDS},
        json_serializer=partial(json.dumps, ensure_ascii=False),
    )
    event.listen(engine, "connect", _set_pragmas)
    return engine


def _set_pragmas(connection: sqlite3.Connection, _record: object) -> None:
    connection.execute("PRAGMA foreign_keys = ON")
    connection.execute("PRAGMA secure_delete = ON")  # deleted text is overwritten in the file


@contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn SQLite's failures into an error for the user."""
    try:
        yield
    except DBAPIError as error:
        primary_code = getattr(error.orig, "sqlite_errorcode", 0) & 0xFF
        english, chinese = _PROBLEMS.get(primary_code, _OTHER_PROBLEM)
        raise CamseError(
            f"The database {path} {english}.", chinese=f"数据库 {path} {chinese}。"
        ) from error


def open_database(path: Path) -> Engine:
    """Create or migrate the database at `path`, in one transaction."""
    with writing(path):
        if not path.exists():
            path.touch(mode=0o600)
    config = Config()
    migrations = Path(__file__).with_name("migrations")
    config.set_main_option("script_location", str(migrations).replace("%", "%%"))
    scripts = ScriptDirectory.from_config(config)
    engine = sqlite_engine(path)
    with explained(path), engine.begin() as connection:
        revision = MigrationContext.configure(connection).get_current_revision()
        if revision and revision not in {script.revision for script in scripts.walk_revisions()}:
            raise CamseError(
                f"The database {path} was written by a newer CAMSE: upgrade CAMSE to open it.",
                chinese=f"数据库 {path} 由更新版本的 CAMSE 写入：请升级 CAMSE。",
            )
        if revision != scripts.get_current_head():
            # Python's sqlite3 opens no transaction for DDL, and two processes may start at once.
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            config.attributes["connection"] = connection
            command.upgrade(config, "head")
    return engine
