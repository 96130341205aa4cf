"""Finding secrets in files and commits, so that none is stored or sent."""
