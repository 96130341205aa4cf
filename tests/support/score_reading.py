"""Reading made-up output as a run would."""

from prefect_evo.scores.read import keywords, read_score
from prefect_evo.scores.reading import Output
from prefect_evo.scores.shape import ScoreShape


def read(stdout="", metric=None, *, stderr="", result=None, limited=(), score_format=None, **fields):
    wanted = [word.lower() for word in keywords([*filter(None, [metric]), *limited])]
    noted = tuple(
        [line[-4096:] for line in text.split("\n") if any(word in line.lower() for word in wanted)][-1000:]
        for text in (stdout, stderr)
    )
    content = result.encode() if isinstance(result, str) else result
    return read_score(Output(stdout, stderr, noted, content, 2.5, **fields), metric, limited, score_format)


def after(baseline, stdout, metric=None, **options):
    """The reading of a later run, held to the baseline's shape."""
    return ScoreShape.of(read(baseline, metric, **options)).conform(read(stdout, metric, **options))
