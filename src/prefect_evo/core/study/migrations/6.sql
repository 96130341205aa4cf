-- From format 5 to 6: the notes that agents leave.
ALTER TABLE notes ADD COLUMN by_agent INTEGER NOT NULL DEFAULT 0;
