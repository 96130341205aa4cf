BEGIN TRANSACTION;
CREATE TABLE conversations (
    study TEXT NOT NULL, id TEXT NOT NULL, host TEXT NOT NULL, text TEXT NOT NULL, created_at TEXT NOT NULL,
    PRIMARY KEY (study, id)
);
CREATE TABLE directives (
    study TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL, experiment TEXT, run INTEGER,
    created_at TEXT NOT NULL, acknowledged_at TEXT, closed_at TEXT,
    PRIMARY KEY (study, id)
);
CREATE TABLE epochs (
    study TEXT NOT NULL, number INTEGER NOT NULL, base TEXT NOT NULL, baseline TEXT NOT NULL,
    reason TEXT NOT NULL, fingerprint TEXT NOT NULL, config TEXT NOT NULL, calibration TEXT NOT NULL,
    created_at TEXT NOT NULL,
    PRIMARY KEY (study, number)
);
INSERT INTO "epochs" VALUES('default',1,'7d270fc8119e6d3a1b78467881bfac0874769bc9','baseline','the study began','{"benchmark": "e886d0b22df461fe", "goal": "1c26d9265cb7df49", "metric": "74234e98afe7498f", "limits": "4f53cda18c2baa0c", "gates": "124865341591cdd3", "holdout": "30cb2d5289db8174", "setup": "74234e98afe7498f", "python_path": "74234e98afe7498f", "noise": "634635a2166efa2a", "linked data": "4f53cda18c2baa0c", "a script outside the repository": "4f53cda18c2baa0c"}','{"name": "default", "objective": "", "benchmark": "sh bench.sh", "goal": "min", "metric": null, "limits": [], "gates": [{"name": "gate-1", "command": "test \"$(cat a)\" -gt 0", "phase": "before"}], "holdout": "sh bench.sh again", "timeout": 1800, "edit": ["a", "b"], "protect": [], "target_file": null, "setup": null, "setup_inputs": [], "link": [], "python_path": null, "pass_env": [], "noise": "auto", "max_repeats": null, "lanes": 1, "check": true, "confine": false, "confine_write": [], "search": {"agent": "command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac", "agent_shell": false, "agent_timeout": 1200, "parallel": 2, "backend": "worktree", "sandboxes": null, "seed": null, "strategy": "argmax", "k": 5, "epsilon": 0.1, "temperature": 0.5, "combine": true, "refine": 8, "escalate": true, "experiments": 2, "stall": 15, "target": null, "time_limit": 28800, "max_tokens": null, "max_dollars": null}, "llm": {"model": null, "fast_model": null, "verifier": true, "ideator": null}, "ultracode": {"breadth": 3, "rounds": 1, "mode": "code", "angles": [], "max_workers": 4, "auto_tune": true, "cheap_fanout": false, "gates": null}, "automation": {"follow": "HEAD", "nightly": false, "on_request": false, "on_stop": null}}','{"benchmark": {"noisy": false, "spread": 0.0, "source": "the last line", "unit": "", "mentions": 1, "tasks": [], "directions": {}}, "holdout": {"noisy": false, "spread": 0.0, "source": "the last line", "unit": "", "mentions": 1, "tasks": [], "directions": {}}, "tests": {}, "scoreless_gates": ["gate-1"], "built": [], "warnings": [], "roaming": false}','2026-12-26T12:19:53.409+00:00');
CREATE TABLE experiments (
    study TEXT NOT NULL, id TEXT NOT NULL, number INTEGER NOT NULL, epoch INTEGER NOT NULL, parent TEXT,
    status TEXT NOT NULL, hypothesis TEXT NOT NULL, reason TEXT NOT NULL, detail TEXT NOT NULL,
    "commit" TEXT, tree TEXT, attempt INTEGER NOT NULL,
    score REAL, standing REAL, spread REAL NOT NULL, metrics TEXT NOT NULL, tasks TEXT NOT NULL,
    holdout REAL, caveats TEXT NOT NULL, agent TEXT NOT NULL, constants TEXT NOT NULL, run INTEGER,
    created_at TEXT NOT NULL, finished_at TEXT,
    PRIMARY KEY (study, id)
);
INSERT INTO "experiments" VALUES('default','baseline',0,1,NULL,'kept','The code as it was','the study began','','7d270fc8119e6d3a1b78467881bfac0874769bc9','394a6f67305cca01302681cd1c18eadaee1fd9a3',1,100.0,100.0,0.0,'{}','{}',100.0,'[]','','{}',1,'2026-12-26T12:19:53.409+00:00','2026-12-26T12:19:53.409+00:00');
INSERT INTO "experiments" VALUES('default','exp-0001',1,1,'baseline','kept','Lower a','better than baseline: 60 against 100','','2bf9694ce81d82ee415c2ee83cfc8af43dfa8139','313c6310892553f9114e6099eb8bb8203ce657f8',1,60.0,60.0,0.0,'{}','{}',60.0,'[]','command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac','{}',1,'2026-12-26T12:19:53.516+00:00','2026-12-26T12:19:55.020+00:00');
INSERT INTO "experiments" VALUES('default','exp-0002',2,1,'baseline','kept','Lower b','better than baseline: 70 against 100','','8576aad37abefa42130548e87c7dc2695d0b5f14','ea27f16611657d685b78232df610acdda6423fa5',1,70.0,70.0,0.0,'{}','{}',70.0,'[]','command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac','{}',1,'2026-12-26T12:19:53.622+00:00','2026-12-26T12:19:54.863+00:00');
INSERT INTO "experiments" VALUES('default','exp-0003',3,1,'exp-0001','kept','Add exp-0002: Lower b','better than exp-0001: 30 against 60','','1c3de70a993788164a8c6c3d338eba4695cecffc','d6608ac6615822f537426165703ba1ac1b1836ae',1,30.0,30.0,0.0,'{}','{}',30.0,'[]','combine','{}',2,'2026-12-26T12:20:32.915+00:00','2026-12-26T12:20:33.550+00:00');
INSERT INTO "experiments" VALUES('default','exp-0004',4,1,'exp-0003','rejected','Zero','gate gate-1 exited with code 1','$ test "$(cat a)" -gt 0
','c970bedabc21003c648fa6bd42e35951a731b162','356316d0fe100070144bfc926ab87eb6a9c1a619',2,NULL,NULL,0.0,'{}','{}',NULL,'[]','command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac','{}',2,'2026-12-26T12:20:33.716+00:00','2026-12-26T12:20:34.688+00:00');
CREATE TABLE gate_results (
    study TEXT NOT NULL, experiment TEXT NOT NULL, attempt INTEGER NOT NULL, name TEXT NOT NULL,
    command TEXT NOT NULL, phase TEXT NOT NULL, problem TEXT, tests INTEGER, seconds REAL NOT NULL,
    log TEXT NOT NULL
);
INSERT INTO "gate_results" VALUES('default','baseline',1,'gate-1','test "$(cat a)" -gt 0','before',NULL,NULL,2.13125810005294624716e-02,'gate.gate-1.log');
INSERT INTO "gate_results" VALUES('default','exp-0002',1,'gate-1','test "$(cat a)" -gt 0','before',NULL,NULL,0.0207368139999744,'gate.gate-1.log');
INSERT INTO "gate_results" VALUES('default','exp-0001',1,'gate-1','test "$(cat a)" -gt 0','before',NULL,NULL,1.19307880013366229832e-02,'gate.gate-1.log');
INSERT INTO "gate_results" VALUES('default','exp-0003',1,'gate-1','test "$(cat a)" -gt 0','before',NULL,NULL,2.07163749983010347932e-02,'gate.gate-1.log');
INSERT INTO "gate_results" VALUES('default','exp-0004',1,'gate-1','test "$(cat a)" -gt 0','before','exited with code 1',NULL,1.87967790006950963288e-02,'gate.gate-1.log');
CREATE TABLE handwork (
    study TEXT NOT NULL, experiment TEXT NOT NULL, workspace TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
CREATE TABLE headlines (
    study TEXT NOT NULL, experiment TEXT NOT NULL, baseline_score REAL NOT NULL, score REAL NOT NULL,
    gain REAL NOT NULL, low REAL, high REAL, pairs INTEGER NOT NULL, created_at TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
INSERT INTO "headlines" VALUES('default','exp-0001',100.0,60.0,40.0,NULL,NULL,1,'2026-12-26T12:19:55.289+00:00');
INSERT INTO "headlines" VALUES('default','exp-0003',100.0,30.0,70.0,NULL,NULL,1,'2026-12-26T12:20:34.992+00:00');
CREATE TABLE measurements (
    study TEXT NOT NULL, experiment TEXT NOT NULL, attempt INTEGER NOT NULL, subject TEXT NOT NULL,
    purpose TEXT NOT NULL, seconds REAL NOT NULL, log TEXT NOT NULL,
    score REAL, metrics TEXT NOT NULL, tasks TEXT NOT NULL, error TEXT, created_at TEXT NOT NULL
);
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','baseline',3.78375090003828518092e-02,'benchmark.baseline.log',100.0,'{}','{}',NULL,'2026-12-26T12:19:52.584+00:00');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','baseline',3.73923819970514159649e-02,'benchmark.baseline.2.log',100.0,'{}','{}',NULL,'2026-12-26T12:19:52.661+00:00');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','baseline',1.94585870012815576046e-02,'benchmark.baseline.3.log',100.0,'{}','{}',NULL,'2026-12-26T12:19:52.729+00:00');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','holdout',3.03630259986675810068e-02,'holdout/baseline.log',100.0,'{}','{}',NULL,'2026-12-26T12:19:52.788+00:00');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','holdout',4.08732010000676382333e-02,'holdout/baseline.2.log',100.0,'{}','{}',NULL,'2026-12-26T12:19:52.853+00:00');
INSERT INTO "measurements" VALUES('default','baseline',1,'baseline','holdout',3.55949730001157149672e-02,'holdout/baseline.3.log',100.0,'{}','{}',NULL,'2026-12-26T12:19:52.921+00:00');
INSERT INTO "measurements" VALUES('default','exp-0002',1,'exp-0002','screen',3.5065477000898681581e-02,'benchmark.exp-0002.log',70.0,'{}','{}',NULL,'2026-12-26T12:19:54.608+00:00');
INSERT INTO "measurements" VALUES('default','exp-0002',1,'exp-0002','confirm',2.87558759991952683776e-02,'benchmark.exp-0002.2.log',70.0,'{}','{}',NULL,'2026-12-26T12:19:54.680+00:00');
INSERT INTO "measurements" VALUES('default','exp-0002',1,'exp-0002','holdout',3.45326419992488808929e-02,'holdout/exp-0002.log',70.0,'{}','{}',NULL,'2026-12-26T12:19:54.794+00:00');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','screen',5.26106479992449749261e-02,'benchmark.exp-0001.log',60.0,'{}','{}',NULL,'2026-12-26T12:19:54.595+00:00');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','confirm',4.70091079987469129264e-02,'benchmark.exp-0001.2.log',60.0,'{}','{}',NULL,'2026-12-26T12:19:54.684+00:00');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','holdout',8.5780894001800334081e-02,'holdout/exp-0001.log',60.0,'{}','{}',NULL,'2026-12-26T12:19:54.898+00:00');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'exp-0001','headline',2.22058760009531397372e-02,'benchmark.exp-0001.3.log',60.0,'{}','{}',NULL,'2026-12-26T12:19:55.246+00:00');
INSERT INTO "measurements" VALUES('default','exp-0001',1,'baseline','headline',2.23509409988764673471e-02,'benchmark.baseline.log',100.0,'{}','{}',NULL,'2026-12-26T12:19:55.279+00:00');
INSERT INTO "measurements" VALUES('default','exp-0003',1,'exp-0003','screen',3.01578990001871716231e-02,'benchmark.exp-0003.log',30.0,'{}','{}',NULL,'2026-12-26T12:20:33.284+00:00');
INSERT INTO "measurements" VALUES('default','exp-0003',1,'exp-0003','confirm',3.44724110000242944806e-02,'benchmark.exp-0003.2.log',30.0,'{}','{}',NULL,'2026-12-26T12:20:33.356+00:00');
INSERT INTO "measurements" VALUES('default','exp-0003',1,'exp-0003','holdout',4.81231849989853799343e-02,'holdout/exp-0003.log',30.0,'{}','{}',NULL,'2026-12-26T12:20:33.472+00:00');
INSERT INTO "measurements" VALUES('default','exp-0003',1,'exp-0003','headline',2.21055699985299725085e-02,'benchmark.exp-0003.3.log',30.0,'{}','{}',NULL,'2026-12-26T12:20:34.960+00:00');
INSERT INTO "measurements" VALUES('default','exp-0003',1,'baseline','headline',1.24863860000914428383e-02,'benchmark.baseline.log',100.0,'{}','{}',NULL,'2026-12-26T12:20:34.988+00:00');
CREATE TABLE merges (
    study TEXT NOT NULL, experiment TEXT NOT NULL, win TEXT NOT NULL, start TEXT, conflicts TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
INSERT INTO "merges" VALUES('default','exp-0003','exp-0002',NULL,'[]');
CREATE TABLE node_gates (
    study TEXT NOT NULL, experiment TEXT NOT NULL, name TEXT NOT NULL, command TEXT NOT NULL,
    phase TEXT NOT NULL,
    PRIMARY KEY (study, name)
);
CREATE TABLE notes (
    study TEXT NOT NULL, text TEXT NOT NULL, experiment TEXT, task TEXT, created_at TEXT NOT NULL
);
INSERT INTO "notes" VALUES('default','A remark','exp-0001',NULL,'2026-12-26T12:20:38.128+00:00');
CREATE TABLE orders (
    study TEXT NOT NULL, kind TEXT NOT NULL, run INTEGER, experiment TEXT, settings TEXT NOT NULL,
    created_at TEXT NOT NULL
);
CREATE TABLE prunings (
    study TEXT NOT NULL, experiment TEXT NOT NULL, root TEXT NOT NULL, exhausted INTEGER NOT NULL,
    reason TEXT NOT NULL
);
CREATE TABLE requests (
    study TEXT NOT NULL, event TEXT NOT NULL,
    PRIMARY KEY (study, event)
);
CREATE TABLE retries (study TEXT NOT NULL, win TEXT NOT NULL, experiment TEXT);
CREATE TABLE runs (
    study TEXT NOT NULL, number INTEGER NOT NULL, mark TEXT NOT NULL, settings TEXT NOT NULL,
    flow_run TEXT, stop TEXT, stop_reason TEXT, started_at TEXT NOT NULL, ended_at TEXT,
    PRIMARY KEY (study, number)
);
INSERT INTO "runs" VALUES('default',1,'9a23d891d7584902bfb2767ee2884941','{"given": {"agent": "command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac", "experiments": 2}, "search": {"agent": "command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac", "agent_shell": false, "agent_timeout": 1200, "parallel": 2, "backend": "worktree", "sandboxes": null, "seed": 737226876, "strategy": "argmax", "k": 5, "epsilon": 0.1, "temperature": 0.5, "combine": true, "refine": 8, "escalate": true, "experiments": 2, "stall": 15, "target": null, "time_limit": 28800, "max_tokens": null, "max_dollars": null}}','01f3ae27-0173-4f40-bfb3-e2583ebbbfb8','count','the count of 2 experiments was reached','2026-12-26T12:19:51.588+00:00','2026-12-26T12:19:55.301+00:00');
INSERT INTO "runs" VALUES('default',2,'d23368381d2f4c9e35539ed504c149dd','{"given": {"agent": "command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac", "parallel": 1, "experiments": 2}, "search": {"agent": "command:case $PEVO_EXPERIMENT in *1) echo Lower a; echo 10 > a;; *2) echo Lower b; echo 20 > b;; *) echo Zero; echo 0 > a;; esac", "agent_shell": false, "agent_timeout": 1200, "parallel": 1, "backend": "worktree", "sandboxes": null, "seed": 254757899, "strategy": "argmax", "k": 5, "epsilon": 0.1, "temperature": 0.5, "combine": true, "refine": 8, "escalate": true, "experiments": 2, "stall": 15, "target": null, "time_limit": 28800, "max_tokens": null, "max_dollars": null}}','b7746b3e-80bf-4b95-953c-d32b7fee660a','count','the count of 2 experiments was reached','2026-12-26T12:20:32.305+00:00','2026-12-26T12:20:35.018+00:00');
CREATE TABLE spending (
    study TEXT NOT NULL, run INTEGER NOT NULL, experiment TEXT NOT NULL, tokens INTEGER NOT NULL,
    dollars REAL
);
CREATE INDEX experiments_by_number ON experiments (study, number);
CREATE INDEX experiments_by_status ON experiments (study, status, number);
CREATE INDEX experiments_by_parent ON experiments (study, parent);
CREATE INDEX experiments_by_tree ON experiments (study, tree);
CREATE INDEX measurements_by_experiment ON measurements (study, experiment);
CREATE INDEX gate_results_by_experiment ON gate_results (study, experiment);
CREATE INDEX spending_by_run ON spending (study, run);
CREATE INDEX merges_by_win ON merges (study, win);
COMMIT;
PRAGMA user_version = 3;
