-- From format 6 to 7: findings in place of caveats, acceptances, what a closing comparison answered,
-- and where a run's time went.
ALTER TABLE experiments RENAME COLUMN caveats TO findings;
UPDATE experiments SET findings = (
    SELECT json_group_array(json_object(
        'check', CASE
            WHEN value LIKE 'no gate or probe ran %' THEN 'coverage'
            WHEN value LIKE 'no probe runs %' THEN 'probe'
            WHEN value LIKE 'the verifier %' THEN 'verifier'
            WHEN value LIKE 'its commit leaves out %' THEN 'commit'
            ELSE 'caveat' END,
        'state', 'note', 'text', value, 'step', experiments.id
    )) FROM json_each(experiments.findings)
);
ALTER TABLE experiments ADD COLUMN figures TEXT NOT NULL DEFAULT '{}';
ALTER TABLE experiments ADD COLUMN rule TEXT NOT NULL DEFAULT '';
ALTER TABLE experiments ADD COLUMN held_attempt TEXT NOT NULL DEFAULT 'null';
ALTER TABLE experiments ADD COLUMN line INTEGER;
ALTER TABLE experiments ADD COLUMN next_step TEXT;
ALTER TABLE experiments ADD COLUMN continues TEXT;
CREATE INDEX experiments_by_line ON experiments (study, line, number);
ALTER TABLE headlines ADD COLUMN confirmed INTEGER NOT NULL DEFAULT 0;
UPDATE headlines SET confirmed = coalesce(low, gain) > 0 AND (low IS NOT NULL OR NOT EXISTS (
    SELECT 1 FROM experiments JOIN epochs ON (epochs.study, epochs.number) = (experiments.study, epoch)
    WHERE (experiments.study, id) = (headlines.study, headlines.experiment) AND headlines.pairs = 1
    AND json_extract(calibration, '$.benchmark.noisy')
));
ALTER TABLE final_tests ADD COLUMN worse INTEGER NOT NULL DEFAULT 0;
UPDATE final_tests SET
    worse = coalesce(json_extract(comparison, '$.high'), json_extract(comparison, '$.gain'), 0) < 0
    WHERE comparison != 'null';
UPDATE epochs SET calibration = json_set(calibration, '$.no_probe', json('true')) WHERE EXISTS (
    SELECT 1 FROM json_each(calibration, '$.warnings') WHERE value LIKE 'There is no probe%'
);
ALTER TABLE runs ADD COLUMN time_spent TEXT NOT NULL DEFAULT 'null';
CREATE TABLE acceptances (
    study TEXT NOT NULL, experiment TEXT NOT NULL, "check" TEXT NOT NULL, subject TEXT NOT NULL,
    reach REAL NOT NULL, reason TEXT NOT NULL, created_at TEXT NOT NULL
);
