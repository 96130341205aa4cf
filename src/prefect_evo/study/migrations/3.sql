-- From format 2 to 3: experiments that bring in a win from another branch.
CREATE TABLE merges (
    study TEXT NOT NULL, experiment TEXT NOT NULL, win TEXT NOT NULL, start TEXT, conflicts TEXT NOT NULL,
    PRIMARY KEY (study, experiment)
);
CREATE INDEX merges_by_win ON merges (study, win);
