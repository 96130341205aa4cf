-- From format 5 to 6: agents' notes, seeds and learning curves, the benchmark's own cost, and the final test.
ALTER TABLE notes ADD COLUMN by_agent INTEGER NOT NULL DEFAULT 0;
ALTER TABLE measurements ADD COLUMN seed INTEGER;
ALTER TABLE measurements ADD COLUMN curve TEXT NOT NULL DEFAULT '[]';
ALTER TABLE headlines ADD COLUMN task_count INTEGER;
CREATE TABLE benchmark_spending (study TEXT NOT NULL, run INTEGER NOT NULL, runs INTEGER NOT NULL, dollars REAL NOT NULL);
CREATE TABLE final_tests (
    study TEXT NOT NULL, experiment TEXT NOT NULL, occasion TEXT NOT NULL, comparison TEXT NOT NULL,
    unit TEXT NOT NULL, problem TEXT NOT NULL, created_at TEXT NOT NULL
);
