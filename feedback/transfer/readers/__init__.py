"""Files as people save them, read a row at a time. Nothing here touches the database."""
