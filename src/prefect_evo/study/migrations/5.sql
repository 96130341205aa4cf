-- From format 4 to 5: what a run used, and how far an experiment is from its parent.
ALTER TABLE measurements ADD COLUMN cpu_seconds REAL;
ALTER TABLE measurements ADD COLUMN peak_bytes INTEGER;
ALTER TABLE experiments ADD COLUMN estimate TEXT NOT NULL DEFAULT 'null';
ALTER TABLE headlines ADD COLUMN clock TEXT NOT NULL DEFAULT 'null';
CREATE TABLE bundles (study TEXT NOT NULL, experiment TEXT NOT NULL, part TEXT NOT NULL);
CREATE INDEX bundles_by_part ON bundles (study, part);
