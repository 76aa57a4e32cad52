"""What the database holds, whichever table it is in."""

from django.db import connection


def tables_holding(text):
    found = set()
    with connection.cursor() as cursor:
        for table in connection.introspection.table_names():
            columns = connection.introspection.get_table_description(cursor, table)
            anywhere = " OR ".join(f'LOWER(CAST("{c.name}" AS TEXT)) LIKE %s' for c in columns)
            pattern = [f"%{text.lower()}%"] * len(columns)
            cursor.execute(f'SELECT 1 FROM "{table}" WHERE {anywhere} LIMIT 1', pattern)
            found |= {table} if cursor.fetchone() else set()
    return found
