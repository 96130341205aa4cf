-- From format 3 to 4: an experiment's kind, phase and outcome. Earlier formats had them only as words.
ALTER TABLE experiments RENAME COLUMN standing TO normalized_score;
ALTER TABLE experiments ADD COLUMN kind TEXT NOT NULL DEFAULT 'edit';
ALTER TABLE experiments ADD COLUMN phase TEXT NOT NULL DEFAULT 'done';
ALTER TABLE experiments ADD COLUMN outcome TEXT;
UPDATE experiments SET
    kind = CASE
        WHEN parent IS NULL THEN 'baseline'
        WHEN agent = 'combine' THEN 'merge'
        WHEN (study, id) IN (SELECT study, experiment FROM merges) THEN 'resolve'
        WHEN agent = 'retry' THEN 'retry'
        WHEN agent = 'ultracode' THEN 'escalate'
        WHEN agent = 'hand' THEN 'manual'
        WHEN agent = 'evo' THEN 'imported'
        WHEN agent = 'tuner' THEN 'tune'
        ELSE 'edit' END,
    phase = CASE
        WHEN status != 'running' THEN 'done'
        WHEN tree IS NOT NULL THEN 'committed'
        WHEN "commit" IS NOT NULL THEN 'repairing'
        ELSE 'proposing' END,
    outcome = CASE status
        WHEN 'kept' THEN CASE WHEN parent IS NULL THEN 'baseline' ELSE 'better' END
        WHEN 'pruned' THEN 'pruned'
        WHEN 'discarded' THEN CASE
            WHEN reason LIKE 'a repeat of %' THEN 'duplicate'
            WHEN reason LIKE 'a tie %' THEN 'tie'
            WHEN reason LIKE 'worse than %' OR reason LIKE 'no better than its parent%' THEN 'worse'
            WHEN reason LIKE 'no %' THEN 'inconclusive'
            ELSE 'abandoned' END
        WHEN 'rejected' THEN CASE
            WHEN reason LIKE '%the verifier rejected it%' THEN 'vetoed'
            WHEN reason LIKE '%out of scope: %' OR reason LIKE '%would overwrite%' THEN 'out_of_scope'
            WHEN reason LIKE '%held-out check%' THEN 'holdout_failed'
            WHEN reason LIKE '%past the limit%' THEN 'limit_exceeded'
            WHEN reason LIKE '% changed t%' OR reason LIKE '%prints the score%' THEN 'tampered'
            ELSE 'gate_failed' END
        WHEN 'failed' THEN CASE
            WHEN reason LIKE 'no change: %' THEN 'no_change'
            WHEN reason LIKE 'the agent %' OR reason LIKE 'the model %' THEN 'agent_failed'
            WHEN reason LIKE '% timed out after %' THEN 'timeout'
            WHEN reason LIKE '%set-up %' THEN 'setup_failed'
            WHEN reason LIKE '%the benchmark gave no %' OR reason LIKE '%result file twice%' THEN 'no_score'
            WHEN reason LIKE '%the benchmark %' OR agent = 'evo' THEN 'benchmark_failed'
            WHEN reason LIKE 'conflict markers %' OR reason LIKE '%edit could not be made%' THEN 'bad_edit'
            ELSE 'agent_failed' END
        WHEN 'interrupted' THEN CASE
            WHEN reason = 'it was aborted' THEN 'aborted'
            WHEN reason LIKE '%could not be measured%' THEN 'infrastructure'
            WHEN reason LIKE '%usage limit%' THEN 'usage_limit'
            ELSE 'interrupted' END
        END;
-- What failed because its parent did was never the edit's fault.
UPDATE experiments SET status = 'interrupted', outcome = 'infrastructure'
    WHERE status = 'failed' AND reason LIKE '%run for comparison%';
-- A benchmark's noise and the shape of its score were one object.
UPDATE epochs SET calibration = json_set(
    calibration, '$.benchmark.shape', json_remove(json_extract(calibration, '$.benchmark'), '$.noisy', '$.spread')
);
UPDATE epochs SET calibration = json_set(
    calibration, '$.holdout.shape', json_remove(json_extract(calibration, '$.holdout'), '$.noisy', '$.spread')
) WHERE json_type(calibration, '$.holdout') = 'object';
UPDATE epochs SET calibration = json_remove(
    json_set(calibration, '$.multi_machine', json(iif(json_extract(calibration, '$.roaming'), 'true', 'false'))),
    '$.roaming'
);
