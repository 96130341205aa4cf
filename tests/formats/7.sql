BEGIN TRANSACTION;
CREATE TABLE acceptances (
    study TEXT NOT NULL, experiment TEXT NOT NULL, "check" TEXT NOT NULL, subject TEXT NOT NULL,
    reach REAL NOT NULL, reason TEXT NOT NULL, created_at TEXT NOT NULL
);
INSERT INTO "acceptances" VALUES('default','exp-0001','memory','peak_bytes',22000000.0,'We have the memory','2026-12-30T04:00:00.000+00:00');
CREATE TABLE benchmark_spending (study TEXT NOT NULL, run INTEGER NOT NULL, runs INTEGER NOT NULL, dollars REAL NOT NULL);
INSERT INTO "benchmark_spending" VALUES('default',1,9,0.0);
CREATE TABLE bundles (study TEXT NOT NULL, experiment TEXT NOT NULL, part TEXT NOT NULL);
INSERT INTO "bundles" VALUES('default','exp-0003','exp-0002');
CREATE TABLE conversations (
    study TEXT NOT NULL, id TEXT NOT NULL, host TEXT NOT NULL, text TEXT NOT NULL, created_at TEXT NOT NULL,
    PRIMARY KEY (study, id)
);
INSERT INTO "conversations" VALUES('default','codex-one','codex','It worked on exp-0002.','2026-12-26T05:00:07.717+00:00');
CREATE TABLE directives (
    study TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL, experiment TEXT, run INTEGER,
    created_at TEXT NOT NULL, acknowledged_at TEXT, closed_at TEXT,
    PRIMARY KEY (study, id)
);
INSERT INTO "directives" VALUES('default','d-0a1b2c3d','Profile first',NULL,NULL,'2026-12-26T05:00:07.717+00:00','2026-12-26T05:00:07.717+00:00',NULL);
CREATE TABLE epochs (
    study TEXT NOT NULL, number INTEGER NOT NULL, base TEXT NOT NULL, baseline TEXT NOT NULL,
    reason TEXT NOT NULL, fingerprint TEXT NOT NULL, config TEXT NOT NULL, calibration TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (study, number)
);
INSERT INTO "epochs" VALUES('default',1,'df65470889c3736f0f59ca48e285aa6c835b429c','baseline','the study began','{"benchmark": "0d2abe5019e396ba", "goal": "1c26d9265cb7df49", "metric": "74234e98afe7498f", "limits": "4f53cda18c2baa0c", "gates": "20550531f9e2240d", "holdout": "c22ce774a0e09a58", "setup": "74234e98afe7498f", "python_path": "74234e98afe7498f", "noise": "634635a2166efa2a", "linked data": "4f53cda18c2baa0c", "a script outside the repository": "4f53cda18c2baa0c"}','{"name": "default", "objective": "", "benchmark": "python bench.py", "goal": "min", "metric": null, "limits": [], "gates": [{"name": "gate-1", "command": "python -m unittest discover -s tests", "phase": "before"}], "holdout": "python held.py", "timeout": 1800, "edit": [], "protect": [], "target_file": null, "setup": null, "setup_inputs": [], "link": [], "python_path": null, "pass_env": [], "noise": "auto", "max_repeats": null, "lanes": 1, "check": true, "confine": false, "confine_write": [], "search": {"agent": "command:echo Change the cost; case $PEVO_EXPERIMENT in *1) sed -i s/100/90/ solution.py;; *2) sed -i s/90/95/ solution.py;; *3) echo >> bench.py;; esac", "agent_timeout": 1200, "parallel": 1, "seed": 1, "strategy": "pareto-per-task", "k": 5, "epsilon": 0.1, "temperature": 0.5, "experiments": 3, "stall": 15, "target": null, "time_limit": 28800, "max_tokens": null, "max_dollars": null}, "llm": {"model": null, "verifier": true}}','{"benchmark":{"noisy":false,"spread":0.0,"source":"the closing JSON object","unit":"","mentions":1,"tasks":["a"],"directions":{},"shape":{"source":"the closing JSON object","unit":"","mentions":1,"tasks":["a"],"directions":{}}},"holdout":{"noisy":false,"spread":0.0,"source":"the last line","unit":"","mentions":1,"tasks":[],"directions":{},"shape":{"source":"the last line","unit":"","mentions":1,"tasks":[],"directions":{}}},"tests":{"gate-1":1},"warnings":[],"multi_machine":false}','2026-12-25T20:38:22.959+00:00');
CREATE TABLE experiments (
    study TEXT NOT NULL, id TEXT NOT NULL, number INTEGER NOT NULL, epoch INTEGER NOT NULL, parent TEXT,
    status TEXT NOT NULL, hypothesis TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
    "commit" TEXT, tree TEXT, attempt INTEGER NOT NULL,
    score REAL, normalized_score REAL, spread REAL NOT NULL, metrics TEXT NOT NULL, tasks TEXT NOT NULL,
    holdout REAL, findings TEXT NOT NULL, agent TEXT NOT NULL, constants TEXT NOT NULL, run INTEGER,
    created_at TEXT NOT NULL, finished_at TEXT, kind TEXT NOT NULL DEFAULT 'edit', phase TEXT NOT NULL DEFAULT 'done', outcome TEXT, estimate TEXT NOT NULL DEFAULT 'null', figures TEXT NOT NULL DEFAULT '{}', rule TEXT NOT NULL DEFAULT '', held_attempt TEXT NOT NULL DEFAULT 'null', line INTEGER, next_step TEXT, continues TEXT,
    PRIMARY KEY (study, id)
);
INSERT INTO "experiments" VALUES('default','baseline',0,1,NULL,'kept','The code as it was','the study began','','df65470889c3736f0f59ca48e285aa6c835b429c','8a0b9fe999fa39d221f41259093bcf3fd2f0ce4d',1,100.0,100.0,0.0,'{"memory": 7.0}','{"a": 100.0}',100.0,'[]','','{}',1,'2026-12-25T20:38:22.959+00:00','2026-12-25T20:38:22.959+00:00','baseline','done','baseline','null','{}','','null',NULL,NULL,NULL);
INSERT INTO "experiments" VALUES('default','exp-0001',1,1,'baseline','kept','Change the cost','better than baseline: 90 against 100','','1cf6585aabff7c924a9b5bdc7a89df44302ea270','505af89952ffd619909a88aecd70f7bf2ecdb829',1,90.0,90.0,0.0,'{"memory": 7.0}','{"a": 90.0}',90.0,'[{"check":"memory","state":"note","text":"peak memory rose from 10 MB to 20 MB","subject":"peak_bytes","step":"","level":20000000,"reach":22000000,"accepted":true,"unset":false}]','command:echo Change the cost; case $PEVO_EXPERIMENT in *1) sed -i s/100/90/ solution.py;; *2) sed -i s/90/95/ solution.py;; *3) echo >> bench.py;; esac','{}',1,'2026-12-25T20:38:22.980+00:00','2026-12-25T20:38:23.330+00:00','edit','done','better','null','{"peak_bytes":20000000}','0123456789abcdef','null',NULL,NULL,NULL);
INSERT INTO "experiments" VALUES('default','exp-0002',2,1,'exp-0001','discarded','Change the cost','worse than exp-0001: 95 against 90','','ab2867c4a506c3f1159b0b418207cf64cf3f74ec','2a4f412c250532ba686f426fec07dc597b557915',1,95.0,NULL,0.0,'{"memory": 7.0}','{"a": 95.0}',NULL,'[]','command:echo Change the cost; case $PEVO_EXPERIMENT in *1) sed -i s/100/90/ solution.py;; *2) sed -i s/90/95/ solution.py;; *3) echo >> bench.py;; esac','{}',1,'2026-12-25T20:38:23.350+00:00','2026-12-25T20:38:23.732+00:00','edit','done','worse','{"gain": -0.055, "low": -0.07, "high": -0.04, "pairs": 5}','{}','','null',NULL,NULL,NULL);
INSERT INTO "experiments" VALUES('default','exp-0003',3,1,'exp-0001','rejected','Change the cost','out of scope: bench.py is protected: a benchmark, gate or set-up command names it','bench.py is protected: a benchmark, gate or set-up command names it','e0aa9b6c3348ddd425b4a66866fe4a791b8b6ee6','5795df4e965f193ec9209cd589b1d2a801d0361c',1,NULL,NULL,0.0,'{}','{}',NULL,'[]','command:echo Change the cost; case $PEVO_EXPERIMENT in *1) sed -i s/100/90/ solution.py;; *2) sed -i s/90/95/ solution.py;; *3) echo >> bench.py;; esac','{}',1,'2026-12-25T20:38:23.744+00:00','2026-12-25T20:38:23.834+00:00','resolve','done','out_of_scope','null','{}','','null',NULL,NULL,NULL);
CREATE TABLE final_tests (
    study TEXT NOT NULL, experiment TEXT NOT NULL, occasion TEXT NOT NULL, comparison TEXT NOT NULL,
    unit TEXT NOT NULL, problem TEXT NOT NULL, created_at TEXT NOT NULL
, worse INTEGER NOT NULL DEFAULT 0);
INSERT INTO "final_tests" VALUES('default','exp-0001','close','null','','it failed','2026-12-29T09:00:00.000+00:00',0);
CREATE TABLE gate_results (
    study TEXT NOT NULL, experiment TEXT NOT NULL, attempt INTEGER NOT NULL, name TEXT NOT NULL,
    command TEXT NOT NULL, phase TEXT NOT NULL, problem TEXT, tests INTEGER, seconds REAL NOT NULL,
    log TEXT NOT NULL
);
INSERT INTO "gate_results" VALUES('default','baseline',1,'gate-1','python -m unittest discover -s tests','before',NULL,1,7.06001039998227497562e-02,'gate.gate-1.log');
INSERT INTO "gate_results" VALUES('default','exp-0001',1,'gate-1','python -m unittest discover -s tests','before',NULL,1,5.82168939999974099919e-02,'gate.gate-1.log');
INSERT INTO "gate_results" VALUES('default','exp-0002',1,'gate-1','python -m unittest discover -s tests','before',NULL,1,8.64934370001719798892e-02,'gate.gate-1.log');
CREATE TABLE handwork (
    study TEXT NOT NULL, experiment TEXT NOT NULL, workspace TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
INSERT INTO "handwork" VALUES('default','exp-0002','hand-0002');
CREATE TABLE headlines (
    study TEXT NOT NULL, experiment TEXT NOT NULL, baseline_score REAL NOT NULL, score REAL NOT NULL,
    gain REAL NOT NULL, low REAL, high REAL, pairs INTEGER NOT NULL, created_at TEXT NOT NULL, clock TEXT NOT NULL DEFAULT 'null', task_count INTEGER, confirmed INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (study, experiment)
);
INSERT INTO "headlines" VALUES('default','exp-0001',100.0,90.0,10.0,NULL,NULL,1,'2026-12-25T20:38:23.972+00:00','null',NULL,1);
CREATE TABLE measurements (
    study TEXT NOT NULL, experiment TEXT NOT NULL, attempt INTEGER NOT NULL, subject TEXT NOT NULL,
    purpose TEXT NOT NULL, seconds REAL NOT NULL, log TEXT NOT NULL,
    score REAL, metrics TEXT NOT NULL, tasks TEXT NOT NULL, error TEXT, created_at TEXT NOT NULL
, cpu_seconds REAL, peak_bytes INTEGER, seed INTEGER, curve TEXT NOT NULL DEFAULT '[]');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','baseline',2.72950309999941964633e-02,'benchmark.baseline.log',100.0,'{"memory": 7.0}','{"a": 100.0}',NULL,'2026-12-25T20:38:22.669+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','baseline',2.92537739996987511403e-02,'benchmark.baseline.2.log',100.0,'{"memory": 7.0}','{"a": 100.0}',NULL,'2026-12-25T20:38:22.705+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','baseline',2.91271169999163248576e-02,'benchmark.baseline.3.log',100.0,'{"memory": 7.0}','{"a": 100.0}',NULL,'2026-12-25T20:38:22.741+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','holdout',1.8337324999720294727e-02,'holdout/baseline.log',100.0,'{}','{}',NULL,'2026-12-25T20:38:22.766+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','holdout',1.68691220001164765562e-02,'holdout/baseline.2.log',100.0,'{}','{}',NULL,'2026-12-25T20:38:22.789+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','holdout',0.0171906340001442,'holdout/baseline.3.log',100.0,'{}','{}',NULL,'2026-12-25T20:38:22.812+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','screen',2.82465759996739507187e-02,'benchmark.exp-0001.log',90.0,'{"memory": 7.0}','{"a": 90.0}',NULL,'2026-12-25T20:38:23.243+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','confirm',0.0276035500000944,'benchmark.exp-0001.2.log',90.0,'{"memory": 7.0}','{"a": 90.0}',NULL,'2026-12-25T20:38:23.278+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','holdout',2.34899070001119980588e-02,'holdout/exp-0001.log',90.0,'{}','{}',NULL,'2026-12-25T20:38:23.314+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','exp-0002',1,'exp-0002','screen',4.12407420003546576481e-02,'benchmark.exp-0002.log',95.0,'{"memory": 7.0}','{"a": 95.0}',NULL,'2026-12-25T20:38:23.712+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'baseline','headline',3.47811589999764692038e-02,'benchmark.baseline.log',100.0,'{"memory": 7.0}','{"a": 100.0}',NULL,'2026-12-25T20:38:23.925+00:00',0.02,9000000,NULL,'[]');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','headline',3.53217530000620172359e-02,'benchmark.exp-0001.3.log',90.0,'{"memory": 7.0}','{"a": 90.0}',NULL,'2026-12-25T20:38:23.968+00:00',0.02,9000000,NULL,'[]');
CREATE TABLE merges (
    study TEXT NOT NULL, experiment TEXT NOT NULL, win TEXT NOT NULL, start TEXT, conflicts TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
INSERT INTO "merges" VALUES('default','exp-0003','exp-0001',NULL,'[]');
CREATE TABLE node_gates (
    study TEXT NOT NULL, experiment TEXT NOT NULL, name TEXT NOT NULL, command TEXT NOT NULL,
    phase TEXT NOT NULL,
    PRIMARY KEY (study, name)
);
INSERT INTO "node_gates" VALUES('default','exp-0001','tidy','true','before');
CREATE TABLE notes (
    study TEXT NOT NULL, text TEXT NOT NULL, experiment TEXT, task TEXT, created_at TEXT NOT NULL
, by_agent INTEGER NOT NULL DEFAULT 0);
INSERT INTO "notes" VALUES('default','Too costly','exp-0002','a','2026-12-25T20:38:24.158+00:00',0);
INSERT INTO "notes" VALUES('default','The parser is the cost','exp-0003',NULL,'2026-12-29T09:00:00.000+00:00',1);
CREATE TABLE orders (
    study TEXT NOT NULL, kind TEXT NOT NULL, run INTEGER, experiment TEXT, settings TEXT NOT NULL,
    created_at TEXT NOT NULL
);
INSERT INTO "orders" VALUES('default','search',1,NULL,'{"strategy": "argmax"}','2026-12-26T05:00:07.717+00:00');
CREATE TABLE prunings (
    study TEXT NOT NULL, experiment TEXT NOT NULL, root TEXT NOT NULL, exhausted INTEGER NOT NULL,
    reason TEXT NOT NULL
);
INSERT INTO "prunings" VALUES('default','exp-0001','exp-0001',1,'better than baseline: 90 against 100');
CREATE TABLE requests (
    study TEXT NOT NULL, event TEXT NOT NULL,
    PRIMARY KEY (study, event)
);
INSERT INTO "requests" VALUES('default','0b6f5c1e-58a4-4b7e-a1c2-0d9e8f7a6b5c');
CREATE TABLE retries (study TEXT NOT NULL, win TEXT NOT NULL, experiment TEXT);
INSERT INTO "retries" VALUES('default','exp-0001',NULL);
CREATE TABLE runs (
    study TEXT NOT NULL, number INTEGER NOT NULL, mark TEXT NOT NULL, settings TEXT NOT NULL,
    flow_run TEXT, stop TEXT, stop_reason TEXT, started_at TEXT NOT NULL, ended_at TEXT,
    time_spent TEXT NOT NULL DEFAULT 'null', PRIMARY KEY (study, number)
);
INSERT INTO "runs" VALUES('default',1,'6b11b7fdf7174b41','{"given": {"agent": "command:echo Change the cost; case $PEVO_EXPERIMENT in *1) sed -i s/100/90/ solution.py;; *2) sed -i s/90/95/ solution.py;; *3) echo >> bench.py;; esac", "parallel": 1, "seed": 1, "experiments": 3}, "search": {"agent": "command:echo Change the cost; case $PEVO_EXPERIMENT in *1) sed -i s/100/90/ solution.py;; *2) sed -i s/90/95/ solution.py;; *3) echo >> bench.py;; esac", "agent_timeout": 1200, "parallel": 1, "seed": 1, "strategy": "pareto-per-task", "k": 5, "epsilon": 0.1, "temperature": 0.5, "experiments": 3, "stall": 15, "target": null, "time_limit": 28800, "max_tokens": null, "max_dollars": null}}','f20a3ecc-b3b8-4f55-90ae-067ac4845994','count','the count of 3 experiments was reached','2026-12-25T20:38:22.504+00:00','2026-12-25T20:38:23.979+00:00','{"seconds": {"agents": 0.5, "gates": 0.25, "pevo": 0.25}, "search": 0.8, "agents_at_work": 0.5}');
CREATE TABLE spending (
    study TEXT NOT NULL, run INTEGER NOT NULL, experiment TEXT NOT NULL, tokens INTEGER NOT NULL,
    dollars REAL
);
INSERT INTO "spending" VALUES('default',1,'exp-0001',100,0.5);
CREATE INDEX experiments_by_line ON experiments (study, line, number);
CREATE INDEX experiments_by_number ON experiments (study, number);
CREATE INDEX experiments_by_status ON experiments (study, status, number);
CREATE INDEX experiments_by_parent ON experiments (study, parent);
CREATE INDEX experiments_by_tree ON experiments (study, tree);
CREATE INDEX measurements_by_experiment ON measurements (study, experiment);
CREATE INDEX gate_results_by_experiment ON gate_results (study, experiment);
CREATE INDEX spending_by_run ON spending (study, run);
CREATE INDEX merges_by_win ON merges (study, win);
CREATE INDEX bundles_by_part ON bundles (study, part);
COMMIT;
PRAGMA user_version = 7;
