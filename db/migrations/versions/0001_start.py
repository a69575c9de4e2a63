"""Saved predictions, confirmed evidence and erased records."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def _required(*names: str) -> list[sa.Column[str]]:
    return [sa.Column(name, sa.Text, nullable=False) for name in names]


def upgrade() -> None:
    note = "chief_complaint", "hpi", "age", "sex"
    op.create_table(
        "predictions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("token", sa.String(32), nullable=False, unique=True),
        sa.Column("saved_at", sa.DateTime, nullable=False, index=True),
        *_required("visit", *note, "model_version", "top_diagnosis"),
        sa.Column("final_code", sa.Text),
        sa.Column("final_full_code", sa.Text),
        sa.Column("final_name", sa.Text),
        sa.Column("result", sa.JSON, nullable=False),
        sqlite_autoincrement=True,
    )
    prediction = sa.ForeignKey("predictions.id", ondelete="SET NULL")
    op.create_table(
        "confirmed",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("prediction_id", sa.Integer, prediction, unique=True),
        *_required(*note, "label", "name"),
        sa.Column("code", sa.Text),
        sqlite_autoincrement=True,
    )
    op.create_table(
        "erased",
        sa.Column("record_id", sa.Text, primary_key=True),
        sa.Column("text_key", sa.Text, primary_key=True),
    )
