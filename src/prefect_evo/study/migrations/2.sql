-- From format 1 to 2: experiments by hand, steering, and what events and nightly runs leave.
CREATE TABLE handwork (
    study TEXT NOT NULL, experiment TEXT NOT NULL, workspace TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
CREATE TABLE prunings (
    study TEXT NOT NULL, experiment TEXT NOT NULL, root TEXT NOT NULL, exhausted INTEGER NOT NULL,
    reason TEXT NOT NULL
);
CREATE TABLE orders (
    study TEXT NOT NULL, kind TEXT NOT NULL, run INTEGER, experiment TEXT, settings TEXT NOT NULL,
    created_at TEXT NOT NULL
);
CREATE TABLE directives (
    study TEXT NOT NULL, id TEXT NOT NULL, text TEXT NOT NULL, experiment TEXT, run INTEGER,
    created_at TEXT NOT NULL, acknowledged_at TEXT, closed_at TEXT,
    PRIMARY KEY (study, id)
);
CREATE TABLE retries (study TEXT NOT NULL, win TEXT NOT NULL, experiment TEXT);
CREATE TABLE conversations (
    study TEXT NOT NULL, id TEXT NOT NULL, host TEXT NOT NULL, text TEXT NOT NULL, created_at TEXT NOT NULL,
    PRIMARY KEY (study, id)
);
CREATE TABLE requests (
    study TEXT NOT NULL, event TEXT NOT NULL,
    PRIMARY KEY (study, event)
);
