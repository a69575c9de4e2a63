"""The open database, SQLite or PostgreSQL, with its queries grouped by subject."""

from db.accounts import Accounts
from db.audit import Audit
from db.engine import Location
from db.predictions import Confirmations, Predictions
from db.sessions import Sessions


class Database:
    def __init__(self, location: Location) -> None:
        self.sessions = Sessions(location)
        self.predictions = Predictions(self.sessions)
        self.confirmations = Confirmations(self.sessions)
        self.accounts = Accounts(self.sessions)
        self.audit = Audit(self.sessions)
