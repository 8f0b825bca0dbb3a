"""A store of format 1, written by learnfit 0.1.0 from simulated data.

`format_1/learnfit.sqlite.xz` is the database of an embedded server that was killed during its last job.
`format_1/expected.json` holds that version's responses, with hashes in place of tables, charts and reports.
Never regenerate either file with a later version.
"""

import json
import lzma
import re
import tempfile
from hashlib import sha256
from pathlib import Path

from alembic import command
from bs4 import BeautifulSoup
from sqlalchemy import MetaData, insert, select

from learnfit_workers.store.database import PostgresStore, SqliteStore, create_alembic_config

FIXTURE_DIRECTORY = Path(__file__).with_name("format_1")
EXPECTED = json.loads((FIXTURE_DIRECTORY / "expected.json").read_text())


def write_sqlite_store(directory):
    """Unpack the store into the data directory `directory`, and return the database's path."""
    directory.mkdir(exist_ok=True)
    path = directory / "learnfit.sqlite"
    path.write_bytes(lzma.decompress((FIXTURE_DIRECTORY / "learnfit.sqlite.xz").read_bytes()))
    return path


def read_all_rows(store):
    """Return the rows of every table in the database, by table name, whatever the store format."""
    metadata = MetaData()
    metadata.reflect(store.engine)
    return {
        table.name: [row._asdict() for row in store.fetch_rows(select(table).order_by(*table.primary_key))]
        for table in metadata.sorted_tables
    }


def write_postgres_store(url):
    """Create revision 0001 in the empty database at `url`, and copy the store's rows into it."""
    with tempfile.TemporaryDirectory() as directory:
        source = SqliteStore(write_sqlite_store(Path(directory)))
        rows_by_table = read_all_rows(source)
        source.engine.dispose()
    del rows_by_table["alembic_version"]
    target = PostgresStore(url, lease_seconds=30)
    with target.begin_transaction() as connection:
        command.upgrade(create_alembic_config(connection), "0001")
        metadata = MetaData()
        metadata.reflect(connection)
        for table_name, rows in rows_by_table.items():
            connection.execute(insert(metadata.tables[table_name]), rows)
    target.engine.dispose()


def hash_chart_numbers(chart):
    """Hash the numbers that the Vega-Lite spec `chart` plots, ignoring its style and field names."""
    values = [value for rows in chart["datasets"].values() for row in rows for value in row.values()]
    return _hash_strings(f"{value:.6g}" for value in values if type(value) in (int, float))


def hash_report_numbers(html):
    """Hash the numbers in the paragraphs and tables of a report, ignoring its wording.

    The methods section is left out: its years and page numbers change whenever a citation is corrected.
    """
    results_html, _, _ = html.partition('<h2 id="methods">')
    elements = BeautifulSoup(results_html, "html.parser").find_all(["p", "td"])
    return _hash_strings(re.findall(r"\d+(?:\.\d+)?", " ".join(element.get_text() for element in elements)))


def _hash_strings(strings):
    return sha256(" ".join(sorted(strings)).encode()).hexdigest()
