-- Format 1. A later format keeps this file as it is and adds a migration to it.
CREATE TABLE epochs (
    study TEXT NOT NULL, number INTEGER NOT NULL, base TEXT NOT NULL, baseline TEXT NOT NULL,
    reason TEXT NOT NULL, fingerprint TEXT NOT NULL, config TEXT NOT NULL, calibration TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (study, number)
);
CREATE TABLE experiments (
    study TEXT NOT NULL, id TEXT NOT NULL, number INTEGER NOT NULL, epoch INTEGER NOT NULL, parent TEXT,
    status TEXT NOT NULL, hypothesis TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
    "commit" TEXT, tree TEXT, attempt INTEGER NOT NULL,
    score REAL, standing REAL, spread REAL NOT NULL, metrics TEXT NOT NULL, tasks TEXT NOT NULL,
    holdout REAL, caveats TEXT NOT NULL, agent TEXT NOT NULL, constants TEXT NOT NULL, run INTEGER,
    created_at TEXT NOT NULL, finished_at TEXT,
    PRIMARY KEY (study, id)
);
CREATE INDEX experiments_by_number ON experiments (study, number);
CREATE INDEX experiments_by_status ON experiments (study, status, number);
CREATE INDEX experiments_by_parent ON experiments (study, parent);
CREATE INDEX experiments_by_tree ON experiments (study, tree);
CREATE TABLE measurements (
    study TEXT NOT NULL, experiment TEXT NOT NULL, attempt INTEGER NOT NULL, subject TEXT NOT NULL,
    purpose TEXT NOT NULL, seconds REAL NOT NULL, log TEXT NOT NULL,
    score REAL, metrics TEXT NOT NULL, tasks TEXT NOT NULL, error TEXT, created_at TEXT NOT NULL
);
CREATE INDEX measurements_by_experiment ON measurements (study, experiment);
CREATE TABLE gate_results (
    study TEXT NOT NULL, experiment TEXT NOT NULL, attempt INTEGER NOT NULL, name TEXT NOT NULL,
    command TEXT NOT NULL, phase TEXT NOT NULL, problem TEXT, tests INTEGER, seconds REAL NOT NULL,
    log TEXT NOT NULL
);
CREATE INDEX gate_results_by_experiment ON gate_results (study, experiment);
CREATE TABLE node_gates (
    study TEXT NOT NULL, experiment TEXT NOT NULL, name TEXT NOT NULL, command TEXT NOT NULL,
    phase TEXT NOT NULL,
    PRIMARY KEY (study, name)
);
CREATE TABLE notes (
    study TEXT NOT NULL, text TEXT NOT NULL, experiment TEXT, task TEXT, created_at TEXT NOT NULL
);
CREATE TABLE spending (
    study TEXT NOT NULL, run INTEGER NOT NULL, experiment TEXT NOT NULL, tokens INTEGER NOT NULL,
    dollars REAL
);
CREATE INDEX spending_by_run ON spending (study, run);
CREATE TABLE headlines (
    study TEXT NOT NULL, experiment TEXT NOT NULL, baseline_score REAL NOT NULL, score REAL NOT NULL,
    gain REAL NOT NULL, low REAL, high REAL, pairs INTEGER NOT NULL, created_at TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
CREATE TABLE runs (
    study TEXT NOT NULL, number INTEGER NOT NULL, mark TEXT NOT NULL, settings TEXT NOT NULL,
    flow_run TEXT, stop TEXT, stop_reason TEXT, started_at TEXT NOT NULL, ended_at TEXT,
    PRIMARY KEY (study, number)
);
