"""The archive's file: where it is, who may read it, and what happens when it is damaged or lost."""

import fcntl
import logging
import os
import sqlite3
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager
from itertools import count
from pathlib import Path

from filterd.console.archive.schema import FORMAT_VERSION, SCHEMA
from filterd.console.problems import unavailable
from filterd.core.errors import FilterdError
from filterd.service.logs import log
from filterd.service.settings import ConsoleSettings

_WRITERS_SETTINGS = """
PRAGMA auto_vacuum = INCREMENTAL;
PRAGMA journal_mode = WAL;
PRAGMA synchronous = NORMAL;  -- what a power cut undoes is read from Kafka again
PRAGMA secure_delete = ON;
PRAGMA cache_size = -32768;
PRAGMA wal_autocheckpoint = 16384;
PRAGMA journal_size_limit = 67108864;
PRAGMA temp_store = MEMORY;
"""
_SIGNS_OF_DAMAGE = (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB)


def data_folder(settings: ConsoleSettings) -> Path:
    state_home = os.environ.get("XDG_STATE_HOME") or os.path.expanduser("~/.local/state")
    return settings.console_data or Path(state_home, "filterd", settings.prefix)


class Database:
    """One transaction at a time writes. Readers have connections of their own, and never wait for it."""

    def __init__(self, folder: Path) -> None:
        self._lock = threading.RLock()
        self._damage: str | None = None
        self._rebuilds = 0
        try:
            folder.mkdir(0o700, parents=True, exist_ok=True)
            self.path, self._claim = _claim_file(folder.resolve())
            try:
                self._open()
            except sqlite3.DatabaseError as error:
                if not self._note_damage(error):
                    raise
                self._start_anew()
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", None) or error
            raise FilterdError(f"cannot keep the archive in {folder}: {reason}; give --data another folder") from None

    def close(self) -> None:
        with self._lock:
            self._writer.close()
            os.close(self._claim)

    @contextmanager
    def reading(self) -> Iterator[sqlite3.Connection]:
        """All its queries see one state. Raise Problem if the file cannot be read."""
        rebuilds = self._rebuilds
        try:
            with closing(sqlite3.connect(f"{self.path.as_uri()}?mode=ro", uri=True)) as connection:
                connection.execute("BEGIN")
                yield connection
        except sqlite3.DatabaseError as error:
            if self._note_damage(error) or self.needs_rebuilding or rebuilds != self._rebuilds:
                raise unavailable("the archive is damaged or lost, and is being rebuilt from Kafka") from None
            raise

    @contextmanager
    def writing(self) -> Iterator[sqlite3.Connection]:
        """Commit all of the changes, or none."""
        try:
            with self._lock, self._writer:
                self._writer.execute("BEGIN IMMEDIATE")
                yield self._writer
        except sqlite3.DatabaseError as error:
            self._note_damage(error)
            raise

    @property
    def needs_rebuilding(self) -> bool:
        try:
            return self._damage is not None or self.path.stat().st_ino != self._inode
        except FileNotFoundError:
            return True

    def replace_if_damaged(self) -> None:
        with self._lock:
            if self.needs_rebuilding:
                self._start_anew()

    def size(self) -> int:
        """Return the bytes in use. The file has free pages too, until `shrink`."""
        with self.reading() as connection:
            pages = "pragma_page_count, pragma_freelist_count, pragma_page_size"
            return int(
                connection.execute(f"SELECT (page_count - freelist_count) * page_size FROM {pages}").fetchone()[0]
            )

    def shrink(self, most_pages: int) -> None:
        with self._lock:
            self._writer.executescript(f"PRAGMA incremental_vacuum({most_pages})")

    def empty_journal(self) -> None:
        """The write-ahead log holds earlier states of pages, and so what has been deleted."""
        with self._lock:
            self._writer.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchall()

    def _open(self) -> None:
        self.path.touch(0o600)  # SQLite gives its journal the same mode
        self.path.chmod(0o600)
        self._inode = self.path.stat().st_ino
        self._writer = sqlite3.connect(self.path, isolation_level=None, check_same_thread=False)
        (version,) = self._writer.execute("PRAGMA user_version").fetchone()
        if version > FORMAT_VERSION:
            raise FilterdError(f"{self.path} has format {version}, newer than {FORMAT_VERSION}; upgrade filterd")
        self._writer.executescript(_WRITERS_SETTINGS if version else f"{_WRITERS_SETTINGS} BEGIN; {SCHEMA} COMMIT;")

    def _note_damage(self, error: sqlite3.DatabaseError) -> bool:
        is_damage = getattr(error, "sqlite_errorcode", 0) & 0xFF in _SIGNS_OF_DAMAGE
        if is_damage:
            self._damage = str(error)
        return is_damage

    def _start_anew(self) -> None:
        """A damaged file is set aside, as it may hold matches that Kafka no longer has."""
        self._damage = self._damage or "its file is gone"
        self._writer.close()
        set_aside = self.path.replace(self.path.with_suffix(".damaged")) if self.path.exists() else None
        details = {"cause": self._damage, "kept_as": set_aside and str(set_aside)}
        log(logging.ERROR, "the archive is being rebuilt from what Kafka has", **details)
        for suffix in ("-wal", "-shm"):
            Path(f"{self.path}{suffix}").unlink(missing_ok=True)
        self.path.parent.mkdir(0o700, parents=True, exist_ok=True)
        self._open()
        self._rebuilds += 1
        self._damage = None


def _claim_file(folder: Path) -> tuple[Path, int]:
    """Return the folder's first archive that no running console has, and the descriptor that holds its lock."""
    numbers = count(1)
    while True:
        path = folder / f"archive-{next(numbers)}.sqlite"
        claim = os.open(path.with_suffix(".lock"), os.O_CREAT | os.O_RDWR, 0o600)
        try:
            fcntl.flock(claim, fcntl.LOCK_EX | fcntl.LOCK_NB)
            return path, claim
        except BlockingIOError:
            os.close(claim)
