"""What the database holds, whichever table it is in."""

from django.db import connection


def tables_holding(text):
    found = set()
    like = "LIKE" if connection.vendor == "sqlite" else "ILIKE"  # Both ignore case.
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            # Django's own description of a table parses its SQL, which takes far longer.
            cursor.execute(f'SELECT * FROM "{table}" LIMIT 0')
            columns = [column[0] for column in cursor.description]
            anywhere = " OR ".join(f'CAST("{column}" AS TEXT) {like} %s' for column in columns)
            pattern = [f"%{text}%"] * len(columns)
            cursor.execute(f'SELECT 1 FROM "{table}" WHERE {anywhere} LIMIT 1', pattern)
            found |= {table} if cursor.fetchone() else set()
    return found
