"""Opens the journal that the setting `STATE_DIR` names."""

from pathlib import Path

from agentnave.adapters.stores.sqlite.database import Database
from agentnave.adapters.stores.sqlite.schema import JournalRefused
from agentnave.settings import PREFIX, SettingsError


def open_journal(state_dir: str) -> Database:
    try:
        return Database(Path(state_dir))
    except JournalRefused as error:
        raise SettingsError(f"Invalid {PREFIX}STATE_DIR: {error}") from None
