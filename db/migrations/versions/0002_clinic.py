"""Owners, accounts, tokens, the audit log, and the table that searches read."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_REFUSAL = "'the audit log is append-only'"
_SEARCHED = "visit chief_complaint hpi top_diagnosis final_code final_full_code final_name"


def _texts(*names: str, key: str = "") -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False, primary_key=name == key) for name in names]


def upgrade() -> None:
    for table in ("predictions", "confirmed"):
        op.add_column(table, sa.Column("owner", sa.Text, nullable=False, server_default=""))
    op.add_column("predictions", sa.Column("final_rank", sa.Integer))
    op.add_column(
        "confirmed", sa.Column("approved", sa.Boolean, nullable=False, server_default=sa.true())
    )
    prediction = sa.ForeignKey("predictions.id", ondelete="CASCADE")
    op.create_table(
        "searchable",
        sa.Column("id", sa.Integer, prediction, primary_key=True, autoincrement=False),
        *_texts("owner", "text"),
    )
    op.create_table("users", *_texts("name", "role", "password_hash", key="name"))
    op.create_table(
        "tokens",
        *_texts("name", key="name"),
        sa.Column("digest", sa.Text, nullable=False, unique=True),
        sa.Column("made_at", sa.DateTime, nullable=False),
    )
    op.create_table(
        "attempts",
        *_texts("key", key="key"),
        sa.Column("expires_at", sa.DateTime, nullable=False, index=True),
    )
    op.create_table(
        "audit",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("at", sa.DateTime, nullable=False, index=True),
        *_texts("actor", "action", "subject", "detail"),
        sqlite_autoincrement=True,
    )
    if op.get_bind().dialect.name == "sqlite":
        _sqlite()
    else:  # which was never at 0001 with rows in it
        op.execute(
            "CREATE FUNCTION refuse_change() RETURNS trigger LANGUAGE plpgsql"
            f" AS $$ BEGIN RAISE EXCEPTION {_REFUSAL}; END $$"
        )
        op.execute(
            "CREATE TRIGGER append_only BEFORE UPDATE OR DELETE OR TRUNCATE ON audit"
            " EXECUTE FUNCTION refuse_change()"
        )
    op.create_index("ix_agreement", "predictions", ["saved_at", "owner", "final_rank"])


def _sqlite() -> None:
    for change in ("update", "delete"):
        op.execute(
            f"CREATE TRIGGER audit_no_{change} BEFORE {change} ON audit"
            f" BEGIN SELECT RAISE(ABORT, {_REFUSAL}); END"
        )
    text = " || ' ' || ".join(f"coalesce({column}, '')" for column in _SEARCHED.split())
    op.execute(f"INSERT INTO searchable SELECT id, '', lower({text}) FROM predictions")
    op.execute(
        "UPDATE predictions SET final_rank = coalesce((SELECT min(key) + 1"
        " FROM json_each(result, '$.diagnoses') WHERE json_extract(value, '$.code') = final_code"
        " OR json_extract(value, '$.name') = final_name), 0) WHERE final_name IS NOT NULL"
    )
