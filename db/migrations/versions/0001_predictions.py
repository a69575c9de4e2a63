"""Saved predictions."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "predictions",
        sa.Column("id", sa.Integer, primary_key=True),
        sa.Column("token", sa.String(32), nullable=False, unique=True),
        sa.Column("saved_at", sa.DateTime, nullable=False),
        sa.Column("visit", sa.Text, nullable=False),
        sa.Column("chief_complaint", sa.Text, nullable=False),
        sa.Column("hpi", sa.Text, nullable=False),
        sa.Column("age", sa.Text, nullable=False),
        sa.Column("sex", sa.Text, nullable=False),
        sa.Column("model_version", sa.Text, nullable=False),
        sa.Column("top_diagnosis", sa.Text, nullable=False),
        sa.Column("final_code", sa.Text),
        sa.Column("final_name", sa.Text),
        sa.Column("result", sa.JSON, nullable=False),
    )
