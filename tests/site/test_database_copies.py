import sqlite3
from contextlib import closing

from feedback.site.storage.files import copy_database


def test_a_copy_has_no_second_copy_of_a_row_for_an_erasure_to_miss(tmp_path):
    source, copy = tmp_path / "source", tmp_path / "copy"
    with closing(sqlite3.connect(source)) as database, database:
        database.execute("CREATE TABLE said (text)")
        database.executemany("INSERT INTO said VALUES (?)", [["Kim Osei".ljust(300)]] * 50)
    copy_database(source, copy)
    assert copy.read_bytes().count(b"Kim Osei") == 50
